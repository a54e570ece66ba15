"""One part of a proof: its rows, its change of coordinates, and the walk over its tree."""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from .archive import Claim, require
from .exact import below, eliminate, integers
from .statement import Rows

MOST_COLUMNS = 66
# Rows have no larger entry than the first of these, so nothing overflows, and the second covers every underflow.
LARGEST, TINY = 1e50, 1e-50
BATCH, MOST_WAITING_BYTES = 2048, 2**29
# The numbers of some nodes, and then arrays with an entry for each.
Batch = tuple[np.ndarray, ...]


class Part:
    """In the claim's coordinates v = (t, u), with t > 0, a row costs |a . v / t| ** power + cost, weight included.

    Each entry of `a` and of `costs` is within eight roundings of its exact value.
    """

    def __init__(self, rows: Rows, claim: Claim) -> None:
        chosen = claim.rows.astype(np.int64)
        require(len(chosen) and (np.diff(chosen, prepend=-1, append=len(rows.bags)) > 0).all(), "it lists wrong rows")
        self.claim, self.power, self.axes = claim, rows.power, len(claim.columns) + 1
        _, self.starts, self.sizes = np.unique(rows.bags[chosen], return_index=True, return_counts=True)
        self.instances = None if rows.instances is None else np.unique(rows.instances[chosen], return_inverse=True)[1]
        self.weights, self.plain_costs = rows.weights[chosen], rows.costs[chosen]
        self.plain, self.plain_unit = _kept_columns(rows, claim)
        transform, unit = _transform(claim)
        self.unbounded = bool((np.isinf([rows.lower, rows.upper]).all(axis=0) | (rows.lower == rows.upper)).all())
        self.ranges = _ranges(rows, claim, transform * unit)

        # Python divides integers with a single rounding. Both units are reciprocals of integers.
        exact = (self.plain @ transform / (self.plain_unit * unit).denominator).astype(np.float64)
        scales = (np.sqrt(self.weights) if self.power == 2 else self.weights) / claim.unit
        self.a, self.costs = exact * scales[:, None], self.plain_costs * scales**self.power
        self.target = float(Fraction(claim.bound) / Fraction(claim.unit) ** self.power)
        sizes = (scales / 1e50, np.abs(exact) / 1e100, np.abs(self.a), self.costs, np.array(self.target))
        require(all(size.max() <= LARGEST for size in sizes), "its coordinates are out of range")
        # A float computed here passes through fewer roundings than one eighth of this allows for.
        self.error = (len(self.sizes) + int(self.sizes.max()) + self.axes + 32) * 2.0**-50

    def walk(self, roots: Batch, visit: Callable[..., Batch], most: int = BATCH) -> None:
        """Call `visit` on the roots and on all the children that it returns. Those cover their parents' cases."""
        waiting, unvisited = [roots], len(self.claim.nodes)
        while waiting:
            batch = waiting.pop()
            if len(batch[0]) > most:
                waiting.append(tuple(array[most:] for array in batch))
                batch = tuple(array[:most] for array in batch)
            unvisited -= len(batch[0])
            require(unvisited >= 0, "its tree has a cycle, or lacks nodes")
            require((batch[0] >= 0) & (batch[0] < len(self.claim.nodes)), "its tree lacks nodes")
            if len((children := visit(*batch))[0]):
                waiting.append(children)
            require(sum(array.nbytes for held in waiting for array in held) < MOST_WAITING_BYTES, "it is too deep")


def chunks(places: np.ndarray, entries: int) -> list[np.ndarray]:
    """Few enough leaves at a time, with so many entries each, to stay in the processor's cache."""
    count = max(2**16 // entries, 1)
    return [places[start : start + count] for start in range(0, len(places), count)]


def _kept_columns(rows: Rows, claim: Claim) -> tuple[np.ndarray, Fraction]:
    """The labels less the terms with fixed coefficients, then the claim's columns, as integers times a unit.

    Any other column must be a combination of kept ones whose bounds go unused. Those can then do all that it can.
    """
    fixed, kept = np.flatnonzero(rows.lower == rows.upper), claim.columns.tolist()
    others = np.flatnonzero(rows.lower != rows.upper).tolist()
    require(len(others) <= MOST_COLUMNS, f"the problem has more than {MOST_COLUMNS} free coefficients")
    require(len(set(kept)) == len(kept) and set(kept) <= set(others), "it lists wrong columns")
    table, unit = integers(rows.table[claim.rows])
    if dropped := [column for column in others if column not in kept]:
        free = kept[claim.bounded :]
        rest = eliminate(table[:, free + dropped].T @ table[:, free + dropped], len(free))
        require(rest is not None and not rest.any(), "it drops a column that the others do not reproduce exactly")
    values, value_unit = integers(rows.lower[fixed])
    return np.column_stack([table[:, fixed] @ values, table[:, kept] * value_unit.denominator]), unit * value_unit


def _transform(claim: Claim) -> tuple[np.ndarray, Fraction]:
    """The kept coefficients are transform @ (1, u / t). Being triangular, it reaches all their values."""
    terms, unit = integers(claim.transform)
    transform = terms.sum(axis=0)
    invertible = not np.triu(transform, 1).any() and (np.diag(transform) > 0).all()
    require(invertible and transform[0, 0] * unit == 1, "its change of coordinates is not triangular")
    return transform, unit


def _ranges(rows: Rows, claim: Claim, transform: np.ndarray) -> np.ndarray:
    """The least and the greatest u / t on each axis that the bounds allow, rounded outwards."""
    ranges = np.array([[-math.inf], [math.inf]]).repeat(len(transform), axis=1)
    for axis, column in enumerate(claim.columns[: claim.bounded], 1):
        require(not transform[axis, 1:axis].any(), "a bounded coefficient has no axis of its own")
        for side, (sign, end) in enumerate([(1, rows.lower[column]), (-1, rows.upper[column])]):
            if math.isfinite(end):
                ranges[side, axis] = sign * below(sign * (Fraction(end) - transform[axis, 0]) / transform[axis, axis])
    return ranges
