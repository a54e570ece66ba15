"""Proofs by branch-and-bound on the point. The cost is linear in the instances and exponential in the dimension."""

import math
import time

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock, in_threads
from mirsolve.engine.frontier import Frontier
from mirsolve.engine.run import GAP_SHARE, StopReason
from mirsolve.targets.box_bounds import Spheres, dive
from mirsolve.targets.model import SMALLEST_DISTANCE, evaluate, rounding_share
from mirsolve.targets.run import TargetRun
from mirsolve.targets.search import search
from mirsolve.targets.space import PointSpace

OPERATIONS_A_CALL = 4e6
MOST_DOUBLINGS = 1000
SPLITS_AN_AXIS = 400  # Enough to come down from the largest value that a table may hold.


def branch_and_bound(run: TargetRun) -> None:
    search(run, patience=4)
    prove(run, PointSpace.of(run.problem.features))


def prove(run: TargetRun, space: PointSpace, deciding_seconds: float = math.inf) -> None:
    """Decide consistency, which is usually the easier, and then close the gap."""
    decide(run, space, run.clock.part(min(run.clock.remaining / 2, deciding_seconds)))
    if not run.done:
        PointSearch(run, space, run.clock, minimax=False).finish()
    decide(run, space, run.clock.part(deciding_seconds))
    run.reason = StopReason.PRECISION


def decide(run: TargetRun, space: PointSpace, clock: Clock) -> None:
    if not run.decided and not clock.stopped:
        PointSearch(run, space, clock, minimax=True).finish()


class PointSearch:
    """With `minimax`, finds a consistent point or proves that there is none. Otherwise it proves the least loss."""

    def __init__(self, run: TargetRun, space: PointSpace, clock: Clock, minimax: bool) -> None:
        self._run, self._space, self._clock, self._minimax = run, space, clock, minimax
        problem, link = run.problem, run.link
        low, high = space.features.min(axis=0), space.features.max(axis=0)
        extent = float(np.linalg.norm(high - low))
        margin, outside = self._margin(extent / 4 or link.scale)
        rounding, drift = rounding_share(space.width), space.drift + SMALLEST_DISTANCE
        self._spheres = Spheres(
            space.features, problem.offsets, problem.labels, link.kind, link.scale, minimax, rounding, drift
        )
        # The last part of the margin covers the drift and the rounding of the ends.
        low, high = low - 1.01 * margin - drift, high + 1.01 * margin + drift
        half = 2.0 ** np.ceil(np.log2(high - low))
        centre = np.round((high + low) / 2 / half) * half
        if space.axes is not None:
            centre[-1] = half[-1] = half[-1] / 2  # Heights above the flat mirror those below.
        self._record = math.inf  # With `minimax`, a centre whose largest error is below this is worth a descent.
        # The least loss at a centre. Beside a huge offset, no float in the user's coordinates may come near it.
        self._least = math.inf
        self._frontier: Frontier[Floats] = Frontier()
        self._frontier.add(0.0, np.concatenate([centre, half, [0.0]]))
        self._frontier.abandon(outside)

    def finish(self) -> None:
        # Threads would only slow down the many searches that end within moments.
        self._work(0, until=self._clock.part(0.02))
        if not self._ended:
            in_threads(lambda thread: self._work(thread, self._clock), self._run.options.thread_count, self._clock)
        self._report()

    def _margin(self, margin: float) -> tuple[float, float]:
        """A distance from all instances beyond which nothing is of interest, if there is one, and the bound there."""
        run = self._run
        wanted = run.tolerance if self._minimax else run.cutoff * run.problem.n_bags
        nearest = run.link.distances(run.problem.labels).min()
        margin += nearest if np.isfinite(nearest) else 0.0
        for _ in range(MOST_DOUBLINGS):
            margin *= 2
            errors = run.link.errors_beyond(run.problem.labels, margin)
            bound = float(errors.max() if self._minimax else errors @ errors)
            if bound > wanted or (run.link.name != "distance" and margin > 1e3 * run.link.scale):
                break
        return margin, bound

    @property
    def _cutoff(self) -> float:
        run = self._run
        if self._minimax:
            return math.nextafter(run.tolerance, math.inf)
        return min(run.cutoff * run.problem.n_bags, self._least * (1 - GAP_SHARE * run.options.closing_gap))

    @property
    def _ended(self) -> bool:
        if self._frontier.bound == math.inf:
            return True
        return self._run.decided or self._least <= self._run.tolerance if self._minimax else self._cutoff <= 0

    def _report(self) -> None:
        # The order matters: a box leaves the frontier only after its bound has been recorded as unresolved.
        run, bound = self._run, min(self._frontier.bound, self._frontier.unresolved, self._cutoff)
        if not self._minimax:
            run.raise_bound(bound / run.problem.n_bags)
        elif bound > run.tolerance:
            run.refuted = True

    def _work(self, thread: int, until: Clock) -> None:
        run, frontier, width = self._run, self._frontier, self._space.width
        stack, found = np.empty((SPLITS_AN_AXIS * width, 2 * width + 1)), np.empty(width)
        budget = int(OPERATIONS_A_CALL / self._space.features.size) + 1
        depth = 0
        while not until.stopped and not self._ended:
            if not depth:
                if (box := frontier.take(thread)) is None:
                    time.sleep(1e-3)
                    continue
                stack[0], depth = box, 1
            record = self._record if self._minimax else run.incumbent.loss * (1 - 1e-9) * run.problem.n_bags
            cutoff, record = self._cutoff, min(record, self._least)
            depth, unresolved, at_centre = dive(self._spheres, stack, depth, cutoff, record, budget, found)
            frontier.abandon(min(unresolved, cutoff))  # Boxes that were dropped are worth the cutoff of their time.
            if at_centre < record:
                self._least = min(at_centre, self._least)
                fit = evaluate(run.problem, run.link, self._space.restore(found))
                run.offer(fit)
                run.polish(fit.point)
                self._record = max(0.8 * min(fit.largest_error, self._record), run.tolerance)
            # Past the frontier's size, the search goes on depth-first.
            if frontier.has_room:
                for box in stack[:depth].copy():
                    frontier.add(box[-1], box)
                depth = 0
            frontier.hold(thread, stack[:depth, -1].min(initial=math.inf))
            self._report()
        for box in stack[:depth].copy():
            frontier.add(box[-1], box)
        frontier.hold(thread, math.inf)
