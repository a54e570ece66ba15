"""Starts from the relaxation in which every bag spreads its primary over its instances.

A population of models follows the gradient of soft EM, with momentum and noise, while the spread narrows. Now and then
the likelier half replaces the other. Injectivity and bounds are left to the steps that follow.
"""

from collections.abc import Generator

import numpy as np

from mirsolve.base.arrays import Floats, split_costs
from mirsolve.engine.bags import Bags
from mirsolve.linear.heuristic.e_step import e_step

MOMENTUM = 0.8
STEP = 1.5
# The precision of the prior. 1 expects a model that explains the labels' spread.
PRIOR = 1.3
SELECTIONS = 10
# The likelihood of an outlier, by power.
FLOORS = {2: 1e-6, 1: 1e-2}
# Whitened values are cut here, so that a wild one cannot throw the population about.
WILD = 30.0
MOST_WHITENED = 1000
# The population shrinks to keep this many predictions in cache and, from this many rows, to save memory.
CACHED, MANY_ROWS = 2**18, 2**18


class SoftEM:
    def __init__(self, bags: Bags) -> None:
        self._bags = bags
        sizes = np.abs(bags.first_targets)
        # The labels' spread, without their outliers.
        typical = sizes[sizes <= 5 * (np.sort(sizes)[len(sizes) // 2] or np.inf)]
        self._unit = float(np.sqrt(np.mean(typical**2))) or 1.0
        extra_costs = split_costs(bags.costs, bags.offsets)[1]
        rows = np.column_stack([bags.targets / self._unit, extra_costs ** (2 / bags.power) / self._unit**2])
        self._rows = rows.clip(-1e6, 1e6).astype(np.float32)
        self._features, self._axes = np.empty(bags.features.shape, np.float32), None
        bags.features.clip(-WILD, WILD, out=self._features, casting="same_kind")
        if bags.bounded and bags.width <= MOST_WHITENED:
            # Under bounds, presolve leaves the features correlated.
            strengths, axes = np.linalg.eigh(self._features.T @ self._features / len(self._features))
            self._axes = axes / np.sqrt(np.maximum(strengths, 1e-4))
            self._features = self._features @ self._axes

    def _sweep_work(self, population: int) -> float:
        rows, width = len(self._features), self._bags.width
        return 1.2e-5 + 1e-9 * (population + 8) * (rows * (0.35 + width / 40) + self._bags.n_bags * 0.4 + width * 8)

    def run(self, most_models: int, sweeps: int, random: np.random.Generator) -> Generator[float, None, Floats]:
        """Return the models, likeliest first. Yields the work done."""
        features, bags = self._features, self._bags
        count, width = bags.n_bags, bags.width
        population = min(max(CACHED // len(features) // 32 * 32, 32), most_models) if len(features) < MANY_ROWS else 8
        shape = (width, population)
        models = random.standard_normal(shape, np.float32) * (0.7 / width**0.5)
        speeds = np.zeros_like(models)
        values, sums = np.empty((len(features), population), np.float32), np.empty(population, np.float32)
        scores = np.empty((2, population))
        # The primaries of few bags are far from white, and a full step would overshoot along their strongest axis.
        step = STEP / max(count, 0.4 * (count**0.5 + width**0.5) ** 2)
        spreads = np.geomspace(random.uniform(0.3, 0.55), random.uniform(0.08, 0.15), sweeps)
        for sweep, spread in enumerate(spreads.tolist(), 1):
            np.matmul(features, models, out=values)
            e_step(values, self._rows, bags.offsets, spread, FLOORS[bags.power], sums, scores)
            speeds *= MOMENTUM
            speeds += step * (features.T @ values - (PRIOR * width * spread**2) * models)
            speeds += (spread * (1.6 * (1 - MOMENTUM) * step) ** 0.5) * random.standard_normal(shape, np.float32)
            models += speeds
            if sweep == sweeps or sweep % max(sweeps // SELECTIONS, 5) == 0:
                order = np.argsort(scores[0] + 0.5 * PRIOR * width * (models * models).sum(axis=0))
                survivors = order[np.arange(population) % (population // 2)]
                models, speeds = models.take(survivors, axis=1), speeds.take(survivors, axis=1)
            yield self._sweep_work(population)
        found = models if self._axes is None else self._axes @ models
        return np.ascontiguousarray(found.T, np.float64) * self._unit
