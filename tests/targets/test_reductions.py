import itertools

import numpy as np
import pytest

from mirsolve import InputError, generate, target
from mirsolve.generators.target_dnf import decode_dnf, target_dnf_problem
from mirsolve.generators.target_sat import target_sat_problem
from mirsolve.targets.links import Link
from mirsolve.targets.model import evaluate


def holds(formula, sample):
    return [any(all(row[abs(k) - 1] == (k > 0) for k in term) for term in formula) for row in sample]


@pytest.mark.parametrize(
    ("family", "parameters"),
    [("target", {}), ("target-3sat", {"satisfiable": True}), ("target-dnf", {"variables": 9, "terms": 4})],
)
def test_the_planted_point_gives_every_label_from_its_primary(family, parameters):
    for seed in range(5):
        problem = generate(family, seed=seed, **parameters)
        point, primaries = problem.truth.coefficients, problem.truth.primaries
        assert evaluate(problem, Link(), point).largest_error < 1e-12
        assert np.linalg.norm(problem.features[primaries] - point, axis=1) == pytest.approx(problem.labels)


@pytest.mark.parametrize(
    ("variables", "clauses", "satisfiable"),
    [(0, [], True), (1, [[1]], True), (1, [[1], [-1]], False), (2, [[1], []], False), (3, [[1, -1], [2, 2]], True)],
)
def test_odd_formulas(variables, clauses, satisfiable):
    assert target(target_sat_problem(variables, clauses), gap=0.1).consistent is satisfiable


@pytest.mark.parametrize("formula", [[[1, -2]], [[1, -2], [2, 3]], [[-3], [1, 2]]])
def test_the_decoded_dnf_labels_the_sample(formula):
    sample = list(itertools.product((False, True), repeat=3))
    result = target(target_dnf_problem(sample, holds(formula, sample), len(formula)), threads=1, gap=1)
    assert result.consistent
    assert holds(decode_dnf(result.point), sample) == holds(formula, sample)


def test_a_sample_that_no_term_labels_is_inconsistent():
    sample = list(itertools.product((False, True), repeat=3))
    assert target(target_dnf_problem(sample, holds([[1], [2]], sample), 1), "highs").consistent is False


@pytest.mark.parametrize(
    ("family", "parameters", "message"),
    [
        ("target", {"link": "monotone"}, "Choose from"),
        ("target-dnf", {"literals": 7}, "--literals"),
        ("target-dnf", {"terms": 10**9}, "limit"),
    ],
)
def test_bad_recipes_are_refused(family, parameters, message):
    with pytest.raises(InputError, match=message):
        generate(family, **parameters)


@pytest.mark.parametrize("seed", [0, 5])
def test_a_satisfiable_formula_is_fitted_exactly(seed):
    result = target(generate("target-3sat", variables=30, clauses=90, seed=seed), threads=1)
    assert (result.consistent, result.status, result.gap) == (True, "optimal", 0)
