"""A good first solution, quickly."""

from collections.abc import Iterator

import numpy as np

from mirsolve.heuristics.climber import Climber
from mirsolve.run import Run

# Proofs grow exponentially dearer with the width, so the start may too, up to this much work on chains.
MOST_WORK = 0.01
# Narrower problems need no relaxation.
RELAXED_WIDTH = 7


def find_start(run: Run) -> None:
    """Give the run an incumbent, in a small share of the time that a proof would take."""
    if run.incumbent.weights.size and not run.done:
        swap_trials = 4 * (run.bags.width >= RELAXED_WIDTH)
        follow(run, _starting_steps(Climber(run, np.random.default_rng(run.options.seed), swap_trials)))


def follow(run: Run, steps: Iterator[float]) -> None:
    """Take the steps until they end or the run is done."""
    while not run.done and next(steps, None) is not None:
        pass


def _starting_steps(climber: Climber) -> Iterator[float]:
    rung = climber.rungs[0]
    width = rung.bags.width
    sweeps = min(8 + 2 * width, 60)
    count = int(min(MOST_WORK / rung.sweep_work / sweeps, 8 * 1.5 ** min(max(width - 4, 0), 10)))
    if climber.best.weights.any():  # The user's start.
        yield from climber.descend(climber.best.weights, -1)
    if width >= RELAXED_WIDTH or not count:
        yield from climber.relax(0, 32, 50)
    if count:
        yield from climber.anneal(0, count, sweeps)
    if count and len(climber.rungs) == 1:
        yield from climber.shake(min(count, 2000 // len(rung.bags.labels) + 1), 6, 1)
