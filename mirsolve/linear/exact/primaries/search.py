"""Branch-and-bound on the primaries. It reaches many features, as long as the summed loss is small."""

import math
from copy import deepcopy

import numpy as np

from mirsolve.base.arrays import Ints, bag_of_rows, offsets_from_sizes, positions_in_bags
from mirsolve.base.simd import LANES, aligned
from mirsolve.engine.frontier import Frontier
from mirsolve.linear.exact.primaries.branching import EXHAUSTED, LEAF, UNEXPANDED, Path, Workspace, descend_tree
from mirsolve.linear.exact.primaries.open_bags import OpenBags
from mirsolve.linear.refit.least_squares import DEPENDENT
from mirsolve.linear.run import Run

OPERATIONS_A_CALL = 4e6


class PrimarySearch:
    """Proves that no primaries have a loss below the run's cutoff. Some bag must have more than one row."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._bags, self._rows = run.bags.select(_promising_order(run))
        bags, sizes, owners = self._bags, np.diff(self._bags.offsets), bag_of_rows(self._bags.offsets)
        self._singletons = int((sizes == 1).sum())
        self._slot_starts = offsets_from_sizes(np.maximum.reduceat(sizes, np.arange(0, len(sizes), LANES)))
        slots = self._slot_starts[owners // LANES] + positions_in_bags(bags.offsets)
        self._places = slots * LANES + owners % LANES
        self._slots = aligned(self._slot_starts[-1] * (bags.width + 2) * LANES).reshape(-1, bags.width + 2, LANES)
        negligible = DEPENDENT * np.abs(bags.features).max(axis=1, initial=0.0)
        self._slots[slots, :, owners % LANES] = np.column_stack([bags.features, bags.labels[owners], negligible**2])
        self._frontier: Frontier[tuple[Path, int]] = Frontier()
        self._frontier.add(0.0, (self._root(), 0))
        self._held: dict[int, tuple[Path, int]] = {}
        self._scratch: dict[int, tuple[OpenBags, Workspace]] = {}

    @property
    def bound(self) -> float:
        return min(self._frontier.bound, self._frontier.unresolved, self.run.cutoff)

    @property
    def finished(self) -> bool:
        return self._frontier.bound == math.inf

    def advance(self, thread: int) -> bool:
        """Search for a moment. Returns False if there was nothing for this thread to do."""
        if (subtree := self._held.pop(thread, None) or self._frontier.take(thread)) is None:
            return False
        if thread not in self._scratch:
            self._scratch[thread] = self._open_bags(), self._workspace()
        (path, depth), (ahead, space) = subtree, self._scratch[thread]
        event, depth = descend_tree(self._bags, ahead, path, space, self.run.cutoff, depth, OPERATIONS_A_CALL)
        if event == EXHAUSTED:
            self._frontier.hold(thread, math.inf)
            return True
        if event == LEAF:
            # Rounding may keep the solution from reaching the leaf's bound, which then caps the search's.
            self._frontier.abandon(self.run.bound_and_polish(np.sort(self._rows[path.rows])))
        elif not self._frontier and self.run.options.thread_count > 1:
            self._share(path, depth)
        self._held[thread] = path, depth
        return True

    def _share(self, path: Path, depth: int) -> None:
        """Put the shallowest untried options on offer for an idle thread."""
        for level in np.flatnonzero(path.untried[: max(depth - self._singletons, 0)])[:1]:
            given = deepcopy(path)
            given.untried[level + 1 :] = path.untried[level] = 0
            self._frontier.add(0.0, (given, depth))

    def _root(self) -> Path:
        count, width, largest = len(self._bags.labels), self._bags.width, np.diff(self._bags.offsets).max()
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
        bags, count, width = self._bags, len(self._bags.labels), self._bags.width
        return Workspace(
            singletons=self._singletons,
            bounded=bags.bounded,
            sharer_starts=offsets_from_sizes(np.bincount(bags.instances)),
            sharers=self._places[np.argsort(bags.instances, kind="stable")],
            fruitless=np.zeros(count, np.int64),
            beta=np.zeros(width),
            reduced=np.zeros((width, width + 1)),
            vectors=np.zeros((4, width + 1)),
            edges=np.zeros((width + 2, width)),
            numbers=np.zeros((4, count)),
            places=np.zeros((2, max(count, width)), np.int64),
        )


def _promising_order(run: Run) -> Ints:
    """Small bags branch least. Extreme labels, and rivals that fit the incumbent badly, expose a wrong turn soonest."""
    bags, sizes = run.bags, np.diff(run.bags.offsets)
    misses = np.abs(np.repeat(bags.labels, sizes) - bags.features @ run.incumbent.beta)
    misses[run.incumbent.primaries] = np.inf
    return np.lexsort((-np.abs(bags.labels) - 0.7 * np.minimum.reduceat(misses, bags.offsets[:-1]), sizes))
