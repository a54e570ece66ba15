"""The moves of one thread's search. Each is a generator that yields the work done, in estimated seconds."""

from collections.abc import Generator, Iterator
from itertools import chain

import numpy as np

from mirsolve.arrays import Floats
from mirsolve.descent import Solution, evaluate
from mirsolve.heuristics.chains import Batch, Chains
from mirsolve.heuristics.ladder import ladder_of
from mirsolve.heuristics.local import glide, swap
from mirsolve.run import Run

# Swaps are tried on local minima whose loss is at most this many times the best.
PROMISING = 1.05
# Chains settle the relaxation's best few models, where a sweep of them all is little work.
SETTLED_MODELS, SETTLING_SWEEPS, SETTLING_SWEEP_WORK = 4, 8, 0.002
PINNING_WORK = 2e-7


class Climber:
    """Takes models up the ladder, and offers what they become to the run.

    It judges them by a `best` of its own, so that its path does not depend on the pace of other threads.
    `attempts` counts the starts from afar since the best basin was found, and `returns` those that led to it again.
    """

    def __init__(self, run: Run, random: np.random.Generator, swap_trials: int) -> None:
        # The incumbent comes first: making it shows that an injective assignment exists, which the chains rely on.
        self.best = run.incumbent
        self.rungs = ladder_of(run)
        self.attempts = self.returns = 0
        self._run, self._random, self._swap_trials = run, random, swap_trials
        self._chains = [Chains(rung.bags, random) for rung in self.rungs]
        self._swapped: set[np.float32] = set()

    def adopt(self, solution: Solution) -> None:
        if solution.loss < self.best.loss:
            if not self._shares_basin(solution, -1):
                self.attempts = self.returns = 0
            self.best = solution
            self._run.offer(solution)

    def relax(self, level: int, most_models: int, sweeps: int) -> Iterator[float]:
        """Start from the relaxation of the rung at this level."""
        rung = self.rungs[level]
        models = yield from rung.relaxation.run(most_models, sweeps, self._random)
        if settled := min(int(SETTLING_SWEEP_WORK / rung.sweep_work), SETTLED_MODELS):
            models = yield from self._ranked(level, self._chains[level].cooled(models[:settled], SETTLING_SWEEPS))
        yield from self._attempt(models[0].clip(-rung.bags.limits, rung.bags.limits), level)

    def anneal(self, level: int, count: int, sweeps: int) -> Iterator[float]:
        """Start from the best of some hot chains and twice as many short cool ones."""
        chains = self._chains[level]
        models = yield from self._ranked(level, chains.melted(count, sweeps), chains.scattered(2 * count, 6))
        yield from self._attempt(models[0], level)

    def pin(self, level: int, count: int) -> Iterator[float]:
        """Start from the best of some exact fits of random rows."""
        batch = self._chains[level].pinned(count, 2)
        yield count * PINNING_WORK * self.rungs[level].bags.width ** 2
        models = yield from self._ranked(level, batch)
        yield from self._attempt(models[0], level)

    def shake(self, count: int, sweeps: int, followed: int) -> Iterator[float]:
        """Reheat the best solution on the whole problem, and descend from the best few outcomes."""
        models = yield from self._ranked(-1, self._chains[-1].reheated(self.best, count, sweeps))
        for weights in models[:followed]:
            yield from self.descend(weights, -1)

    def descend(self, weights: Floats, level: int) -> Generator[float, None, Solution]:
        """Local search on the rung at this level."""
        rung, clock = self.rungs[level], self._run.clock
        whole = rung is self.rungs[-1]
        start = solution = evaluate(rung.bags, weights, clock)
        for solution in chain([start], glide(rung.bags, start, clock)):
            if whole:
                self.adopt(solution)
            yield rung.step_work
        if not (whole and rung.is_small and self._swap_trials and solution.loss <= PROMISING * self.best.loss):
            return solution
        if (key := np.float32(solution.loss)) not in self._swapped:
            self._swapped.add(key)
            for step in swap(rung.bags, solution, self._swap_trials, clock):
                self.adopt(solution := step)
                yield rung.step_work
        return solution

    def _ranked(self, level: int, *batches: Batch) -> Generator[float, None, Floats]:
        """Run the chains. Returns their models, best first and without repeats."""
        losses = []
        for batch in batches:
            losses.append((yield from self._chains[level].run(batch)))
        order = np.unique(np.concatenate(losses).astype(np.float32), return_index=True)[1]
        return np.concatenate([batch.models for batch in batches])[order]

    def _attempt(self, weights: Floats, first: int) -> Iterator[float]:
        """Descend on each rung from the first up, while the model beats the best there and lies in another basin."""
        for level, rung in enumerate(self.rungs[first:], first):
            solution = yield from self.descend(weights, level)
            weights = solution.weights
            returned = self._shares_basin(solution, level)
            if returned and self.best.weights.any():  # The constant model has not been descended from.
                break
            if (
                rung is not self.rungs[-1]
                and solution.loss > evaluate(rung.bags, self.best.weights, self._run.clock).loss
            ):
                break
        self.attempts += 1
        self.returns += returned

    def _shares_basin(self, solution: Solution, level: int) -> bool:
        """Whether the best model predicts most of the solution's primaries about as the solution does."""
        bags = self.rungs[level].bags
        stride = len(bags.labels) // 1000 + 1
        features = bags.features[solution.primaries[::stride]]
        predictions = features @ solution.weights
        shifts = np.abs(features @ self.best.weights - predictions)
        misses = np.minimum(np.abs(bags.labels[::stride] - predictions), 0.5)
        # Two fits in one basin differ by their sampling error, which shrinks with the bags.
        return bool(shifts.sum() <= np.clip(6 * (bags.width / len(bags.labels)) ** 0.5, 0.3, 2.0) * misses.sum())
