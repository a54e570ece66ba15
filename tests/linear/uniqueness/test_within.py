"""`within`, against every assignment of small problems."""

import math
from dataclasses import replace

import numpy as np
import pytest
from awkward import random_terms
from click.testing import CliRunner
from oracle import assignments
from scipy.optimize import linprog, lsq_linear
from tiny import tiny_problem

import mirsolve
from mirsolve.cli import main
from mirsolve.linear.uniqueness import certainty


def least_loss(problem, rows, lower, upper, loss="l2", ridge=0.0, unmatched_cost=0.0, **_):
    """Of one assignment, by SciPy."""
    rows, free = np.array(rows), np.append(lower < upper, True)
    weights = np.ones(problem.n_bags) if problem.weights is None else problem.weights
    weights, matched = weights / weights.sum(), rows >= 0
    paid = weights @ np.where(matched, 0.0 if problem.costs is None else problem.costs[rows], unmatched_cost)
    table, weights = np.column_stack([problem.features[rows], np.ones(len(rows))]), weights * matched
    lower, upper = np.append(lower, -np.inf), np.append(upper, np.inf)
    if loss == "l1":
        both, ends = np.eye(len(rows)), [*zip(lower, upper, strict=True), *[(0, None)] * (2 * len(rows))]
        prices = np.concatenate([np.zeros(len(lower)), weights, weights])
        return paid + linprog(prices, A_eq=np.hstack([table, both, -both]), b_eq=problem.labels, bounds=ends).fun
    table = np.vstack([table * weights[:, None] ** 0.5, ridge**0.5 * np.eye(len(lower))[:-1]])
    labels = np.append(problem.labels * weights**0.5, np.zeros(len(lower) - 1)) - table[:, ~free] @ lower[~free]
    return paid + 2 * lsq_linear(table[:, free], labels, (lower[free], upper[free]), "bvls", tol=1e-14).cost


def assert_described(problem, share, **keywords):
    result = mirsolve.solve(problem, within=share, threads=1, **keywords)
    assert (result.status, result.loose_ranges, mirsolve.verify(problem, result)) == ("optimal", [], [])
    level, (lower, upper) = (1 + share) * result.objective, result.minimised.coefficient_bounds(problem)
    every = assignments(problem, keywords.get("injective", False), "unmatched_cost" in keywords)
    good = [rows for rows in every if least_loss(problem, rows, lower, upper, **keywords) <= level]
    names = np.append(problem.instance_names(), None)
    assert [entry["certain"] for entry in result.assignment] == [
        len(set(each)) == 1 for each in names[np.transpose(good)]
    ]

    def is_reached(k, sign, value):
        ends = [lower.copy(), upper.copy()]
        ends[sign < 0][k] = value
        return any(least_loss(problem, rows, *ends, **keywords) <= level for rows in good)

    for k, (low, high) in enumerate(result.ranges.values()):
        best, both = result.coefficients[problem.feature_names[k]], None not in (low, high)
        for sign, end, own_bound in ((-1, low, lower[k]), (1, high, upper[k])):
            if end is None:
                assert math.isinf(own_bound)
                assert is_reached(k, sign, best + sign * 1e4)
                continue
            assert end == own_bound or not is_reached(k, sign, end)
            assert is_reached(k, sign, end - sign * 0.025 * (high - low if both else abs(end - best)))
    return result


KINDS = ["gaussian", "duplicate instances", "equal columns", "rare indicator beside a number", "opposite pairs"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("keywords", [{}, {"loss": "l1"}, {"injective": True}], ids=str)
def test_ranges_and_certain_primaries_match_enumeration(kind, keywords):
    bags = 5 if keywords.get("loss") or kind in ("duplicate instances", "opposite pairs") else 7
    assert_described(tiny_problem(kind, 0, bags, shared="injective" in keywords), 0.5, **keywords)


@pytest.mark.parametrize("term", ["cost", "weight", "known", "unmatched", "ridge", "bounds"])
@pytest.mark.parametrize("loss", ["l2", "l1"])
def test_every_term(term, loss):
    problem = mirsolve.generate("planted", bags=5, size=2, features=1, noise=0.3, seed=4)
    problem, keywords = random_terms(problem, np.random.default_rng(1), loss, [term])
    assert_described(problem, 0.6, loss=loss, **keywords)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("injective", [False, True])
def test_the_shortcuts_in_a_cube_agree_with_enumeration(seed, injective, monkeypatch):
    monkeypatch.setattr(certainty, "FEW_BAGS", 0)
    monkeypatch.setattr(certainty, "TRIAL_QUESTIONS", 1)
    monkeypatch.setattr(certainty, "MANY_BAGS", 0)
    problem = mirsolve.generate("planted", bags=9, size=2, features=1, noise=0.2, pool=12, seed=seed)
    assert_described(problem, 0.8, injective=injective)


@pytest.mark.parametrize("injective", [False, True])
def test_a_rare_feature_without_a_limit_leaves_the_other_bags_a_cube(injective, monkeypatch):
    monkeypatch.setattr(certainty, "FEW_BAGS", 0)
    monkeypatch.setattr(certainty, "RARE", 0.3)
    problem = mirsolve.generate("planted", bags=9, size=2, features=1, noise=0.1, pool=14, seed=2)
    decoy = np.setdiff1d(problem.instance_ids, problem.instance_ids[problem.truth.primaries])[0]
    features = np.column_stack([problem.features, problem.instance_ids == decoy])
    problem = replace(problem, features=features, feature_names=("x", "rare"), truth=None)
    assert assert_described(problem, 1.5, injective=injective).ranges["rare"] == [None, None]


def test_a_dearer_copy_of_the_primary_counts_as_another_primary():
    x = np.arange(6.0)
    problem = mirsolve.Problem.from_bags([[[value], [value]] for value in x], 2 * x + 0.3 * (-1) ** x)
    result = assert_described(replace(problem, costs=np.array([0, 0.01, *[0, 9.0] * 5])), 0.1)
    assert [entry["certain"] for entry in result.assignment] == [False, *[True] * 5]


@pytest.mark.parametrize("loss", ["l2", "l1"])
def test_one_coefficient_and_no_intercept(loss):
    problem = mirsolve.Problem.from_bags([[[1.0]], [[1.0]]], [1.0, 3.0])
    result = mirsolve.solve(problem, intercept=False, loss=loss, within=1.0)
    half = {"l2": 1.0, "l1": 2.0}[loss]
    assert result.ranges["x1"] == pytest.approx([2 - 1.025 * half, 2 + 1.025 * half], abs=0.025 * half)


def test_ids_need_not_be_identities():
    problem = mirsolve.generate("planted", bags=5, size=2, features=1, seed=1)
    assert_described(replace(problem, instance_ids=np.array(["a", "b"] * 5, object)), 0.5)


def test_an_exact_fit_has_ranges_of_next_to_no_width():
    result = mirsolve.solve(mirsolve.generate("planted", bags=30, features=2, noise=0.0, seed=1), within=0.1)
    for name, (low, high) in result.ranges.items():
        assert low < result.coefficients[name] < high < low + 1e-3
    assert all(entry["certain"] for entry in result.assignment)


def test_without_a_proof_there_are_no_ranges():
    problem = mirsolve.generate("planted", bags=200, size=5, features=25, noise=0.5, seed=1)
    result = mirsolve.solve(problem, within=0.1, time_limit=0.05)
    assert result.ranges is None
    assert "no ranges" in result.message


def test_the_command_shows_and_saves_the_ranges(tmp_path):
    mirsolve.write(tiny_problem("equal columns", 0), file := tmp_path / "bags.csv")
    outcome = CliRunner().invoke(main, ["solve", str(file), "--within", "0.1", "-o", str(tmp_path / "result.json")])
    assert "no limit" in outcome.stdout
    saved = mirsolve.Result.load(tmp_path / "result.json")
    assert list(saved.ranges.values()) == [[None, None]] * 2
    assert "certain" in saved.to_frame()
    assert "range from" in saved._repr_html_()


@pytest.mark.parametrize("keywords", [{"within": -0.1}, {"within": math.nan}, {"within": 0.1, "method": "pir"}])
def test_bad_requests_are_refused(keywords):
    with pytest.raises(mirsolve.InputError, match="--within"):
        mirsolve.solve(tiny_problem("gaussian", 0), **keywords)
