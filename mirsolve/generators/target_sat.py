"""Theorem 1 of Dooly et al. (2006): bags that a target point fits exactly when a formula is satisfiable."""

from collections.abc import Mapping, Sequence
from typing import Any

from mirsolve.data.problem import Problem
from mirsolve.data.reductions import from_linear_reduction, sat_problem
from mirsolve.generators.sat import sat


def target_sat(**parameters: Any) -> Problem:
    """The formula of the family 3sat with the same parameters, reduced to the target-point model."""
    return from_linear_reduction(sat(**parameters))


def target_sat_problem(variable_count: int, clauses: Sequence[Sequence[int]]) -> Problem:
    """Reduce a CNF formula, given as clauses of signed variable numbers from 1."""
    return from_linear_reduction(sat_problem(variable_count, clauses))


def decode_assignment(point: Mapping[str, float]) -> dict[int, bool]:
    """Each variable's value, by its number from 1. A consistent point gives values that satisfy the formula."""
    return {number: point[f"x{number}"] > 0 for number in range(1, len(point) + 1)}
