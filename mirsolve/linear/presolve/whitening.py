"""Well-scaled coordinates for the coefficients.

Any invertible change of coordinates leaves the problem as it was, but the new columns are rounded. So a column is
mixed only with values that are not far above its floor. The others keep an axis of their own, as bounded ones do.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Flags, Floats
from mirsolve.base.products import accurate_product, shifted_rows, split_product
from mirsolve.linear.presolve.columns import Profile, TableRows, column_triangle, profile_of
from mirsolve.linear.presolve.redundancy import redundant_columns

# An entry is trusted to this share of its own size and of its column's level: about 130 roundings.
ENTRY_ROUNDING = 3e-14
# A product keeps that promise if the terms that were rounded are at most this many times the level.
CANCELLATION = 64


class Scaling(Enum):
    WHITENED = auto()  # Wild values stay wild.
    WIDEST = auto()  # A column with wild values is scaled to them, so that its other values become tiny.
    AXES = auto()  # Every feature is only shifted and scaled, and none is dropped. The intercept comes last.


class Basis(NamedTuple):
    """New coordinates are [features - centre, 1] @ matrix."""

    centre: Floats
    matrix: Floats  # (features + 1, width)
    columns: np.ndarray  # For each new column, the feature that it stems from, or their count for the intercept.
    levels: Floats  # For each new column, a size that the primaries of any assignment reach.
    magnitudes: Floats  # For each feature, a usual size.
    has_wild_values: bool

    def apply(self, rows: TableRows) -> Floats:
        """The rows in the new coordinates, times their bags' factors."""
        result, heaviest = np.empty((len(rows.numbers), len(self.levels))), max(rows.factors.max(), 1.0)
        # A column's own term is rounded in proportion to the entry itself.
        mixing = np.abs(self.matrix)
        mixing[self.columns, np.arange(len(self.levels))] = 0.0
        for part, values in rows.chunks():
            shifted, most = shifted_rows(values, self.centre), CANCELLATION * self.levels / heaviest
            np.matmul(shifted, self.matrix, out=result[part])
            weak = np.abs(shifted).max() * mixing.sum(axis=0) > most
            if weak.any() and (weak := np.abs(shifted).max(axis=0) @ mixing > most).any():
                result[part, weak], rounded = split_product(values, self.centre, self.matrix[:, weak])
                weak[weak] = ~(rounded <= most[weak])
            if weak.any():
                result[part, weak] = accurate_product(values, self.centre, self.matrix[:, weak])
        if (rows.factors != 1).any():
            result *= np.repeat(rows.factors, np.diff(rows.offsets))[:, None]
        return result


def find_basis(rows: TableRows, intercept: bool, ridge: float, lower: Floats, upper: Floats, scaling: Scaling) -> Basis:
    """A bounded coefficient is a multiple of one new coordinate, so that the bounds remain a box."""
    profile, width = profile_of(rows, intercept, ridge), len(lower)
    if scaling is Scaling.AXES:
        matrix = np.diag(1 / np.append(profile.scale, 1.0))[:, : width + intercept]
        return _basis(profile, matrix, np.arange(width + intercept), np.ones(width, bool))
    triangle, free = column_triangle(rows, profile, ridge), np.isinf(lower) & np.isinf(upper)
    kept = lower < upper
    if ridge:  # It matters how an effect is shared among equal columns. Only a constant one has none.
        kept &= profile.reach > 0
    else:
        kept &= ~redundant_columns(rows, profile, triangle, intercept, free)
    if profile.wild.any():
        triangle = column_triangle(rows, profile, ridge, tamed=True)
    alone = ~free | profile.wild | profile.faint
    # Rare 0/1 columns go first, so that the valleys along them follow an axis.
    mixed = np.flatnonzero(kept & ~alone)
    mixed = mixed[np.argsort(-np.where(profile.central_share > 0.8, profile.central_share, 0.0)[mixed], kind="stable")]
    mixed = np.insert(
        mixed, np.count_nonzero(profile.central_share[mixed] > 0.8), [width] * bool(intercept and rows.factors.any())
    )
    columns = np.append(mixed, np.flatnonzero(kept & alone))

    factor = np.zeros((len(columns), len(columns)))
    factor[: len(triangle)] = np.linalg.qr(triangle[:, columns], mode="r")[: len(columns)]
    for place, column in enumerate(columns[len(mixed) :], len(mixed)):
        rest = float(np.linalg.norm(factor[len(mixed) :, place]))
        widest = scaling is Scaling.WIDEST and profile.wild[column]
        factor[0 if widest or profile.faint[column] else len(mixed) :, place] = 0.0
        if widest or profile.faint[column] or (profile.wild[column] and rest < 1e-8):
            rest = profile.reach[column] / profile.scale[column] if widest else 1.0
        factor[place, place] = rest
    # A dependency that failed its check in some row leaves nothing here but rounding.
    np.fill_diagonal(factor, np.where(np.abs(factor.diagonal()) > 1e-16, factor.diagonal(), 1.0))
    matrix = np.zeros((width + 1, len(columns)))
    matrix[columns] = np.linalg.inv(factor) / np.append(profile.scale, 1.0)[columns, None]
    return _basis(profile, matrix, columns, alone)


def _basis(profile: Profile, matrix: Floats, columns: np.ndarray, alone: Flags) -> Basis:
    floors = np.append(np.where(alone & (profile.floor > 0), profile.floor, np.inf), np.inf)
    levels = np.minimum(floors[columns] * np.abs(matrix[columns, np.arange(len(columns))]), 1.0)
    magnitudes = np.abs(profile.centre) + profile.scale * (profile.reach > 0)
    return Basis(
        profile.centre, matrix, columns, levels, magnitudes, bool(profile.wild[columns[columns < len(alone)]].any())
    )
