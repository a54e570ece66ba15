"""Satisfiability as linear MIR: the least loss is zero exactly when the formula is satisfiable."""

from collections.abc import Sequence

import numpy as np

from mirsolve.arrays import offsets_from_sizes
from mirsolve.errors import InputError
from mirsolve.generators.assembly import check_size
from mirsolve.problem import Problem, as_texts, numbered_features

# The features are dense, so memory grows with the square of this.
MOST_VARIABLES = 5_000


def sat_problem(variable_count: int, clauses: Sequence[Sequence[int]]) -> Problem:
    """Reduce a CNF formula, given as clauses of signed variable numbers from 1.

    A literal is a signed unit vector. At zero loss, the bag {0} with label 0 makes the intercept 0, a variable's bag
    of both its literals with label 1 makes its coefficient +1 (true) or -1, and a clause's bag with label 1 needs a
    true literal. Every row has its own instance id, so injectivity changes nothing.
    """
    if not 0 <= variable_count <= MOST_VARIABLES:
        raise InputError(f"The formula has {variable_count:,} variables. Give one with at most {MOST_VARIABLES:,}.")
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
    check_size(len(literals), width)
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
