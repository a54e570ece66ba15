"""Ever larger samples of the bags. Basins are found on a small one, and only the promising ones climb."""

import threading
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from mirsolve.engine.assignment import is_mostly_sorted
from mirsolve.engine.bags import Bags
from mirsolve.engine.blocks import blocks_of
from mirsolve.linear.heuristic.chains import sorts, sweep_work
from mirsolve.linear.heuristic.soft_em import SoftEM
from mirsolve.linear.run import Run

GROWTH = 8
FEWEST_BAGS = 150
# The work of a step of local search, in sweeps of a chain, by power; and of the Python around it, in seconds.
STEP_SWEEPS = {2: 2.0, 1: 6.0}
STEP_OVERHEAD = 2e-5
# A sweep cannot be interrupted, so chains are left out where it is more work than this.
LONGEST_SWEEP = 0.05
# Swaps and perturbations cost as much as the whole problem, and beyond this many entries their gains are negligible.
MOST_REFINED = 1e6
# In bags this large, a method that reads every row cannot keep up with sorting.
POOL = 16


class Subsample:
    """One sample of the bags, or all of them. Threads share it."""

    def __init__(self, bags: Bags) -> None:
        self.bags = bags
        self.sweep_work = sweep_work(bags)
        self.step_work = STEP_OVERHEAD + STEP_SWEEPS[bags.power] * self.sweep_work
        self.takes_chains = self.sweep_work < LONGEST_SWEEP
        self.is_pool = self.takes_chains and len(bags.features) > POOL * bags.n_bags and sorts(bags)
        self.is_small = self.is_pool or (self.takes_chains and bags.features.size < MOST_REFINED)

    @cached_property
    def relaxation(self) -> SoftEM:
        return SoftEM(self.bags)


_SUBSAMPLES: WeakKeyDictionary[Run, list[Subsample]] = WeakKeyDictionary()
_LOCK = threading.Lock()


def subsamples_of(run: Run) -> list[Subsample]:
    """The run's samples, smallest first. The last is the whole problem."""
    with _LOCK:
        if run not in _SUBSAMPLES or _SUBSAMPLES[run][-1].bags is not run.bags:
            _SUBSAMPLES[run] = [*map(Subsample, _samples(run.bags, run.options.seed)), Subsample(run.bags)]
        return _SUBSAMPLES[run]


def _samples(bags: Bags, seed: int) -> list[Bags]:
    count = bags.n_bags
    samples: list[Bags] = []
    # Several times the bags from which a planted model can be told from chance.
    size = max(FEWEST_BAGS, int(bags.width * (10 + 2 * len(bags.features) / count)))
    while (3 if not samples else 6) * size < count:
        random = np.random.default_rng([seed, size])
        if is_mostly_sorted(bags):  # Part of a block would have rows to spare, and hide the model.
            blocks = blocks_of(bags)
            chosen = blocks.bags_of(random.permutation(len(blocks.sizes)) < len(blocks.sizes) * size / count)
        else:
            chosen = random.choice(count, size, replace=False)
        if 2 * len(chosen) < count:
            samples.append(bags.select(np.sort(chosen))[0])
        size *= GROWTH
    return samples
