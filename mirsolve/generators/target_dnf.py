"""Theorem 2 of Dooly et al. (2006): bags whose consistent points are the DNF formulas that label a sample.

Each pair of a term and a variable has a plane of its own. There the target stands on a corner of a triangle, which
says whether the term holds the variable, its negation or neither. Features are named as in ``term2.x5.a``.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mirsolve.base.arrays import Floats, cheapest_rows, offsets_from_sizes
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem, Truth, as_texts
from mirsolve.generators.assembly import check_size
from mirsolve.targets.model import squared_distances

# By a literal's sign: absent (0), positive (1) and negated (-1).
CORNERS = np.array([[0.0, 1.0], [-np.sqrt(0.75), -0.5], [np.sqrt(0.75), -0.5]])


def target_dnf(*, variables: int, terms: int, literals: int, examples: int, seed: int) -> Problem:
    """Random examples, labelled by a random formula. The truth's `coefficients` hold that formula's point."""
    if literals > variables:
        raise InputError(f"literals (--literals) is {literals}, above variables (--variables), {variables}. Lower it.")
    _check_size(examples, variables, terms)
    rng = np.random.default_rng(seed)
    signs = rng.choice((-1, 1), (terms, variables)) * (np.arange(variables) < literals)
    signs = rng.permuted(signs, axis=1)
    sample = rng.random((examples, variables)) < 0.5
    satisfied = ((2 * sample - 1) @ signs.T == literals).any(axis=1)
    problem, point = target_dnf_problem(sample, satisfied, terms), CORNERS[signs].ravel()
    primaries = cheapest_rows(squared_distances(problem.features, point), problem.offsets)
    return replace(problem, truth=Truth(primaries, point))


def target_dnf_problem(sample: ArrayLike, satisfied: ArrayLike, terms: int) -> Problem:
    """Reduce (examples, variables) truth values, and whether each example satisfies a formula of `terms` terms."""
    sample, satisfied = np.asarray(sample, dtype=bool), np.asarray(satisfied, dtype=bool)
    if sample.ndim != 2 or sample.shape[1] < 3 or satisfied.shape != sample.shape[:1] or terms < 1:
        raise InputError("Give an (examples, variables) sample with 3 variables or more, a label each, and a term.")
    examples, variables = sample.shape
    _check_size(examples, variables, terms)
    planes = terms * variables
    # A value lies at a squared distance of 1 - 1/2n from the two corners that it satisfies, and far from the third.
    values = -(0.5 + np.sqrt(0.25 - 0.5 / variables)) * CORNERS[np.where(sample, -1, 1)]
    tests = np.zeros((examples, terms + 1, terms, variables, 2))
    tests[:, np.arange(terms), np.arange(terms)] = values[:, None]
    corners = np.zeros((planes, 3, planes, 2))
    corners[np.arange(planes), :, np.arange(planes)] = CORNERS

    plane_names = [f"term{term + 1}.x{variable + 1}" for term in range(terms) for variable in range(variables)]
    sizes = [1] + [3] * planes + [terms + 1] * examples
    return Problem(
        np.concatenate([part.reshape(-1, 2 * planes) for part in (np.zeros(2 * planes), corners, tests)]),
        offsets_from_sizes(sizes),
        np.sqrt(planes - np.concatenate([[0.0], np.ones(planes), satisfied / 2])),
        tuple(f"{name}.{axis}" for name in plane_names for axis in "ab"),
        as_texts(["zero", *plane_names, *(f"example{number + 1}" for number in range(examples))]),
        as_texts(range(1, sum(sizes) + 1)),
    )


def decode_dnf(point: Mapping[str, float]) -> list[list[int]]:
    """The terms, as lists of signed variable numbers from 1. A consistent point's formula labels the sample."""
    terms = sum(name.endswith(".x1.a") for name in point)
    variables = range(1, len(point) // (2 * terms) + 1)

    def literal(term: int, variable: int) -> int:
        place: Floats = np.array([point[f"term{term}.x{variable}.{axis}"] for axis in "ab"])
        return (0, variable, -variable)[(CORNERS @ place).argmax()]

    return [[found for k in variables if (found := literal(term, k))] for term in range(1, terms + 1)]


def _check_size(examples: int, variables: int, terms: int) -> None:
    check_size(1 + 3 * terms * variables + (terms + 1) * examples, 2 * terms * variables)
