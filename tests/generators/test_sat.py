import itertools

import numpy as np
import pytest

from mirsolve import InputError, generate
from mirsolve.data.reductions import sat_problem


def least_loss(problem):
    """By a least-squares fit to every assignment."""
    design = np.column_stack([problem.features, np.ones(problem.n_rows)])
    choices = design[list(itertools.product(*itertools.starmap(range, itertools.pairwise(problem.offsets))))]
    fitted = choices @ np.linalg.pinv(choices) @ problem.labels
    return ((fitted - problem.labels) ** 2).mean(axis=1).min()


def test_the_loss_is_zero_exactly_when_the_formula_is_satisfiable():
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(60):
        clauses = [rng.choice([-3, -2, -1, 1, 2, 3], rng.integers(1, 4)).tolist() for _ in range(5)]
        assignments = itertools.product((1, -1), (2, -2), (3, -3))
        satisfiable = any(all(set(clause) & set(true) for clause in clauses) for true in assignments)
        assert (least_loss(sat_problem(3, clauses)) < 1e-12) == satisfiable
        outcomes.add(satisfiable)
    assert outcomes == {True, False}


def test_an_empty_clause_is_false_and_an_empty_formula_true():
    assert least_loss(sat_problem(1, [[1], []])) > 0.01
    assert least_loss(sat_problem(0, [[]])) > 0.01
    assert least_loss(sat_problem(0, [])) == 0


def test_repeated_literals_count_once_and_no_rows_share_an_id():
    problem = sat_problem(2, [[1, 1, -2], [1, -1], [1, 1, -2]])
    assert problem.sizes.tolist() == [1, 2, 2, 2, 2, 2]
    assert len(set(problem.instance_ids)) == problem.n_rows


@pytest.mark.parametrize(
    ("variables", "clauses", "message"),
    [(2, [[1], [3]], "Clause 2 holds 3"), (2, [[0]], "Clause 1 holds 0"), (10**9, [[1]], "at most 5,000")],
)
def test_bad_formulas_are_refused(variables, clauses, message):
    with pytest.raises(InputError, match=message):
        sat_problem(variables, clauses)


def test_random_clauses_have_three_distinct_variables():
    problem = generate("3sat", variables=50)
    clauses = problem.features[problem.offsets[51] :].reshape(213, 3, 50)
    assert (np.count_nonzero(clauses.sum(axis=1), axis=1) == 3).all()
    assert problem.truth is None
