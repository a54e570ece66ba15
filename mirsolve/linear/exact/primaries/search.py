"""Branch-and-bound on the primaries. It reaches many features, as long as the summed loss is small."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy

import numpy as np

from mirsolve.base.arrays import Ints, bag_of_rows, offsets_from_sizes, positions_in_bags, split_costs
from mirsolve.base.simd import LANES, aligned
from mirsolve.engine.frontier import Frontier
from mirsolve.linear.exact.primaries.branching import EXHAUSTED, LEAF, PAUSED, UNEXPANDED, Path, Workspace, descend_tree
from mirsolve.linear.exact.primaries.mirrors import find_lines
from mirsolve.linear.exact.primaries.open_bags import OpenBags
from mirsolve.linear.exact.remainder import Remainder, Subtrees
from mirsolve.linear.run import Run

OPERATIONS_A_CALL = 4e6
# A subtree is a path and its depth or, until a thread enters it, the rows that are primary throughout it.
Subtree = tuple[Path, int] | Ints


class PrimarySearch:
    """Proves that no primaries have a loss below the run's cutoff. Some bag must have more than one row."""

    def __init__(self, run: Run) -> None:
        self.run = run
        bags, self._rows = run.bags.select(_promising_order(run))
        # Every solution pays each bag's least cost, so the tree need not wait to meet it.
        least, costs = split_costs(bags.costs, bags.offsets)
        self._bags, self._least_cost = bags._replace(costs=costs), float(least.sum())
        bags, sizes, owners = self._bags, self._bags.sizes, bag_of_rows(self._bags.offsets)
        self._singletons = int((sizes == 1).sum())
        self._slot_starts = offsets_from_sizes(np.maximum.reduceat(sizes, np.arange(0, len(sizes), LANES)))
        slots = self._slot_starts[owners // LANES] + positions_in_bags(bags.offsets)
        self._places = slots * LANES + owners % LANES
        self._slots = aligned(self._slot_starts[-1] * (bags.width + 2) * LANES).reshape(-1, bags.width + 2, LANES)
        self._slots[slots, :, owners % LANES] = np.column_stack(
            [bags.features, bags.targets, bags.costs ** (2 / bags.power)]
        )
        self._lines = lines[self._rows] if len(lines := find_lines(run)) else lines
        self._frontier: Frontier[Subtree] = Frontier()
        self._frontier.add(0.0, (self._root(), 0))
        self._rounding = run.incumbent, run.rounding()
        self._owners, self._first_share = owners, 1.0
        self._held: dict[int, tuple[Path, int]] = {}
        self._scratch: dict[int, tuple[OpenBags, Workspace]] = {}

    @property
    def bound(self) -> float:
        return min(self._frontier.bound, self._frontier.unresolved, self.run.cutoff)

    @property
    def finished(self) -> bool:
        return self._frontier.bound == math.inf

    @property
    def work_left(self) -> float:
        left = self._open_share()
        return left / (self._first_share - left) if left < self._first_share else math.inf

    def remainders(self) -> list[Remainder]:
        """A subtree's row lists its primaries, as rows of the run's bags, and is filled up with -1."""
        prefixes = [prefix for subtree in self._subtrees() for prefix in self._prefixes(subtree)]
        rows = np.full((len(prefixes), max(map(len, prefixes), default=0)), -1)
        for row, prefix in zip(rows, prefixes, strict=True):
            row[: len(prefix)] = self._rows[prefix]
        return [Remainder([Subtrees(rows, np.zeros(len(rows)))], min(self._frontier.unresolved, self.run.cutoff))]

    def resume(self, remainders: Sequence[Remainder]) -> None:
        (remainder,), own_rows = remainders, np.argsort(self._rows)
        self._frontier = Frontier()
        self._frontier.abandon(remainder.floor)
        for row in remainder.parts[0].rows:
            self._frontier.add(0.0, own_rows[row[row >= 0]])
        self._first_share = self._open_share()

    def advance(self, thread: int) -> bool:
        """Search for a moment. Returns False if there was nothing for this thread to do."""
        if (subtree := self._held.get(thread) or self._frontier.take(thread)) is None:
            return False
        if thread not in self._scratch:
            self._scratch[thread] = self._open_bags(), self._workspace()
        ahead, space = self._scratch[thread]
        if isinstance(subtree, tuple):
            (path, depth), cutoff = subtree, self._cutoff()
            event, depth, nodes = descend_tree(self._bags, ahead, path, space, cutoff, depth, OPERATIONS_A_CALL)
        else:
            path, (event, depth, nodes) = self._enter(subtree, ahead, space)
        self._held[thread] = path, depth
        self.run.count(nodes)
        if event == EXHAUSTED:
            del self._held[thread]
            self._frontier.hold(thread, math.inf)
            return True
        if event == LEAF:
            # Rounding may keep the solution from reaching the leaf's bound, which then caps the search's.
            self._frontier.abandon(self.run.bound_and_polish(np.sort(self._rows[path.rows])))
        elif not self._frontier and self.run.options.thread_count > 1:
            self._share(path, depth)
        return True

    def _enter(self, prefix: Ints, ahead: OpenBags, space: Workspace) -> tuple[Path, tuple[int, int, int]]:
        """Bar the other rows of the prefix's bags, and follow it with the quadratics worked out afresh."""
        path, bags, cutoff = self._root(), self._owners[prefix], self._cutoff()
        path.barred[self._places[np.isin(self._owners, bags)]] = 1.0
        path.barred[self._places[prefix]] = 0.0
        event, depth = PAUSED, 0
        if self._singletons:
            # Exactly enough for the singletons, at the kernel's price of a step.
            budget = self._singletons * (self._bags.width + 8.0) ** 2
            event, depth, _ = descend_tree(self._bags, ahead, path, space, cutoff, depth, budget)
        # Each call takes one step, and with one bag in view it can branch on no other.
        for level, bag in enumerate(bags):
            if event != PAUSED or depth != self._singletons + level:
                break
            hidden = path.taken == 0.0
            hidden[bag], space.fruitless[level] = False, 0
            path.taken[hidden] = np.inf
            event, depth, _ = descend_tree(self._bags, ahead, path, space, cutoff, depth, 1.0)
            path.taken[hidden] = 0.0
        return path, (event, depth, 1)

    def _subtrees(self) -> list[Subtree]:
        return [*self._held.values(), *self._frontier.waiting()]

    def _prefixes(self, subtree: Subtree) -> Iterator[Ints]:
        """The subtree's open nodes, in the order in which the search would come to them."""
        if not isinstance(subtree, tuple):
            yield subtree
            return
        path, depth = subtree
        rows = path.rows[self._singletons :]
        for level in np.flatnonzero(path.untried[: max(depth - self._singletons, 0) + 1])[::-1]:
            if (count := path.untried[level]) == UNEXPANDED:
                yield rows[:level]
            for option in path.options[level, : max(count, 0)][::-1]:
                yield np.append(rows[:level], option)

    def _open_share(self) -> float:
        """Of all assignments."""
        shares = 1 / self._bags.sizes[self._owners]
        return float(sum(shares[prefix].prod() for subtree in self._subtrees() for prefix in self._prefixes(subtree)))

    def _cutoff(self) -> float:
        """The run's, raised by what rounding can add to a least loss."""
        run = self.run
        if self._rounding[0] is not run.incumbent:
            self._rounding = run.incumbent, run.rounding()
        return run.shifted(run.cutoff, self._rounding[1]) - self._least_cost if run.cutoff > self._least_cost else 0.0

    def _share(self, path: Path, depth: int) -> None:
        """Put the shallowest untried options on offer for an idle thread."""
        for level in np.flatnonzero(path.untried[: max(depth - self._singletons, 0)])[:1]:
            given = deepcopy(path)
            given.untried[level + 1 :] = path.untried[level] = 0
            self._frontier.add(0.0, (given, depth))

    def _root(self) -> Path:
        count, width, largest = self._bags.n_bags, self._bags.width, self._bags.sizes.max()
        levels = count - self._singletons
        taken, barred = np.full((len(self._slot_starts) - 1) * LANES, np.inf), np.ones(len(self._slots) * LANES)
        taken[:count] = barred[self._places] = 0.0
        return Path(
            bags=np.zeros(count, np.int64),
            rows=np.zeros(count, np.int64),
            untried=np.full(levels, UNEXPANDED, np.int64),
            options=np.zeros((levels, largest), np.int64),
            penalties=np.zeros((levels, largest)),
            rivals=np.zeros(levels, np.int64),
            factors=np.zeros((levels + 1, width, width + 1)),
            minima=np.zeros(levels + 1),
            taken=taken,
            barred=barred,
        )

    def _open_bags(self) -> OpenBags:
        places, bags, width = len(self._slots) * LANES, len(self._slot_starts) * LANES, self._bags.width
        return OpenBags(
            slots=self._slots,
            resolution=self._bags.resolution,
            slot_starts=self._slot_starts,
            entries=aligned(places * width),
            residuals=aligned(places),
            leverages=aligned(places),
            shares=aligned(places),
            offsets=aligned(places),
            distances=aligned(bags),
            sums=aligned((width * (width + 3) // 2 + 1) * LANES),
            groups=np.zeros(len(self._slot_starts), np.int64),
            scales=np.zeros(width),
            triangle=np.zeros((width, width + 1)),
            variances=np.zeros(bags),
        )

    def _workspace(self) -> Workspace:
        bags, count, width = self._bags, self._bags.n_bags, self._bags.width
        return Workspace(
            singletons=self._singletons,
            bounded=bags.bounded,
            sharer_starts=offsets_from_sizes(np.bincount(bags.instances)),
            sharers=self._places[np.argsort(bags.instances, kind="stable")],
            lines=self._lines,
            fruitless=np.zeros(count, np.int64),
            beta=np.zeros(width),
            reduced=np.zeros((width, width + 1)),
            vectors=np.zeros((4, width + 1)),
            edges=np.zeros((width + 3, width)),
            numbers=np.zeros((4, count)),
            places=np.zeros((2, max(count, width)), np.int64),
        )


def _promising_order(run: Run) -> Ints:
    """Small bags branch least. Extreme labels, and rivals that fit the incumbent badly, expose a wrong turn soonest."""
    bags, sizes = run.bags, run.bags.sizes
    misses = bags.losses(run.incumbent.beta) ** (1 / bags.power)
    misses[run.incumbent.primaries] = np.inf
    return np.lexsort((-np.abs(bags.first_targets) - 0.7 * np.minimum.reduceat(misses, bags.offsets[:-1]), sizes))
