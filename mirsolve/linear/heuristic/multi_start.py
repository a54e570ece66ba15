"""The moves of one thread's search. Each is a generator that yields the work done, in estimated seconds."""

from collections.abc import Generator, Iterator
from itertools import chain

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.linear.heuristic.chains import ChainBatch, Chains
from mirsolve.linear.heuristic.local import alternate, swap
from mirsolve.linear.heuristic.subsamples import subsamples_of
from mirsolve.linear.refit.descent import Solution, evaluate
from mirsolve.linear.run import Run

# Swaps are tried on local minima whose loss is at most this many times the best.
PROMISING = 1.05
# Chains settle the relaxation's best few models, where a sweep of them all is little work.
SETTLED_MODELS, SETTLING_SWEEPS, SETTLING_SWEEP_WORK = 4, 8, 0.002
SUBSET_WORK = 2e-7
MOST_TIES = 8


class MultiStart:
    """Takes models through ever larger subsamples, and offers what they become to the run.

    It judges them by a `best` of its own, so that its path does not depend on the pace of other threads.
    `attempts` counts the starts from afar since the best basin was found, and `returns` those that led to it again.
    """

    def __init__(self, run: Run, random: np.random.Generator, swap_trials: int) -> None:
        # The incumbent comes first: making it shows that an injective assignment exists, which the chains rely on.
        self.best = run.incumbent
        self.samples = subsamples_of(run)
        self.attempts = self.returns = 0
        self._run, self._random, self._swap_trials = run, random, 0 if self.samples[-1].is_pool else swap_trials
        self._chains = [Chains(sample.bags, random) for sample in self.samples]
        self._swapped: set[np.float32] = set()

    def adopt(self, solution: Solution) -> None:
        if solution.loss < self.best.loss:
            if not self._shares_basin(solution, -1):
                self.attempts = self.returns = 0
            self.best = solution
            self._run.offer(solution)
        else:
            self._run.meet(solution.loss, solution.beta)

    def relax(self, level: int, most_models: int, sweeps: int) -> Iterator[float]:
        """Start from the relaxation of the sample at this level."""
        sample = self.samples[level]
        models = yield from sample.relaxation.run(most_models, sweeps, self._random)
        if settled := min(int(SETTLING_SWEEP_WORK / sample.sweep_work), SETTLED_MODELS):
            models = yield from self._ranked(level, self._chains[level].cooled(models[:settled], SETTLING_SWEEPS))
        yield from self._attempt(sample.bags.clip(models[0]), level)

    def anneal(self, level: int, count: int, sweeps: int) -> Iterator[float]:
        """Start from the best of some hot chains and twice as many short cool ones."""
        chains = self._chains[level]
        models = yield from self._ranked(level, chains.hot_starts(count, sweeps), chains.scattered(2 * count, 6))
        yield from self._attempt(models[0], level)

    def glance(self, level: int, count: int) -> Iterator[float]:
        """Start from the best of many random models."""
        models = yield from self._ranked(level, self._chains[level].glances(count))
        yield from self._attempt(models[0], level)

    def from_subsets(self, level: int, count: int) -> Iterator[float]:
        """Start from the best of some exact fits of random rows."""
        batch = self._chains[level].subset_starts(count, 2)
        yield count * SUBSET_WORK * self.samples[level].bags.width ** 2
        models = yield from self._ranked(level, batch)
        yield from self._attempt(models[0], level)

    def perturb(self, count: int, sweeps: int, followed: int) -> Iterator[float]:
        """Reheat the best solution on the whole problem, and descend from the best few outcomes."""
        models = yield from self._ranked(-1, self._chains[-1].reheated(self.best, count, sweeps))
        for beta in models[:followed]:
            yield from self.descend(beta, -1)

    def descend(self, beta: Floats, level: int) -> Generator[float, None, Solution]:
        """Local search on the sample at this level."""
        sample, clock = self.samples[level], self._run.clock
        whole = sample is self.samples[-1]
        start = solution = evaluate(sample.bags, beta, clock)
        for solution in chain([start], alternate(sample.bags, start, clock)):
            if whole:
                self.adopt(solution)
            yield sample.step_work
        if not (whole and sample.is_small and self._swap_trials and solution.loss <= PROMISING * self.best.loss):
            return solution
        if (key := np.float32(min(solution.loss, 1e38))) not in self._swapped:
            self._swapped.add(key)
            for step in swap(sample.bags, solution, self._swap_trials, clock):
                self.adopt(solution := step)
                yield sample.step_work
        return solution

    def _ranked(self, level: int, *batches: ChainBatch) -> Generator[float, None, Floats]:
        """Run the chains. Returns their models, best first and without repeats."""
        losses = []
        for batch in batches:
            losses.append((yield from self._chains[level].run(batch)))
        ends, models = np.concatenate(losses), np.concatenate([batch.models for batch in batches])
        if self.samples[level] is self.samples[-1]:
            for tie in np.flatnonzero(ends <= ends.min() * (1 + 1e-4))[:MOST_TIES]:
                self._run.meet(ends[tie], models[tie])
        return models[np.unique(ends.clip(max=1e38).astype(np.float32), return_index=True)[1]]

    def _attempt(self, beta: Floats, first: int) -> Iterator[float]:
        """Descend on each sample from the first up, while the model beats the best there and lies in another basin."""
        for level, sample in enumerate(self.samples[first:], first):
            solution = yield from self.descend(beta, level)
            beta = solution.beta
            returned = self._shares_basin(solution, level)
            if returned and self.best.beta.any():  # The constant model has not been descended from.
                break
            if (
                sample is not self.samples[-1]
                and solution.loss > evaluate(sample.bags, self.best.beta, self._run.clock).loss
            ):
                break
        self.attempts += 1
        self.returns += returned

    def _shares_basin(self, solution: Solution, level: int) -> bool:
        """Whether the best model predicts most of the solution's primaries about as the solution does."""
        bags = self.samples[level].bags
        stride = bags.n_bags // 1000 + 1
        features = bags.features[solution.primaries[::stride]]
        predictions = features @ solution.beta
        shifts = np.abs(features @ self.best.beta - predictions)
        misses = np.minimum(np.abs(bags.targets[solution.primaries[::stride]] - predictions), 0.5)
        # Two fits in one basin differ by their sampling error, which shrinks with the bags.
        return bool(shifts.sum() <= np.clip(6 * (bags.width / bags.n_bags) ** 0.5, 0.3, 2.0) * misses.sum())
