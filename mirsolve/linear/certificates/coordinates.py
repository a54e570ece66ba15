"""Whitened coordinates for some of the rows, found in exact arithmetic.

Unlike presolve, this drops a column only if others reproduce it exactly, since the checker allows no tolerance.
"""

import math
from fractions import Fraction

import numpy as np

from mirsolve.base.arrays import Floats, Ints, bag_of_rows, cheapest_rows
from mirsolve.base.clock import Clock
from mirsolve.engine.bags import Bags
from mirsolve.linear.certificates.integers import as_integers, orthogonalise
from mirsolve.linear.certificates.rows import Rows
from mirsolve.linear.refit.descent import descend, evaluate

# The checker's limits.
MOST_COLUMNS, LARGEST, TINY = 66, 1e50, 1e-50
# The first box reaches this many spreads of the labels from the model.
REACH = 2.0
# A value this many usual distances from its column's middle makes its row count less in the whitening.
WILD = 30.0
# The origin is moved by about this, so that no two rows tie at a box's centre, where rounding would pick between them.
JITTER = 1e-9


class OutOfRangeError(Exception):
    """The checker would refuse these coordinates."""


class CertifiedCoordinates:
    """Row k of `chosen` loses |a[k] . (1, w)| ** power + costs[k], in units of `unit` ** power.

    The coefficients of `columns` are transform @ (1, w). The first `bounded` of them keep their bounds.
    """

    def __init__(self, rows: Rows, chosen: Ints, enforced: Ints) -> None:
        self.rows, self.chosen, self.power = rows, chosen, rows.power
        self.offsets = np.append(np.unique(rows.bags[chosen], return_index=True)[1], len(chosen))
        self.instances = rows.instances
        if len(rows.instances):
            self.instances = np.unique(rows.instances[chosen], return_inverse=True)[1]
        factors = rows.weights[chosen] ** (1 / rows.power)
        self.unit = rows.label_unit * (float(np.median(factors[factors > 0])) if factors.any() else 1.0)

        table, denominator = as_integers(rows.table[chosen])
        self.columns, self.bounded, exact = self._whiten(table, denominator, factors, enforced)
        high = exact.astype(np.float64)
        self.transform = np.stack([high, (exact - np.vectorize(Fraction, [object])(high)).astype(np.float64)])
        fixed = np.flatnonzero(rows.lower == rows.upper)
        values, scale = as_integers(rows.lower[fixed])
        # The rows on the kept columns, after the labels less the fixed terms, are plain / denominator.
        self.plain = np.column_stack([table[:, fixed] @ values, table[:, self.columns] * scale])
        self.denominator = denominator * scale

        terms, scale = as_integers(self.transform)
        transform = terms[0] + terms[1]
        unscaled = (self.plain @ transform / (self.denominator * scale)).astype(np.float64)
        factors = factors / self.unit
        self.a, self.costs = unscaled * factors[:, None], rows.costs[chosen] * factors**rows.power
        largest = np.array(
            [factors.max() / 1e50, np.abs(unscaled).max() / 1e100, np.abs(self.a).max(), self.costs.max()]
        )
        if not ((largest < LARGEST / 2).all() and (np.diag(high) > 0).all()):
            raise OutOfRangeError
        self.ranges = self._ranges(transform * Fraction(1, scale))
        self.error = (len(self.offsets) + np.diff(self.offsets).max() + self.axes + 31) * 2.0**-50

    @property
    def axes(self) -> int:
        return len(self.columns) + 1

    @property
    def loss_unit(self) -> float:
        return self.unit**self.power

    def attained(self, point: Floats, clock: Clock) -> float:
        """The loss that a descent from this w reaches. It only steers the search."""
        lower, upper = np.minimum(self.ranges[0, 1:], 0.0), np.maximum(self.ranges[1, 1:], 0.0)
        features, targets, resolution = -self.a[:, 1:], self.a[:, 0].copy(), np.full(len(point), 1e-15)
        bags = Bags(features, targets, self.costs, self.offsets, self.instances, lower, upper, resolution, self.power)
        return descend(bags, evaluate(bags, bags.clip(point)), clock).loss

    def _whiten(
        self, table: np.ndarray, denominator: int, factors: Floats, enforced: Ints
    ) -> tuple[Ints, int, np.ndarray]:
        """The kept columns, how many of them are bounded, and the transform in fractions."""
        rows = self.rows
        free = np.setdiff1d(np.flatnonzero(rows.lower < rows.upper), enforced)[::-1]
        order, count = np.append(free, enforced), len(free) + len(enforced)
        # Rounded to powers of two, the rows' weights keep the integers short.
        shares = factors * self._taming() / np.sqrt(np.diff(self.offsets))[bag_of_rows(self.offsets)]
        exponents = np.frexp(shares)[1]
        weighted = table[:, order] << (exponents - exponents.min())[:, None]
        work = orthogonalise(weighted.T @ weighted, len(free))
        recipes = [work[k, count:] * Fraction(1, work[k, count + k]) for k in range(count)]

        origin = np.array([Fraction(value) for value in rows.model[order].tolist()], object)
        for k in range(count):
            if work[k, k] == 0:
                origin = origin - origin[k] * recipes[k]
        # Each column is then made of those that follow it, so the transform is lower triangular.
        kept = [k for k in reversed(range(count)) if work[k, k] != 0]
        transform = np.zeros((len(kept) + 1, len(kept) + 1), object)
        wanted = math.log2(REACH * self.unit) + math.log2(len(self.offsets) - 1) / 2 + 0.5
        for axis, k in enumerate(kept, 1):
            length = (math.log2(work[k, k]) - math.log2(work[k, count + k])) / 2 - math.log2(denominator)
            stretch = wanted - length - int(exponents.min())
            if abs(stretch) > 900:
                raise OutOfRangeError
            transform[1:, axis] = recipes[k][kept] * Fraction(2.0**stretch)
        columns = order[kept]
        jitter = JITTER * np.random.default_rng(0).uniform(1, 2, len(kept))
        jitter[rows.model[columns] >= rows.upper[columns]] *= -1
        transform[0, 0] = 1
        transform[1:, 0] = origin[kept] + transform[1:, 1:] @ np.array([Fraction(step) for step in jitter], object)
        return columns, sum(k >= len(free) for k in kept), transform

    def _taming(self) -> Floats:
        """A factor for each row, so that wild values do not squash all the others. The model's primaries have 1."""
        table, wildness = self.rows.table[self.chosen], np.ones(len(self.chosen))
        for column in table.T[1:]:
            distances = np.abs(column - np.partition(column, len(column) // 2)[len(column) // 2])
            if len(distinct := np.unique(distances)) > 1:
                wildness = np.maximum(wildness, distances / (WILD * distinct[max(len(distinct) // 2, 1)]))
        losses = np.abs(table @ self.rows.model) ** self.power + self.rows.costs[self.chosen]
        wildness[cheapest_rows(losses, self.offsets)] = 1.0
        return 1 / np.minimum(wildness, 1e100)

    def _ranges(self, transform: np.ndarray) -> Floats:
        ranges = np.outer([-np.inf, np.inf], np.ones(self.axes))
        for axis, column in enumerate(self.columns[: self.bounded], 1):
            for side, end in enumerate((self.rows.lower[column], self.rows.upper[column])):
                if math.isfinite(end):
                    exact = (Fraction(end) - transform[axis, 0]) / transform[axis, axis]
                    inwards = float(exact) < exact if side else float(exact) > exact
                    ranges[side, axis] = math.nextafter(exact, ranges[side, axis]) if inwards else exact
        return ranges
