"""Products of a table with a matrix, with more digits than cancellation would leave.

Each computes ``[features - centre, 1] @ matrix``.
"""

import numpy as np

from mirsolve.base.arrays import Floats


def shifted_rows(features: Floats, centre: Floats) -> Floats:
    shifted = np.ones((len(features), len(centre) + 1))
    np.subtract(features, centre, out=shifted[:, :-1])
    return shifted


def split_product(features: Floats, centre: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    """With some 20 more bits. Also returns, for each column, a bound on the terms that were rounded.

    The leading bits of both factors lie on grids so coarse that BLAS multiplies them exactly (Ozaki et al., 2012).
    """
    shifted = shifted_rows(features, centre)
    scale = np.ldexp(1.0, np.frexp(np.abs(shifted).max(axis=0))[1])
    shifted /= scale
    matrix = matrix * scale[:, None]
    bits = (53 - len(matrix).bit_length()) // 2
    grid = np.ldexp(1.0, np.frexp(np.abs(matrix).max(axis=0))[1] - bits)
    high, matrix_high = np.rint(shifted * 2.0**bits) / 2.0**bits, np.rint(matrix / grid) * grid
    low, matrix_low = shifted - high, matrix - matrix_high
    low[:, :-1] += _two_sum(features, -centre)[1] / scale[:-1]
    sizes = np.abs(matrix_low).sum(axis=0) + np.abs(low).max(axis=0) @ np.abs(matrix)
    return high @ matrix_high + (high @ matrix_low + low @ matrix), sizes


def accurate_product(features: Floats, centre: Floats, matrix: Floats, start: Floats | float = 0.0) -> Floats:
    """`start` plus the product, as if in twice the precision (Ogita, Rump and Oishi, 2005)."""
    sums, errors = _two_sum(np.tile(matrix[-1], (len(features), 1)), start)
    for column in np.flatnonzero(matrix[:-1].any(axis=1)):
        values, shift_error = _two_sum(features[:, column, None], -centre[column])
        (high, low), (factor_high, factor_low) = _halves(values), _halves(matrix[column])
        products = values * matrix[column]
        errors += (high * factor_high - products) + high * factor_low + low * factor_high + low * factor_low
        sums, sum_error = _two_sum(sums, products)
        errors += sum_error + shift_error * matrix[column]
    return sums + errors


def accurate_residuals(labels: Floats, features: Floats, coefficients: Floats, intercept: float) -> Floats:
    model = -np.append(coefficients, intercept)[:, None]
    return accurate_product(features, np.zeros(len(coefficients)), model, labels[:, None])[:, 0]


def _two_sum(left: Floats, right: Floats | float) -> tuple[Floats, Floats]:
    rounded = left + right
    right_part = rounded - left
    return rounded, (left - (rounded - right_part)) + (right - right_part)


def _halves(values: Floats) -> tuple[Floats, Floats]:
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high
