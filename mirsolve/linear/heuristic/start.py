"""A good first solution, quickly."""

from collections.abc import Iterator

import numpy as np

from mirsolve.linear.heuristic.multi_start import MultiStart
from mirsolve.linear.run import Run

# Proofs grow exponentially dearer with the width, so the start may too, up to this much work on chains.
MOST_WORK = 0.01
# Narrower problems need no relaxation.
RELAXED_WIDTH = 7


def find_start(run: Run) -> None:
    """Give the run an incumbent, in a small share of the time that a proof would take."""
    if run.incumbent.beta.size and not run.done:
        swap_trials = 4 * (run.bags.width >= RELAXED_WIDTH)
        follow(run, _starting_steps(MultiStart(run, np.random.default_rng(run.options.seed), swap_trials)))


def follow(run: Run, steps: Iterator[float]) -> None:
    """Take the steps until they end or the run is done."""
    while not run.done and next(steps, None) is not None:
        pass


def _starting_steps(starts: MultiStart) -> Iterator[float]:
    sample = starts.samples[0]
    width = sample.bags.width
    sweeps = min(8 + 2 * width, 60)
    count = int(min(MOST_WORK / sample.sweep_work / sweeps, 8 * 1.5 ** min(max(width - 4, 0), 10)))
    count = max(count, sample.is_pool)
    if starts.best.beta.any():  # The user's start.
        yield from starts.descend(starts.best.beta, -1)
    if (width >= RELAXED_WIDTH and not sample.is_pool) or not count:
        yield from starts.relax(0, 32, 50)
    if count:
        yield from starts.anneal(0, count, sweeps)
    if count and len(starts.samples) == 1:
        yield from starts.perturb(min(count, 2000 // sample.bags.n_bags + 1), 6, 1)
