"""Branch-and-bound by excluding balls. It rules out optima, and not every model of low loss."""

import itertools
import math
import threading
from collections.abc import Sequence

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.simd import LANES
from mirsolve.engine.bags import Bags
from mirsolve.engine.blocks import blocks_of
from mirsolve.engine.frontier import Frontier
from mirsolve.linear.exact.balls.cells import (
    BOUND,
    NEAREST,
    STACK_SIZE,
    CellExplorer,
    Goal,
    depth_of,
    explore,
    root_cells,
)
from mirsolve.linear.exact.balls.flats import Flats, with_flat_of
from mirsolve.linear.exact.balls.layout import block_kinds, lay_out
from mirsolve.linear.exact.balls.losses import Probe, find_losses
from mirsolve.linear.exact.balls.space import Space, find_space
from mirsolve.linear.exact.remainder import Remainder, Subtrees
from mirsolve.linear.run import Run

SECONDS_A_CALL = 0.004
# With an unmatched cost, a cell is bounded row by row if its squared radius is this many cutoffs.
WIDE = 3.0
# A descent takes about as long as this many batches.
DESCENT_BATCHES = 20
# A dive can dwell on a poor incumbent's valley. So after this many calls it ends, until the frontier is wide.
DIVE, WIDE_FRONTIER = 16, 1000
# The squared radii of the cones in which a flat direction is sought: at most, and at least.
NARROW, NARROWEST = 0.1, 1e-10


def applies(bags: Bags) -> bool:
    """Under a bound or the absolute loss, an optimum's residuals need not be orthogonal to its features."""
    return bags.power == 2 and bags.width > 0 and not bags.bounded and bool(bags.features.any())


def batch_seconds(bags: Bags) -> float:
    """About how long the losses of one batch of points take."""
    blocks = blocks_of(bags)
    by_sorting, small, large = block_kinds(blocks)
    sizes, pools = blocks.sizes, blocks.pool_sizes
    rows = np.add.reduceat(bags.sizes[blocks.members], blocks.starts[:-1])
    band = np.where(np.isinf(blocks.unmatched[blocks.members[blocks.starts[:-1]]]), pools - sizes, pools)
    steps = (60 + pools * (10 + bags.width + 0.5 * np.log2(pools + 1) ** 2) + 2 * sizes * band)[by_sorting].sum()
    steps += (rows[small] * (4 + bags.width + 2.0 ** sizes[small])).sum()
    steps += (rows * (200 + 8 * rows / sizes))[large].sum()
    return 3e-10 * (1500 + float(steps))


class BallSearch:
    """Proves that no optimum lies below the run's cutoff."""

    def __init__(self, run: Run) -> None:
        self.run, bags = run, run.bags
        factors = np.ones(bags.n_bags)
        factors[: len(run.design.candidates.weights)] = np.sqrt(run.design.candidates.weights)
        self._batches = int(SECONDS_A_CALL / batch_seconds(bags)) + 1
        self._explorers: dict[int, CellExplorer] = {}
        self._depths: dict[int, int] = {}
        self._lowest, self._calls = math.inf, itertools.count(1)
        self._cost_pull, self._pulled_at = 0.0, math.inf
        blocks = blocks_of(bags)
        self._capped = (
            np.isfinite(blocks.unmatched).any() and blocks.sizes[block_kinds(blocks)[0]].sum() < bags.n_bags / 20
        )
        self._narrow, self._flats_lock = NARROW, threading.Lock()
        space = find_space(bags, factors)
        self._start(space, root_cells(space))

    def _start(self, space: Space, cells: Floats) -> None:
        self.space, self._layout, self._flats = space, lay_out(self.run.bags, space), Flats.none(space.axes.shape[1])
        self.frontier: Frontier[Floats] = Frontier(depth_of)
        for cell in cells:
            self.frontier.add(self._gross(cell[BOUND]), cell)

    @property
    def bound(self) -> float:
        # The order matters: a cell leaves the frontier only after what replaces it has been recorded.
        return min(self.frontier.bound, self.frontier.unresolved, self.run.cutoff)

    @property
    def finished(self) -> bool:
        return self.frontier.bound == math.inf

    def advance(self, thread: int) -> bool:
        """Search for a moment. Returns False if there was nothing for this thread to do."""
        run, space = self.run, self.space
        if thread not in self._explorers:
            self._explorers[thread] = CellExplorer.of(self._layout, space.axes.shape[1])
        explorer, depth = self._explorers[thread], self._depths.get(thread, 0)
        if not depth:
            if (cell := self.frontier.take(thread)) is None:
                return False
            explorer.stack[0], depth = cell, 1
        cutoff = self._net(run.cutoff)
        if cutoff < 0.8 * self._pulled_at:
            self._cost_pull, self._pulled_at = self._best_cost_pull(explorer.probe, cutoff), cutoff
        goal = Goal(cutoff, self._cost_pull, WIDE * cutoff if self._capped else math.inf, self._narrow)
        depth, nodes, unresolved = explore(explorer, self._layout, space, self._flats, goal, depth, self._batches)
        run.count(nodes)
        if explorer.suspect[NEAREST]:
            self._seek_flat(explorer.suspect)
        surfaces = next(self._calls) % DIVE == 0
        self._descend(explorer.lowest, cutoff, math.inf if surfaces else 0.9 * self._lowest)
        self.frontier.abandon(self._gross(unresolved))
        self._depths[thread] = depth
        if depth + LANES > STACK_SIZE or (surfaces and len(self.frontier) < WIDE_FRONTIER):
            self._give_up(thread, depth)
        else:
            self._give_up(thread, int(depth > 1 and self.frontier.has_room))
        return True

    @property
    def work_left(self) -> float:
        return self.frontier.work_left

    def remainders(self) -> list[Remainder]:
        """A row is a cell. The anchor is the origin, the axes row by row, and the other fields of the space."""
        held = [self._explorers[thread].stack[:depth] for thread, depth in self._depths.items()]
        cells = np.vstack([root_cells(self.space)[:0], *self.frontier.waiting(), *held])
        bounds = np.array([self._gross(bound) for bound in cells[:, BOUND]])
        anchor = np.concatenate([np.ravel(field) for field in self.space])
        return [Remainder([Subtrees(cells, bounds, anchor)], min(self.frontier.unresolved, self.run.cutoff))]

    def resume(self, remainders: Sequence[Remainder]) -> None:
        part, width = remainders[0].parts[0], self.run.bags.width
        origin, axes, numbers = np.split(np.array(part.anchor), [width, 2 - len(Space._fields)])
        self._start(Space(origin, axes.reshape(width, -1), *numbers.tolist()), np.array(part.rows))
        self.frontier.abandon(remainders[0].floor)

    def _descend(self, lowest: Floats, cutoff: float, promising: float) -> None:
        """From a point that beats the cutoff or, where a descent is short beside a call, from a promising one."""
        if lowest[-1] < cutoff or (lowest[-1] < promising and self._batches >= DESCENT_BATCHES):
            self._lowest = min(lowest[-1], self._lowest)
            self.run.polish(self.space.origin + self.space.axes @ lowest[:-1])

    def _seek_flat(self, cone: Floats) -> None:
        """A search that fails is tried again only on a narrower cone. Along a real flat, cones narrow without end."""
        with self._flats_lock:
            flats = with_flat_of(self._flats, self.run.bags, self.space, cone, self.run.cutoff)
            self._flats = flats or self._flats
            self._narrow = min(2 * self._narrow, NARROW) if flats else max(0.7 * self._narrow, NARROWEST)

    def _give_up(self, thread: int, count: int) -> None:
        """Hand the thread's largest cells to the frontier."""
        stack, depth = self._explorers[thread].stack, self._depths[thread] - count
        for cell in stack[:count].copy():
            self.frontier.add(self._gross(cell[BOUND]), cell)
        stack[:depth], self._depths[thread] = stack[count : count + depth], depth
        self.frontier.hold(thread, self._gross(stack[:depth, BOUND].min(initial=math.inf)))

    @property
    def _drift(self) -> float:
        """The search on directions solves a problem that differs from the real one by rounding."""
        return self.space.error if self.space.shared_squares else 0.0

    def _net(self, loss: float) -> float:
        return self.run.shifted(loss - self._layout.least_cost, self._drift) * (1 + 1e-15)

    def _gross(self, bound: float) -> float:
        return self.run.shifted(float(bound), -self._drift) + self._layout.least_cost

    def _best_cost_pull(self, probe: Probe, cutoff: float) -> float:
        """The factor on the costs, for each unit of a cell's squared radius, that closes the widest far cones."""
        if not cutoff or np.isinf(blocks_of(self.run.bags).unmatched).all():
            return 0.0
        width, factors = self.space.axes.shape[1], np.geomspace(1e-3, 4.0, 13) / cutoff
        directions = np.random.default_rng(0).normal(size=(width, LANES))
        probe.halves[:] = 0.0
        probe.points[:] = np.append(directions / np.linalg.norm(directions, axis=0), np.zeros(LANES))
        radii = np.empty(len(factors))
        for place, factor in enumerate(factors):
            probe.cost_factors[:] = factor
            find_losses(self._layout, LANES, probe)
            radii[place] = np.median(probe.losses) - factor * cutoff
        return float(factors[radii.argmax()] / max(radii.max(), 1e-3))
