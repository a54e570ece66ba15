"""Branch-and-bound on the coefficients: its cost is about linear in the bags, and exponential in the features."""

import math
import threading
from contextlib import suppress

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints
from mirsolve.base.jit import extent_of
from mirsolve.base.simd import LANES
from mirsolve.engine.assignment import CrowdedBagsError, match
from mirsolve.engine.frontier import Frontier
from mirsolve.linear.exact.coefficients import boxes
from mirsolve.linear.exact.coefficients.balls import Balls
from mirsolve.linear.exact.coefficients.boxes import explore
from mirsolve.linear.exact.coefficients.candidates import MOST_LEVELS, POOL_END, CandidateBlocks, pack_rows
from mirsolve.linear.exact.coefficients.coordinates import Coordinates
from mirsolve.linear.exact.coefficients.explorer import BOUND, LEVEL, SPLITS, Explorer
from mirsolve.linear.exact.coefficients.flatness import IN_SPAN
from mirsolve.linear.exact.coefficients.prices import centre_prices
from mirsolve.linear.exact.coefficients.relaxation import Relaxation
from mirsolve.linear.presolve.whitening import Scaling
from mirsolve.linear.run import Run
from mirsolve.linear.subproblem import Subproblem

OPERATIONS_A_CALL = 2e7
# Boxes lose precision this far from their origin, in spreads of the labels.
ASTRAY = 100.0
# Up to this size of the incumbent, boxes are centred on the constant model, from where all directions look alike.
CENTRAL = 2.0
# Calls of the kernel in a few seconds.
LONG_SEARCH = 500
# From this width, the test of optimality saves more than it costs.
BALL_WIDTH = 6
# How far prices rise above the least that suit a centre, in mean losses.
PRICE_ROOM = 0.3


class BoxSearch:
    """Proves that no coefficients in the given boxes (by default, none at all) have a loss below the run's cutoff."""

    def __init__(
        self,
        run: Run,
        unit: float | None = None,
        far_only: bool = False,
        flats: "FlatSubproblems | None" = None,
        origin: Floats | None = None,
    ) -> None:
        self.run = run
        if origin is None:
            origin = run.incumbent.beta
            if unit is None and (reach := np.abs(origin).max(initial=0.0)) < CENTRAL:
                origin, unit = np.zeros_like(origin), max(1.15 * reach, 1.0)
            if run.design.frame.scaling is Scaling.WIDEST:
                # A huge coefficient suits only a column's small values, which a flat subproblem will look at.
                origin = np.where(np.abs(origin) > ASTRAY, 0.0, origin)
        self.coordinates = Coordinates(run.bags, run.incumbent._replace(beta=origin), unit or 2.0)
        self.seeks_optimum = run.seeks_optimum and not far_only
        self.flats = FlatSubproblems() if flats is None else flats
        self._owns_flats = flats is None
        self._workers: dict[int, _DepthFirstWorker] = {}
        roots = [self.coordinates.near_box()] * (not far_only) + self.coordinates.far_boxes()
        self.start_from(np.array(roots), np.zeros(len(roots)))

    def start_from(self, corners: Floats, bounds: Floats) -> None:
        """Search these boxes alone. Call it before `advance`."""
        self.frontier: Frontier[Floats] = Frontier(_halvings)
        for box, bound in zip(corners, bounds.tolist(), strict=True):
            self.frontier.add(bound, np.append(box, [bound, 1.0, math.inf]))

    def open_boxes(self) -> tuple[Floats, Floats]:
        """The corners and bounds of all that is left of the search, but for its flat subproblems."""
        held = [box for worker in self._workers.values() for box in worker.explorer.stack[: worker.depth][::-1]]
        rows = np.reshape(held + self.frontier.waiting(), (-1, 2 * self.run.bags.width + 5))
        return rows[:, :BOUND], rows[:, BOUND]

    @property
    def bound(self) -> float:
        # The order matters: a box leaves the frontier only after what replaces it has been recorded.
        bound = min(self.frontier.bound, self.frontier.unresolved, self.run.cutoff)
        return min(bound, self.flats.bound) if self._owns_flats else bound

    @property
    def finished(self) -> bool:
        """A search also ends once rounding has kept it from proving anything."""
        if min(self.frontier.unresolved, self.flats.closed_bound) <= 0:
            return True
        return self.frontier.bound == math.inf and (not self._owns_flats or self.flats.finished)

    def advance(self, thread: int) -> bool:
        """Search for a moment. Returns False if there was nothing for this thread to do."""
        return not self.finished and (self._dive(thread) or (self._owns_flats and self.flats.advance(thread)))

    def _dive(self, thread: int) -> bool:
        worker = self._workers.get(thread)
        if worker is None or not worker.depth:
            if (box := self.frontier.take(thread)) is None:
                return False
            worker = self._workers[thread] = worker or _DepthFirstWorker(self)
            worker.explorer.stack[0], worker.depth = box, 1
        worker.advance()
        self.frontier.hold(thread, worker.explorer.stack[: worker.depth, BOUND].min(initial=math.inf))
        return True


def _halvings(box: Floats) -> int:
    ends = box[:BOUND].tolist()
    return -int(
        sum(math.log2(high - low) for low, high in zip(ends, ends[len(ends) // 2 :], strict=False) if high > low)
    )


class _DepthFirstWorker:
    """One thread's depth-first search."""

    def __init__(self, search: BoxSearch) -> None:
        self._search = search
        bags = self._bags = search.run.bags
        sizes, axes = bags.sizes, extent_of(bags.width + 1)
        # Bags with extreme labels are alike in what they can prove, so they share blocks.
        self._order = np.lexsort((-np.abs(bags.first_targets), -sizes))
        slots, blocks = int(sizes[self._order[::LANES]].sum()) + 1, len(sizes) // LANES + 2
        self.depth = self._work = 0
        self.explorer = Explorer.of(search.coordinates, slots + MOST_LEVELS, blocks + MOST_LEVELS, search.seeks_optimum)
        room = (24 if bags.injective else 6) * slots
        self._packs = CandidateBlocks.with_room(room, sizes.max(), axes, search.coordinates.costed)
        self._thinned = CandidateBlocks.with_room(slots, sizes.max(), axes, search.coordinates.costed)
        self._pack_size = slots * self._packs.entries * LANES
        self._relaxation = Relaxation.with_room(blocks + MOST_LEVELS, axes)
        balls_pay = self.explorer.capped or (self.explorer.seeks_fit and bags.width >= BALL_WIDTH)
        self._balls = Balls.with_room(2 * slots + MOST_LEVELS, axes) if balls_pay else None
        self._pack(1, np.zeros(len(bags.features)), 0.0)
        if search.run.is_long:
            self._unroll()

    @property
    def _centre(self) -> Floats:
        return self.explorer.box[0, : self._bags.width + 1]

    def advance(self) -> None:
        search, stack = self._search, self.explorer.stack
        self.explorer.focus[:-1] = (search.run.incumbent.beta - search.coordinates.origin) / search.coordinates.unit
        event, self.depth, nodes = explore(
            self.explorer,
            self._packs,
            self._thinned,
            self._relaxation,
            self._balls,
            search.run.cutoff,
            self.depth,
            OPERATIONS_A_CALL,
        )
        search.run.count(nodes)
        self._work += event == boxes.PAUSED
        if self._work % LONG_SEARCH == LONG_SEARCH - 1 and self._work * search.frontier.work_left > 3 * LONG_SEARCH:
            self._unroll()
        if event == boxes.LOW_CENTRE:
            self._visit_centre()
        elif event == boxes.FLAT:
            search.flats.cover(search.run, self._flat_rows())
        elif event == boxes.UNRESOLVED:
            search.run.polish(search.coordinates.beta(self._centre))
            search.frontier.abandon(stack[self.depth, BOUND])
        # A half that has just been priced stays: it would come back unpriced, and be halved again without end.
        kept = 2 if event == boxes.LOW_CENTRE and self._bags.injective else 1
        if self.depth > kept and (not search.frontier or (event == boxes.PAUSED and search.frontier.has_room)):
            self._give_up(1)

    def _unroll(self) -> None:
        """Go on with a kernel that is compiled for this number of axes. That takes seconds, and saves a quarter."""
        axes = extent_of(len(self._packs.axes), unrolled=True)
        self._packs, self._thinned = self._packs._replace(axes=axes), self._thinned._replace(axes=axes)
        self._relaxation, self._balls = (
            self._relaxation._replace(axes=axes),
            self._balls and self._balls._replace(axes=axes),
        )

    def _give_up(self, count: int) -> None:
        """Hand the largest boxes to the frontier. They start again from the first pack."""
        stack = self.explorer.stack
        for box in stack[:count].copy():
            box[LEVEL], box[SPLITS] = 1, math.inf
            self._search.frontier.add(box[BOUND], box)
        stack[: self.depth - count] = stack[count : self.depth]
        self.depth -= count

    def _visit_centre(self) -> None:
        """The centre seems to beat the incumbent. Either it does, or the prices no longer suit this box."""
        run, bags, coordinates = self._search.run, self._bags, self._search.coordinates
        centre = self._centre
        if not bags.injective:
            run.polish(coordinates.beta(centre))
            return
        scale = centre[-1] ** bags.power
        costs = np.abs(coordinates.rows[:, :-2] @ centre) ** bags.power + coordinates.rows[:, -1] * scale
        primaries, prices = match(costs, bags.offsets, bags.instances)
        loss = costs[primaries].sum()
        if loss < (run.cutoff - coordinates.least_cost) * scale:
            run.polish(coordinates.beta(centre))
        centre_prices(costs, bags.offsets, bags.instances, primaries, prices, PRICE_ROOM * loss / len(primaries))

        stack = self.explorer.stack
        level = int(stack[self.depth - 3, LEVEL]) + 1 if self.depth > 2 else 2
        if level + 8 > MOST_LEVELS or self._packs.levels[level - 1, POOL_END] + 4 * self._pack_size > len(
            self._packs.pool
        ):
            self._give_up(self.depth - 2)
            level = 2
        self._pack(level, prices[bags.instances], float(prices.sum()) * (1 + 1e-13))
        stack[self.depth - 2 : self.depth, [LEVEL, SPLITS]] = level, 0

    def _pack(self, level: int, prices: Floats, paid: float) -> None:
        pack_rows(self._packs, level, self._search.coordinates.rows, self._bags.offsets, self._order, prices, paid)

    def _flat_rows(self) -> Flags:
        """The box's survivors, and all other rows in their span, so that nearby boxes give the same set."""
        features, span = self._bags.features, self.explorer.span
        outside = np.linalg.norm(features - features @ span.T @ span, axis=1)
        kept = self.explorer.survivors | (outside <= IN_SPAN * np.linalg.norm(features, axis=1))
        return self.explorer.survivors.copy() if kept.all() else kept


class FlatSubproblems:
    """The smaller problems that stand in for far boxes which no bound can close.

    Along a direction in which the surviving instances do not vary, the loss stays the same for ever. But in such a
    box the loss is that of the problem on those instances alone, and so at least that problem's optimum.
    """

    def __init__(self) -> None:
        self.covered: list[Ints] = []
        self.open: list[BoxSearch] = []
        self.closed_bound = math.inf
        self._lock = threading.RLock()

    @property
    def bound(self) -> float:
        with self._lock:
            return min([self.closed_bound, *(search.bound for search in self.open)])

    @property
    def finished(self) -> bool:
        with self._lock:
            return not self.open

    def cover(self, run: Run, kept: Flags) -> None:
        if not np.logical_or.reduceat(kept, run.bags.offsets[:-1]).all():
            return
        all_keys = run.design.candidates.keys
        keys = all_keys[kept[: len(all_keys)]]
        with self._lock:
            # A cover with fewer rows than the run has cannot rest on the run's own search.
            for other in self.covered:
                if len(keys) <= len(other) < len(all_keys) and np.isin(keys, other, assume_unique=True).all():
                    return
            self.covered.append(keys)
            with suppress(CrowdedBagsError):  # Then no assignment in the box beats the cutoff.
                smaller = Subproblem(run.design.restricted(np.flatnonzero(kept), scaling=Scaling.WIDEST), run)
                self.open.append(BoxSearch(smaller, flats=self))

    def advance(self, thread: int) -> bool:
        with self._lock:
            searches = self.open[::-1]
        for search in searches:
            worked = search.advance(thread)
            with self._lock:
                if search.finished and search in self.open:
                    self.closed_bound = min(self.closed_bound, search.bound)
                    self.open.remove(search)
                    worked = True
            if worked:
                return True
        return False
