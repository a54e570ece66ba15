"""The problem that a certificate speaks of, and its form as weighted bags of rows."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .exact import below, integers


class Statement(NamedTuple):
    """The user's data and options. None of this comes from the certificate."""

    features: np.ndarray  # Bag j owns the rows offsets[j]:offsets[j + 1].
    offsets: np.ndarray
    labels: np.ndarray
    weights: np.ndarray  # One for each bag.
    costs: np.ndarray  # One for each row.
    known: np.ndarray  # For each row: 1 if it is the primary, 0 if it is not, -1 if that is open.
    instances: Sequence[str] | None  # Each row's id, if primaries must be distinct instances.
    power: int
    intercept: bool
    ridge: float
    unmatched_cost: float | None
    names: Sequence[str]
    coef_bound: float | None
    bounds: Mapping[str, Sequence[float | None]]
    base: Mapping[str, str]


class Rows(NamedTuple):
    """Minimise the sum over bags of weight * (|table[row] . x| ** power + costs[row]), with one row from each bag.

    x is 1, then the coefficients and any intercept, and lies between `lower` and `upper`.
    """

    table: np.ndarray
    bags: np.ndarray
    weights: np.ndarray  # For each row, its bag's.
    costs: np.ndarray
    instances: np.ndarray | None  # If given, no two of the chosen rows may have the same.
    lower: np.ndarray
    upper: np.ndarray
    power: int
    total_weight: Fraction  # The user's objective is the sum over this.


def rows_of(statement: Statement) -> Rows:
    """The user's rows, then a row for "no match" in each bag, then a bag for each coefficient's ridge term.

    Those that may be chosen are numbered in the order of their bags. A row that repeats another in its bag is left out.
    """
    (count, width), n_bags = statement.features.shape, len(statement.labels)
    owners = np.repeat(np.arange(n_bags), np.diff(statement.offsets))
    whole_weights, unit = integers(statement.weights)
    total_weight = whole_weights.sum() * unit

    bags = np.concatenate([owners, np.arange(n_bags + width)])
    table = np.zeros((len(bags), 1 + width + statement.intercept))
    table[:count] = -1.0
    table[:count, 0], table[:count, 1 : 1 + width] = statement.labels[owners], -statement.features
    table[count + n_bags :, 1 : 1 + width] = np.eye(width)
    weights = np.append(statement.weights, np.full(width, below(Fraction(statement.ridge) * total_weight)))[bags]
    costs = np.concatenate([statement.costs, np.full(n_bags, statement.unmatched_cost or 0.0), np.zeros(width)])
    table[weights == 0], costs[weights == 0] = 0.0, 0.0

    has_primary = np.isin(np.arange(n_bags), owners[statement.known == 1])
    may_be_primary = np.where(has_primary[owners], statement.known == 1, statement.known != 0)
    may_be_unmatched = ~has_primary & (statement.unmatched_cost is not None)
    allowed = np.concatenate([may_be_primary, may_be_unmatched, np.full(width, statement.ridge > 0)])

    instances = np.zeros(len(bags), np.int64)
    if statement.instances is not None:
        instances, first_rows = np.arange(len(bags)), dict[str, int]()
        instances[:count] = [first_rows.setdefault(name, row) for row, name in enumerate(statement.instances)]
    kept = np.flatnonzero(allowed)
    kept = np.sort(kept[np.unique(np.column_stack([bags, instances, costs, table])[kept], True, axis=0)[1]])
    kept = kept[np.argsort(bags[kept], kind="stable")]
    distinct = None if statement.instances is None else instances[kept]
    lower, upper = _bounds(statement)
    return Rows(
        table[kept], bags[kept], weights[kept], costs[kept], distinct, lower, upper, statement.power, total_weight
    )


def _bounds(statement: Statement) -> tuple[np.ndarray, np.ndarray]:
    most = math.inf if statement.coef_bound is None else statement.coef_bound
    zeros = {f"{column}={level}" for column, level in statement.base.items()}
    lower, upper = [1.0], [1.0]
    for name in statement.names:
        low, high = statement.bounds.get(name, (None, None))
        size = 0.0 if name in zeros else most
        lower.append(-size if low is None else max(low, -size))
        upper.append(size if high is None else min(high, size))
    return np.array(lower + [-math.inf] * statement.intercept), np.array(upper + [math.inf] * statement.intercept)
