"""The problem as numbered rows, in the order that the format lays down, with the user's numbers unrounded."""

import math
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints, bag_of_rows
from mirsolve.data.objective import LinearModel, Objective
from mirsolve.data.problem import Problem


class Rows(NamedTuple):
    """A row's residual is table[row] . x, where x is 1, then the coefficients, then any intercept."""

    table: Floats
    bags: Ints
    weights: Floats  # For each row, its bag's.
    costs: Floats
    instances: Ints  # Empty unless primaries must be distinct instances.
    lower: Floats  # lower <= x <= upper.
    upper: Floats
    model: Floats  # The x of the best solution known.
    power: int
    total_weight: float
    label_unit: float

    @classmethod
    def of(cls, problem: Problem, objective: Objective, model: LinearModel, label_unit: float) -> "Rows":
        n_bags, n_rows, width = problem.n_bags, problem.n_rows, problem.n_features
        bag_weights = np.ones(n_bags) if problem.weights is None else problem.weights
        total_weight = math.fsum(bag_weights)
        bags = np.append(bag_of_rows(problem.offsets), np.arange(n_bags + width))
        weights = np.append(bag_weights, np.full(width, objective.ridge * total_weight))[bags]
        table, costs = np.zeros((len(bags), width + 2)), np.zeros(len(bags))
        table[:n_rows] = np.column_stack([problem.labels[bags[:n_rows]], -problem.features, -np.ones(n_rows)])
        table[n_rows + n_bags :, 1:-1] = np.eye(width)
        costs[:n_rows] = 0.0 if problem.costs is None else problem.costs
        costs[n_rows : n_rows + n_bags] = objective.unmatched_cost or 0.0
        table[weights == 0], costs[weights == 0] = 0.0, 0.0
        instances = np.zeros(len(bags), np.int64)
        if objective.injective:
            instances = np.append(problem.instance_codes(), np.arange(n_rows, len(bags)))

        allowed = np.flatnonzero(np.concatenate([*objective.allowed(problem), np.full(width, objective.ridge > 0)]))
        keys = np.column_stack([table, costs, instances, bags])[allowed]
        order = np.lexsort(keys.T)
        kept = allowed[order[np.append(True, np.diff(keys[order], axis=0).any(axis=1))]]
        kept = kept[np.lexsort((kept, bags[kept]))]

        lower, upper = objective.coefficient_bounds(problem)
        columns = slice(width + 1 + objective.intercept)
        vectors = np.r_[1.0, lower, -np.inf], np.r_[1.0, upper, np.inf], np.r_[1.0, model.coefficients, model.intercept]
        return cls(
            *(table[kept, columns], bags[kept], weights[kept], costs[kept]),
            instances[kept] if objective.injective else instances[:0],
            *(vector[columns] for vector in vectors),
            *(objective.power, total_weight, label_unit),
        )  # type: ignore[call-arg]

    @property
    def bounded_columns(self) -> Ints:
        """Those whose coefficients have a bound, but are not fixed."""
        return np.flatnonzero((np.isfinite(self.lower) | np.isfinite(self.upper)) & (self.lower < self.upper))

    @property
    def binding_columns(self) -> Ints:
        """Those of them where the model lies on its bound."""
        columns = self.bounded_columns
        touching = [np.isclose(self.model, ends, rtol=1e-6, atol=0.0) for ends in (self.lower, self.upper)]
        return columns[np.logical_or(*touching)[columns]]
