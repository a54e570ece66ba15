"""A problem as methods and kernels see it, and the losses of its rows under a model."""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints, rows_of_bags
from mirsolve.base.jit import inner, kernel
from mirsolve.base.simd import LANES, load, multiply_add, splat, total


class Bags(NamedTuple):
    """Minimise the sum over bags of |targets[primary] - features[primary] . beta| ** power + costs[primary].

    Every term of an objective compiles to this form. The intercept lies in the span of the features.
    """

    features: Floats  # (rows, width)
    targets: Floats
    costs: Floats  # At least 0.
    offsets: Ints
    instances: Ints  # Each row's instance, numbered from 0. Empty unless primaries must be distinct instances.
    lower: Floats  # lower <= beta <= upper. They may be infinite, and hold 0 between them.
    upper: Floats
    resolution: Floats  # For each column: its entries are exact only to this, and to their own last digits.
    power: int

    @property
    def n_bags(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def width(self) -> int:
        return self.features.shape[1]

    @property
    def first_targets(self) -> Floats:
        """The target of each bag's first row: for heuristics, its label."""
        return self.targets[self.offsets[:-1]]

    @property
    def injective(self) -> bool:
        return len(self.instances) > 0

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    def clip(self, beta: Floats) -> Floats:
        return beta.clip(self.lower, self.upper)

    def residuals(self, beta: Floats) -> Floats:
        return self.targets - self.features @ beta

    def losses(self, beta: Floats) -> Floats:
        return np.abs(self.residuals(beta)) ** self.power + self.costs

    def on_rows(self, rows: Ints, offsets: Ints) -> "Bags":
        """These rows, cut into bags by `offsets`."""
        instances = np.unique(self.instances[rows], return_inverse=True)[1] if self.injective else self.instances
        return Bags(self.features[rows], self.targets[rows], self.costs[rows], offsets, instances, *self[5:])

    def select(self, chosen: Ints) -> tuple["Bags", Ints]:
        """The chosen bags in the given order, and the rows that they came from."""
        rows, offsets = rows_of_bags(chosen, self.offsets)
        return self.on_rows(rows, offsets), rows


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
def row_losses(bags: Bags, beta: Floats, losses: Floats, cheapest: Ints) -> float:
    """Fill in each row's loss and each bag's cheapest row, and return the sum of the latter's losses."""
    loss = 0.0
    for bag in range(len(cheapest)):
        best = bags.offsets[bag]
        for row in range(best, bags.offsets[bag + 1]):
            residual = bags.targets[row] - predict_row(bags.features, row, beta)
            losses[row] = (residual * residual if bags.power == 2 else abs(residual)) + bags.costs[row]
            if losses[row] < losses[best]:
                best = row
        cheapest[bag] = best
        loss += losses[best]
    return loss
