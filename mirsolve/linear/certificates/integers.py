"""Exact linear algebra on arrays of Python's integers."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from mirsolve.base.arrays import Floats


def as_integers(values: Floats) -> tuple[np.ndarray, int]:
    """The values times a power of two that makes them whole, and that power of two."""
    fractions, exponents = np.frexp(values)
    shift = -int(exponents.min(initial=0))
    return np.ldexp(fractions, 53).astype(np.int64).astype(object) << (exponents + shift), 1 << (shift + 53)


def common_denominator(values: Sequence[Fraction]) -> tuple[np.ndarray, int]:
    """Numerators and their denominator, for fractions of powers of two."""
    denominator = max(value.denominator for value in values)
    return np.array([value.numerator * (denominator // value.denominator) for value in values], object), denominator


def orthogonalise(gram: np.ndarray, pivots: int) -> np.ndarray:
    """Take the first `pivots` columns out of all later ones, by Bareiss's elimination on [gram, identity].

    Row k then holds a multiple of the squared length of what is left of column k, on the diagonal, and in its right
    half the same multiple of the combination of columns that is left.
    """
    work, previous = np.hstack([gram, np.eye(len(gram), dtype=np.int64).astype(object)]), 1
    for k in range(pivots):
        if (pivot := work[k, k]) != 0:
            work[k + 1 :, k:] = (pivot * work[k + 1 :, k:] - np.outer(work[k + 1 :, k], work[k, k:])) // previous
            previous = pivot
    return work


def least_value(gram: np.ndarray) -> Fraction | None:
    """The least of x' gram x over all x whose first entry is 1, or None if there is no least."""
    rest, previous = gram[::-1, ::-1], 1
    while len(rest) > 1:
        pivot, column, rest = rest[0, 0], rest[1:, 0], rest[1:, 1:]
        if pivot < 0 or (pivot == 0 and column.any()):
            return None
        if pivot:
            rest, previous = (pivot * rest - np.outer(column, column)) // previous, pivot
    return Fraction(rest[0, 0], previous)
