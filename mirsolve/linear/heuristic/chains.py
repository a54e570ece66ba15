"""Batches of annealed stochastic EM chains: where they start, and how they cool."""

from collections.abc import Generator
from functools import cache
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.engine.assignment import is_mostly_sorted
from mirsolve.engine.bags import Bags
from mirsolve.engine.blocks import blocks_of
from mirsolve.engine.sorted_matching import SortingRoom
from mirsolve.linear.heuristic.annealing import TABLE, anneal
from mirsolve.linear.refit.descent import Solution

# Work is counted in estimated seconds, not measured ones, so that a seed repeats exactly.
CALL_WORK = 0.002
COOLING_SWEEPS, GREEDY_SWEEPS = 4, 12


class ChainBatch(NamedTuple):
    models: Floats  # (chains, width)
    levels: Floats  # (chains, sweeps): the mean loss that the noise of each sweep would sustain.
    priors: Floats


@cache
def _tables() -> Floats:
    random = np.random.default_rng(0)
    normals = random.normal(size=TABLE // 2)
    return np.stack([random.gumbel(size=TABLE), np.concatenate([normals, -normals])])


def sorts(bags: Bags) -> bool:
    """Whether chains match all the bags by sorting."""
    return is_mostly_sorted(bags) and bool(blocks_of(bags).pool_sizes.all())


def sweep_work(bags: Bags) -> float:
    count, rows, width, matching = bags.n_bags, len(bags.features), bags.width, 0.0
    if sorts(bags):
        blocks = blocks_of(bags)
        choosy = (blocks.pool_sizes != blocks.sizes) | np.isfinite(blocks.unmatched).any()
        rows = count + int(blocks.pool_sizes.sum())
        matching = (
            rows * (10 + 6 * np.log2(rows / len(blocks.sizes))) + 2 * (blocks.sizes * blocks.pool_sizes)[choosy].sum()
        )
    elif bags.injective:
        matching = rows * (5 + rows / (bags.instances.max() + 1))
    return 1e-9 * (200 + rows * (3 + width / 8) + count * (8 + width * (1 + width / 80)) + width**3 / 40 + matching)


class Chains:
    """Chains on one set of bags. If these are injective, an assignment must exist."""

    def __init__(self, bags: Bags, random: np.random.Generator) -> None:
        self.bags = bags
        self._random = random
        # The typical size of a label. Residuals are measured against it.
        self._spread = float(np.mean(np.abs(bags.first_targets) ** bags.power)) ** (1 / bags.power) or 1.0
        self._sorting = (blocks_of(bags), SortingRoom.of(blocks_of(bags))) if sorts(bags) else None
        self.sweep_work = sweep_work(bags)

    def hot_starts(self, count: int, sweeps: int) -> ChainBatch:
        """Chains that start hot enough to forget their start, and cool into whichever basin is widest."""
        hot = self._spread * self._log_uniform(0.4, 1.0, count)
        models = self._random.normal(size=(count, self.bags.width)) * (self._spread / np.sqrt(self.bags.width))
        return self._batch(models, hot, 0.15 * self._spread, sweeps, self._log_uniform(0.5, 3.0, count))

    def scattered(self, count: int, sweeps: int) -> ChainBatch:
        """Cool chains from random models of all sizes, for the narrow and the distant basins."""
        sizes = self._spread / np.sqrt(self.bags.width) * self._log_uniform(0.5, 8.0, count)
        models = self._random.normal(size=(count, self.bags.width)) * sizes[:, None]
        hot = self._spread * self._log_uniform(0.05, 0.6, count)
        return self._batch(models, hot, 0.3 * hot, sweeps, self._log_uniform(0.001, 0.3, count))

    def glances(self, count: int) -> ChainBatch:
        """Random models, each refitted once. A pool's best basin is so narrow that only many tries will hit it."""
        models = self._random.normal(size=(count, self.bags.width)) * (self._spread / np.sqrt(self.bags.width))
        return ChainBatch(self.bags.clip(models), np.zeros((count, 2)), np.zeros(count))

    def subset_starts(self, count: int, sweeps: int) -> ChainBatch:
        """Cold chains from models that fit a few random rows exactly, and so take their size from the data."""
        bags = self.bags
        chosen = self._random.integers(bags.n_bags, size=(count, bags.width))
        rows = self._random.integers(bags.offsets[chosen], bags.offsets[chosen + 1])
        models = (np.linalg.pinv(bags.features[rows], rtol=1e-13) @ bags.targets[rows, None])[:, :, 0]
        hot = self._spread * self._log_uniform(0.01, 0.2, count)
        return self._batch(models, hot, 0.3 * hot, sweeps, np.zeros(count))

    def cooled(self, models: Floats, sweeps: int) -> ChainBatch:
        """Chains that settle models of the relaxation, under the real loss and constraints."""
        hot = self._spread * self._log_uniform(0.04, 0.15, len(models))
        return self._batch(models, hot, 0.3 * hot, sweeps, self._log_uniform(0.1, 1.0, len(models)))

    def reheated(self, solution: Solution, count: int, sweeps: int) -> ChainBatch:
        """Chains that perturb a solution, some gently and some hard."""
        residual = (
            max(solution.loss - self.bags.costs[solution.primaries].sum(), 0.0) / self.bags.n_bags + 1e-200
        ) ** (1 / self.bags.power)
        hot = residual * self._log_uniform(0.2, 4.0, count)
        models = np.tile(solution.beta, (count, 1))
        return self._batch(models, hot, 0.3 * np.minimum(hot, residual), sweeps, self._log_uniform(0.001, 1.0, count))

    def run(self, batch: ChainBatch) -> Generator[float, None, Floats]:
        """Move the batch's models in place, and return their approximate losses. Yields the work done, often."""
        bags, (count, sweeps) = self.bags, batch.levels.shape
        instances = bags.instances if bags.injective and self._sorting is None else None
        losses = np.empty(count)
        affordable = max(int(CALL_WORK / self.sweep_work), 1)
        together = max(affordable // sweeps, 1)
        for first in range(0, count, together):
            part = slice(first, first + together)
            for sweep in range(0, sweeps, affordable):
                levels, seed = batch.levels[part, sweep : sweep + affordable], int(self._random.integers(2**62))
                models, priors = batch.models[part], batch.priors[part]
                anneal(bags, instances, self._sorting, models, levels, priors, _tables(), seed, losses[part])
                yield levels.size * self.sweep_work
        return losses

    def _log_uniform(self, low: float, high: float, count: int) -> Floats:
        return low * (high / low) ** self._random.random(count)

    def _batch(self, models: Floats, hot: Floats, cool: Floats | float, sweeps: int, priors: Floats) -> ChainBatch:
        """`hot` and `cool` are sizes of residuals. A prior of 1 expects a model that explains the labels' spread."""
        levels = np.zeros((len(models), sweeps + COOLING_SWEEPS + GREEDY_SWEEPS))
        falls = np.minimum(cool / hot, 1.0)[:, None] ** np.linspace(0.0, 1.0, sweeps)
        levels[:, :sweeps] = hot[:, None] * falls
        levels[:, sweeps:-GREEDY_SWEEPS] = levels[:, sweeps - 1, None] * 0.7 ** np.arange(1, COOLING_SWEEPS + 1)
        models = self.bags.clip(models)
        return ChainBatch(models, levels**self.bags.power, priors * (self.bags.width / self._spread**2))
