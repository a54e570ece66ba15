"""Theorem 1 of Dooly et al. (2006): bags that a target point fits exactly when a formula is satisfiable."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mirsolve.arrays import rows_of_bags
from mirsolve.generators.sat import sat, sat_problem
from mirsolve.problem import Problem, Truth


def target_sat(**parameters: Any) -> Problem:
    """The formula of the family 3sat with the same parameters, reduced to the target-point model."""
    return from_linear_reduction(sat(**parameters))


def target_sat_problem(variable_count: int, clauses: Sequence[Sequence[int]]) -> Problem:
    """Reduce a CNF formula, given as clauses of signed variable numbers from 1."""
    return from_linear_reduction(sat_problem(variable_count, clauses))


def is_linear_reduction(problem: Problem) -> bool:
    return problem.bag_ids[0] == "zero" and problem.labels[0] == 0 and (problem.labels[1:] == 1).all().item()


def from_linear_reduction(linear: Problem) -> Problem:
    """Both reductions have the bag {0}, and a bag of signed unit vectors a clause. Only the labels differ.

    With n variables, {0} is at distance sqrt(n) from the target. A literal is then at sqrt(n - 1) exactly when the
    target has its sign, as 1 or -1, in its coordinate. The linear reduction's bags for the variables are not needed.
    """
    bags = np.flatnonzero([not name.startswith("x") for name in linear.bag_ids])
    rows, offsets = rows_of_bags(bags, linear.offsets)
    labels = np.sqrt(linear.n_features - linear.labels[bags])
    ids = None if linear.instance_ids is None else linear.instance_ids[rows]
    problem = Problem(linear.features[rows], offsets, labels, linear.feature_names, linear.bag_ids[bags], ids)
    if linear.truth is None:
        return problem
    return replace(problem, truth=Truth(np.searchsorted(rows, linear.truth.primaries[bags]), linear.truth.coefficients))


def decode_assignment(point: Mapping[str, float]) -> dict[int, bool]:
    """Each variable's value, by its number from 1. A consistent point gives values that satisfy the formula."""
    return {number: point[f"x{number}"] > 0 for number in range(1, len(point) + 1)}
