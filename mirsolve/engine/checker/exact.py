"""Arithmetic without rounding, on arrays of Python's integers."""

import math
from fractions import Fraction

import numpy as np


def integers(values: np.ndarray) -> tuple[np.ndarray, Fraction]:
    """Integers and a unit whose products are these finite floats."""
    mantissas, exponents = np.frexp(values)
    least = int(exponents.min(initial=0))
    whole = (mantissas * 2.0**53).astype(np.int64).astype(object)
    return whole << (exponents - least).astype(object), Fraction(2) ** (least - 53)


def below(value: Fraction) -> float:
    """The greatest float that does not exceed the value."""
    nearest = float(value)
    return nearest if nearest <= value else math.nextafter(nearest, -math.inf)


def eliminate(matrix: np.ndarray, count: int) -> np.ndarray | None:
    """A positive multiple of the Schur complement of a symmetric matrix's first `count` rows and columns.

    None if a pivot shows that the matrix is not positive semidefinite. In Bareiss's scheme each division is exact.
    """
    previous = 1
    for _ in range(count):
        pivot, edge, matrix = matrix[0, 0], matrix[0, 1:], matrix[1:, 1:]
        if pivot > 0:
            matrix, previous = (pivot * matrix - np.outer(edge, edge)) // previous, pivot
        elif pivot < 0 or edge.any():
            return None
    return matrix
