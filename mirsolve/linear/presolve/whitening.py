"""A well-scaled basis for the span of the features.

Any invertible change of coordinates leaves the problem as it was. So the choices here affect speed alone, with
two exceptions: which columns are dropped, and the rounding of the product. Both stay at the level of the data's own
rounding.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints

# A column is dropped if other columns reproduce it to within this share of the size of the values involved.
ROUNDING_LEVEL = 1e-14
# A product is accurate enough if the terms that were rounded are at most this many times its size.
CANCELLATION = 16
CHUNK_ENTRIES = 2**18
SAMPLE_ENTRIES = 2**19

# Called between stretches of work, which it may end by raising.
Check = Callable[[], None]


def never() -> None:
    pass


class Basis(NamedTuple):
    """New coordinates are [features - centre, 1] @ matrix."""

    centre: Floats
    matrix: Floats  # (features + 1, width)

    def apply(self, features: Floats, rows: Ints, check: Check = never) -> Floats:
        result = np.empty((len(rows), self.matrix.shape[1]))
        for part in _chunks(len(rows), len(self.matrix)):
            check()
            shifted = _shifted(features[rows[part]], self.centre)
            np.matmul(shifted, self.matrix, out=result[part])
            # Columns that arise by cancellation have lost digits, and are computed again.
            weak = _lengths(shifted) @ np.abs(self.matrix) > CANCELLATION * _lengths(result[part])
            if weak.any():
                again, sizes = _split_product(features[rows[part]], self.centre, self.matrix[:, weak])
                result[part, weak] = again
                weak[weak] = ~(sizes <= CANCELLATION * _lengths(again))
            if weak.any():
                result[part, weak] = _accurate_product(features[rows[part]], self.centre, self.matrix[:, weak])
        return result


def scaling_basis(features: Floats, rows: Ints, intercept: bool) -> Basis:
    """Shift and scale each column, and drop only those that are exactly constant. Bounds stay a box."""
    centre, scale, _ = _profile(features, rows, intercept)
    varies = np.zeros(features.shape[1], bool)
    for part in _chunks(len(rows), features.shape[1]):
        varies |= (features[rows[part]] != centre).any(axis=0)
    return Basis(centre, np.diag(1 / scale)[:, np.append(varies, intercept)])


def whitening_basis(features: Floats, rows: Ints, row_weights: Floats, intercept: bool, check: Check = never) -> Basis:
    """Orthonormal coordinates under the given weights on the rows, without the redundant columns."""
    centre, scale, zero_share = _profile(features, rows, intercept)
    triangle, tails = _triangle(features, rows, row_weights, centre, scale, check)
    columns = np.arange(features.shape[1])
    ones = len(columns)
    # Rounding errors scale with the stored values, not with the shifted ones.
    magnitudes = np.linalg.norm(triangle + np.outer(triangle[:, ones], np.append(centre, 0) / scale), axis=0)
    kept = _independent_columns(triangle, np.append(ones, columns) if intercept else columns, magnitudes, check)

    # Rare 0/1 columns go first, so that the valleys along them follow an axis. Columns with wild values go last,
    # so that those values stay in one coordinate.
    tails = np.where(tails > 1e3, tails, 0.0)
    kept = kept[np.lexsort((-np.where(zero_share > 0.8, zero_share, 0.0)[kept], tails[kept]))]
    matrix = np.zeros((ones + 1, len(kept)))
    matrix[kept] = np.linalg.inv(np.linalg.qr(triangle[:, kept], mode="r")) / scale[kept, None]
    return Basis(centre, matrix)


def _chunks(count: int, width: int) -> list[slice]:
    size = max(CHUNK_ENTRIES // width, 4 * width)
    return [slice(start, start + size) for start in range(0, count, size)]


def _shifted(features: Floats, centre: Floats) -> Floats:
    shifted = np.ones((len(features), len(centre) + 1))
    np.subtract(features, centre, out=shifted[:, :-1])
    return shifted


def _profile(features: Floats, rows: Ints, intercept: bool) -> tuple[Floats, Floats, Floats]:
    """Each column's centre, typical distance from it, and share of rows at it. Wild values move none of them."""
    stride = max(len(rows) // min(4096, SAMPLE_ENTRIES // features.shape[1] + 1), 1)
    sample = features[rows[::stride]]
    centre = np.sort(sample, axis=0)[len(sample) // 2] * intercept
    distances = np.sort(np.abs(_shifted(sample, centre)), axis=0)
    zeros = (distances == 0).sum(axis=0)
    scale = distances[np.minimum((zeros + len(sample)) // 2, len(sample) - 1), np.arange(len(zeros))]
    for column in np.flatnonzero(scale == 0):
        scale[column] = np.abs(features[rows, column] - centre[column]).max() or 1.0
    # Powers of two scale without rounding.
    return centre, np.exp2(np.round(np.log2(np.maximum(scale, 1e-200)))), zeros / len(sample)


def _triangle(
    features: Floats, rows: Ints, weights: Floats, centre: Floats, scale: Floats, check: Check
) -> tuple[Floats, Floats]:
    """A square matrix with the inner products of the scaled columns, and each column's largest value."""
    tails = np.zeros(len(scale))
    parts = _chunks(len(rows), len(scale))

    def block(part: slice) -> Floats:
        check()
        scaled = _shifted(features[rows[part]], centre)
        scaled /= scale
        factors = np.sqrt(weights[part])
        if max(scaled.max(), -scaled.min()) > 30:
            # Shrink wild rows, or they would squash all the others.
            np.maximum(tails, np.abs(scaled).max(axis=0), out=tails)
            factors /= np.maximum(np.abs(scaled).max(axis=1) / 30, 1.0)
        scaled *= factors[:, None]
        return scaled

    if len(parts) > 1:
        # The Gram matrix is quicker, but loses half the digits: use it only where every direction is strong.
        gram = np.zeros((len(scale), len(scale)))
        for scaled in map(block, parts):
            gram += scaled.T @ scaled
        if np.linalg.eigvalsh(gram)[0] > 1e-8 * np.trace(gram):
            return np.linalg.cholesky(gram).T.astype(np.float64), tails
    triangle: Any = np.zeros((0, len(scale)))
    for part in parts:
        triangle = np.linalg.qr(np.vstack([triangle, block(part)]), mode="r")
    return triangle, tails


def _independent_columns(triangle: Floats, order: Ints, magnitudes: Floats, check: Check) -> Ints:
    """Gram-Schmidt in the given order, passing over each column that the kept ones reproduce."""
    kept: list[int] = []
    units, recipes = np.zeros((len(triangle), len(triangle))), np.zeros((len(triangle), triangle.shape[1]))
    for column in order:
        check()
        count = len(kept)
        rest, recipe = triangle[:, column].copy(), np.zeros(triangle.shape[1])
        recipe[column] = 1.0
        for _ in range(2):
            overlaps = units[:count] @ rest
            rest -= overlaps @ units[:count]
            recipe -= overlaps @ recipes[:count]
        length = np.linalg.norm(rest)
        if count < len(triangle) and length > ROUNDING_LEVEL * np.linalg.norm(recipe * magnitudes):
            units[count], recipes[count] = rest / length, recipe / length
            kept.append(column)
    return np.array(kept, np.int64)


def _lengths(columns: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->j", columns, columns))


def _split_product(features: Floats, centre: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    """[features - centre, 1] @ matrix with some 20 more bits, and for each column the size of the terms rounded.

    The leading bits of both factors lie on grids so coarse that BLAS multiplies them exactly (Ozaki et al., 2012).
    """
    shifted = _shifted(features, centre)
    scale = np.ldexp(1.0, np.frexp(np.abs(shifted).max(axis=0))[1])
    shifted /= scale
    matrix = matrix * scale[:, None]
    bits = (53 - len(matrix).bit_length()) // 2
    grid = np.ldexp(1.0, np.frexp(np.abs(matrix).max(axis=0))[1] - bits)
    high, matrix_high = np.rint(shifted * 2.0**bits) / 2.0**bits, np.rint(matrix / grid) * grid
    low, matrix_low = shifted - high, matrix - matrix_high
    low[:, :-1] += _two_sum(features, -centre)[1] / scale[:-1]
    sizes = _lengths(high) @ np.abs(matrix_low) + _lengths(low) @ np.abs(matrix)
    return high @ matrix_high + (high @ matrix_low + low @ matrix), sizes


def _accurate_product(features: Floats, centre: Floats, matrix: Floats) -> Floats:
    """[features - centre, 1] @ matrix as if in twice the precision (Ogita, Rump and Oishi, 2005)."""
    sums = np.tile(matrix[-1], (len(features), 1))
    errors = np.zeros_like(sums)
    for column in np.flatnonzero(matrix[:-1].any(axis=1)):
        values, shift_error = _two_sum(features[:, column, None], -centre[column])
        (high, low), (factor_high, factor_low) = _halves(values), _halves(matrix[column])
        products = values * matrix[column]
        errors += (high * factor_high - products) + high * factor_low + low * factor_high + low * factor_low
        sums, sum_error = _two_sum(sums, products)
        errors += sum_error + shift_error * matrix[column]
    return sums + errors


def _two_sum(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    rounded = left + right
    right_part = rounded - left
    return rounded, (left - (rounded - right_part)) + (right - right_part)


def _halves(values: Floats) -> tuple[Floats, Floats]:
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high
