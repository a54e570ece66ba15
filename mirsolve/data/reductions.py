"""Satisfiability as MIR: the least loss is zero exactly when the formula is satisfiable."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mirsolve.base.arrays import offsets_from_sizes, rows_of_bags
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem, Truth, as_texts, numbered_features
from mirsolve.data.tables.size import check_size

# The features are dense, so memory grows with the square of this.
MOST_VARIABLES = 5_000
# From the number of variables and the clauses to bags.
Reduction = Callable[[int, Sequence[Sequence[int]]], Problem]


def sat_problem(variable_count: int, clauses: Sequence[Sequence[int]]) -> Problem:
    """Reduce a CNF formula, given as clauses of signed variable numbers from 1.

    A literal is a signed unit vector. At zero loss, the bag {0} with label 0 makes the intercept 0, a variable's bag
    of both its literals with label 1 makes its coefficient +1 (true) or -1, and a clause's bag with label 1 needs a
    true literal. Every row has its own instance id, so injectivity changes nothing.
    """
    check_variables(variable_count)
    width = max(variable_count, 1)
    bags: dict[str, Sequence[int]] = {"zero": (0,)}
    bags |= {f"x{variable}": (variable, -variable) for variable in range(1, variable_count + 1)}
    for number, clause in enumerate(clauses, 1):
        for literal in clause:
            if not 1 <= abs(literal) <= variable_count:
                raise InputError(
                    f"Clause {number} holds {literal}, but the variables run from 1 to {variable_count}. "
                    "Correct the clause or the count of variables."
                )
        # An empty clause is false, and so is asking the zero vector for a label of 1.
        bags[f"clause{number}"] = tuple(dict.fromkeys(clause)) or (0,)

    literals = np.array([literal for bag in bags.values() for literal in bag], dtype=np.int64)
    check_size(len(literals), width, "The formula", "Use a smaller one.")
    features = np.zeros((len(literals), width))
    features[np.arange(len(literals)), np.abs(literals) - 1] = np.sign(literals)
    return Problem(
        features,
        offsets_from_sizes([len(bag) for bag in bags.values()]),
        np.append(0.0, np.ones(len(bags) - 1)),
        numbered_features(width),
        as_texts(bags),
        as_texts(f"{name}:{literal}" for name, bag in bags.items() for literal in bag),
    )


def check_variables(count: int) -> None:
    if not 0 <= count <= MOST_VARIABLES:
        raise InputError(f"The formula has {count:,} variables. Give one with at most {MOST_VARIABLES:,}.")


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
