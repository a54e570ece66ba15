"""Satisfiability as linear MIR: the least loss is zero exactly when the formula is satisfiable."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mirsolve.arrays import cheapest_rows, offsets_from_sizes
from mirsolve.errors import InputError
from mirsolve.generators.assembly import check_size
from mirsolve.problem import Problem, Truth, as_texts, numbered_features

# The features are dense, so memory grows with the square of this.
MOST_VARIABLES = 5_000
# Near this many clauses a variable, half of all large random formulas are satisfiable, and they are hardest.
THRESHOLD = 4.26


def sat(
    *,
    cnf: tuple[int, Sequence[Sequence[int]]] | None,
    variables: int | None,
    clauses: int | None,
    satisfiable: bool,
    seed: int,
) -> Problem:
    """Reduce `cnf`, a count of variables and the clauses, or else a random formula with three variables a clause."""
    if cnf is not None:
        if variables or clauses or satisfiable:
            raise InputError("--variables, --clauses and --satisfiable describe a random formula. Omit them, or --cnf.")
        return sat_problem(*cnf)
    variables = variables or 20
    _check_variables(variables)
    clauses = clauses or round(THRESHOLD * variables)
    check_size(1 + 2 * variables + 3 * clauses, variables)
    rng = np.random.default_rng(seed)
    values = rng.choice((-1, 1), variables)
    formula = np.empty((0, 3), dtype=np.int64)
    while len(formula) < clauses:
        chosen, signs = rng.integers(variables, size=(clauses, 3)), rng.choice((-1, 1), (clauses, 3))
        usable = (chosen != np.roll(chosen, 1, axis=1)).all(axis=1)
        if satisfiable:
            usable &= (signs == values[chosen]).any(axis=1)
        formula = np.concatenate([formula, (signs * (chosen + 1))[usable]])
    problem = sat_problem(variables, formula[:clauses].tolist())
    if not satisfiable:
        return problem
    # A true literal is worth 1 and a false one -1, so the jitter only chooses among the true.
    primaries = cheapest_rows(rng.random(problem.n_rows) - problem.features @ values, problem.offsets)
    return replace(problem, truth=Truth(primaries, values.astype(np.float64)))


def sat_problem(variable_count: int, clauses: Sequence[Sequence[int]]) -> Problem:
    """Reduce a CNF formula, given as clauses of signed variable numbers from 1.

    A literal is a signed unit vector. At zero loss, the bag {0} with label 0 makes the intercept 0, a variable's bag
    of both its literals with label 1 makes its coefficient +1 (true) or -1, and a clause's bag with label 1 needs a
    true literal. Every row has its own instance id, so injectivity changes nothing.
    """
    _check_variables(variable_count)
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


def _check_variables(count: int) -> None:
    if not 0 <= count <= MOST_VARIABLES:
        raise InputError(f"The formula has {count:,} variables. Give one with at most {MOST_VARIABLES:,}.")
