"""The quadratic of some primaries, and the tests that close a leaf with it. Axis 0 is t."""

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import inner
from mirsolve.linear.certificates.coordinates import TINY

# What a leaf's test shows: nothing; that exact arithmetic may close it; that the checker's floats will.
OPEN, DOUBTFUL, CLOSED = range(3)
# Directions that the primaries leave open get this share of the diagonal as their curvature.
RIDGE = 1e-11
DUAL_STEPS = 12


@inner
def add_square(matrix: Floats, row: Floats, factor: float, cost: float) -> None:
    """The lower triangle holds the quadratic, and the last row the sizes of the terms of its diagonal."""
    for k in range(len(row)):
        for column in range(k + 1):
            matrix[k, column] += factor * row[k] * row[column]
        matrix[-1, k] += abs(factor) * row[k] * row[k]
    matrix[0, 0] += factor * cost
    matrix[-1, 0] += abs(factor) * cost


@inner
def clear(matrix: Floats) -> None:
    for k in range(len(matrix)):
        for column in range(matrix.shape[1]):
            matrix[k, column] = 0.0


@inner
def minimise(matrix: Floats, shift: float, lower: Floats, point: Floats) -> float:
    """The least value at t = 1, with `shift` times the sizes added to the diagonal; NaN unless that is convex.

    `point` gets the place, and `lower` Cholesky's factor of the part on u, with reciprocals on its diagonal.
    """
    axes, least = len(point), matrix[0, 0] + shift * matrix[-1, 0]
    for k in range(1, axes):
        slope = matrix[k, 0]
        for column in range(1, k + 1):
            entry = matrix[k, column]
            for earlier in range(1, column):
                entry -= lower[k, earlier] * lower[column, earlier]
            if column < k:
                lower[k, column] = entry * lower[column, column]
                slope -= lower[k, column] * point[column]
            else:
                lower[k, k] = 1.0 / np.sqrt(entry + shift * (matrix[-1, k] + TINY))
        point[k] = slope * lower[k, k]
        least -= point[k] * point[k]
    for k in range(axes - 1, 0, -1):
        value = -point[k]
        for later in range(k + 1, axes):
            value -= lower[later, k] * point[later]
        point[k] = value * lower[k, k]
    point[0] = 1.0
    return least


@inner
def judge(matrix: Floats, room: float, error: float, lower: Floats, point: Floats) -> int:
    """Whether the quadratic is at least `room` everywhere."""
    shift = 8 * error * len(point)
    if minimise(matrix, -shift, lower, point) >= room * (1 + shift) + TINY:
        return CLOSED
    least = minimise(matrix, RIDGE, lower, point)
    for k in range(len(point)):
        least -= 2 * RIDGE * matrix[-1, k] * point[k] ** 2
    return DOUBTFUL if least >= room else OPEN


@inner
def seek_multipliers(
    a: Floats, rows: Ints, room: float, multipliers: Floats, residuals: Floats, scratch: Floats
) -> float:
    """Raise the dual of the rows' L1 fit by affine scaling, until it passes `room` or plainly cannot. Returns it."""
    matrix, lower, point, dual = scratch[0], scratch[1], scratch[2, 0], 0.0
    for place in range(len(rows)):
        multipliers[place] = 0.0
    for _ in range(DUAL_STEPS):
        clear(matrix)
        for place in range(len(rows)):
            add_square(matrix, a[rows[place]], (1.0 - abs(multipliers[place])) ** 2, 0.0)
        minimise(matrix, 1e-14, lower, point)
        primal, stride, gain = 0.0, np.inf, 0.0
        for place in range(len(rows)):
            residual = 0.0
            for k in range(len(point)):
                residual += a[rows[place], k] * point[k]
            residuals[place] = move = residual * (1.0 - abs(multipliers[place])) ** 2
            primal, gain = primal + abs(residual), gain + move * residual
            stride = min(stride, (1.0 - np.sign(move) * multipliers[place]) / abs(move))
        if not (primal >= room and stride < np.inf):
            break
        for place in range(len(rows)):
            multipliers[place] += 0.9 * stride * residuals[place]
        dual += 0.9 * stride * gain
        if dual > room and dual - room > 0.1 * (primal - room):
            break
    return dual


@inner
def blend_squares(a: Floats, rows: Ints, multipliers: Floats, share: float, matrix: Floats, sums: Floats) -> None:
    """The quadratic that lies below the square of the rows' L1 loss. `sums` is scratch."""
    clear(matrix)
    clear(sums)
    for place in range(len(rows)):
        add_square(matrix, a[rows[place]], share, 0.0)
        for k in range(a.shape[1]):
            sums[0, k] += multipliers[place] * a[rows[place], k]
            sums[1, k] += abs(multipliers[place] * a[rows[place], k])
    add_square(matrix, sums[0], 1.0 - share, 0.0)
    for k in range(a.shape[1]):
        matrix[-1, k] += sums[1, k] ** 2
