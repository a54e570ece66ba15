"""A problem as kernels see it, and the costs of its rows under a model."""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints, rows_of_bags
from mirsolve.base.jit import inner, kernel
from mirsolve.base.simd import LANES, load, multiply_add, splat, total


class Bags(NamedTuple):
    """Minimise the sum over bags j of |labels[j] - features[primary] . beta| ** power.

    There is no separate intercept: it lies in the span of the features.
    """

    features: Floats  # (rows, width)
    labels: Floats
    offsets: Ints
    instances: Ints  # Each row's instance, numbered from 0. Empty unless primaries must be distinct instances.
    limits: Floats  # |beta[k]| <= limits[k], which may be infinite.
    power: int

    @property
    def width(self) -> int:
        return self.features.shape[1]

    @property
    def injective(self) -> bool:
        return len(self.instances) > 0

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.limits).any())

    def select(self, chosen: Ints) -> tuple["Bags", Ints]:
        """The chosen bags in the given order, and the rows that they came from."""
        rows, offsets = rows_of_bags(chosen, self.offsets)
        instances = np.unique(self.instances[rows], return_inverse=True)[1] if self.injective else self.instances
        return Bags(self.features[rows], self.labels[chosen], offsets, instances, self.limits, self.power), rows


@inner
def predict_row(features: Floats, row: int | np.uint64, beta: Floats) -> float:
    width = features.shape[1]
    whole = width - width % LANES
    prediction = 0.0
    if whole:
        partial = splat(0.0)
        for k in range(0, whole, LANES):
            partial = multiply_add(load(features, row * width + k), load(beta, k), partial)
        prediction = total(partial)
    for k in range(whole, width):
        prediction += features[row, k] * beta[k]
    return prediction


@kernel
def row_losses(bags: Bags, beta: Floats, costs: Floats, cheapest: Ints) -> float:
    """Fill in each row's loss and each bag's cheapest row, and return the sum of the latter's losses."""
    loss = 0.0
    for bag in range(len(bags.labels)):
        best = bags.offsets[bag]
        for row in range(best, bags.offsets[bag + 1]):
            residual = bags.labels[bag] - predict_row(bags.features, row, beta)
            costs[row] = residual * residual if bags.power == 2 else abs(residual)
            if costs[row] < costs[best]:
                best = row
        cheapest[bag] = best
        loss += costs[best]
    return loss
