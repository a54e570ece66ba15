"""A given or a random 3-SAT formula, reduced to linear MIR."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mirsolve.base.arrays import cheapest_rows
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem, Truth
from mirsolve.data.reductions import check_variables, sat_problem
from mirsolve.generators.assembly import check_size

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
    check_variables(variables)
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
