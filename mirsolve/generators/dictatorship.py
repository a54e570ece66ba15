"""The dictatorship test of Chauhan et al. (2024), section 4.1, and the rescaling of their appendix A.5."""

import numpy as np
from numpy.typing import NDArray

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.generators.assembly import MOST_ROWS, Layout, check_size


def dictatorship(*, dimension: int, bags: int | None, rescale: float, seed: int) -> Problem:
    """Bags {x, -x} of sign vectors, labelled +1 or -1. Each coordinate alone fits exactly; the truth names one."""
    rng = np.random.default_rng(seed)
    _, signs, labels = dictatorship_bags(1, dimension, bags, rng)
    coefficients = np.zeros(dimension)
    coefficients[rng.integers(dimension)] = 1
    return mirrored_problem(signs, signs, labels, coefficients, rescale, rng)


def dictatorship_bags(
    copies: int, dimension: int, bags: int | None, rng: np.random.Generator
) -> tuple[Ints, NDArray[np.int8], Floats]:
    """Each bag's copy of the test, sign vector and label, in random order: a sample of `bags`, or else all of them."""
    if bags is not None:
        check_size(2 * bags, copies * dimension)
        owners = rng.integers(copies, size=bags)
        bits = rng.integers(2, size=(bags, dimension + 1), dtype=np.int8)
    elif copies << (dimension + 2) > MOST_ROWS:
        raise InputError(f"A whole test has 2^{dimension + 1} bags, too many to list. Sample them with --bags.")
    else:
        check_size(copies << (dimension + 2), copies * dimension)
        numbers = rng.permutation(copies << (dimension + 1))
        owners = numbers >> (dimension + 1)
        bits = np.column_stack([((numbers >> place) & 1).astype(np.int8) for place in range(dimension + 1)])
    signs = 2 * bits - 1
    return owners, signs[:, 1:], signs[:, 0].astype(np.float64)


def mirrored_problem(
    vectors: np.ndarray,
    keys: np.ndarray,
    labels: Floats,
    coefficients: Floats,
    rescale: float,
    rng: np.random.Generator,
) -> Problem:
    """Bags {x, -x}, one for each row x of `vectors`, which `coefficients` send to +1 or -1.

    Equal vectors are one instance; `keys` holds integer rows that are equal, or opposite, where the vectors are.
    Rescaling shrinks each bag and its label by its own factor, which keeps exact fits and makes every row distinct.
    """
    offsets = 2 * np.arange(len(labels) + 1)
    primaries = offsets[:-1] + (vectors @ coefficients * labels < 0)
    if rescale:
        factors = 1 - rng.uniform(0, rescale / 2, len(labels))
        members = np.arange(offsets[-1])
        features, labels = _with_opposites(vectors * factors[:, None]), labels * factors
    else:
        row_keys = _with_opposites(keys)
        whole_rows = row_keys.view(f"V{row_keys.shape[1] * row_keys.itemsize}").ravel()
        _, first_rows, members = np.unique(whole_rows, return_index=True, return_inverse=True)
        # Copying from an instance's first row removes rounding differences between its rows.
        features = _with_opposites(vectors)[first_rows[members]]
    return Layout(members, offsets, primaries).problem(features, labels, coefficients)


def _with_opposites(rows: np.ndarray) -> np.ndarray:
    doubled = np.repeat(rows, 2, axis=0)
    doubled[1::2] *= -1
    return doubled
