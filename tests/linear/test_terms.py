"""Costs, weights, known links, no match, ridge and bounds, against enumeration."""

import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from awkward import awkward_problem, random_terms
from click.testing import CliRunner
from oracle import enumerate_optimum
from runs import new_run

import mirsolve
from mirsolve import InputError, Problem
from mirsolve.cli import main
from mirsolve.data.objective import LinearModel, Objective
from mirsolve.linear.exact.coefficients.search import CoefficientSearch
from mirsolve.linear.exact.primaries.search import PrimarySearch

TERMS = ("cost", "weight", "known", "unmatched", "ridge", "bounds")
KINDS = (["gaussian", "counts"], ["timestamps"], ["gaussian", "rare indicator"], ["years and their squares"])
LINE = Problem.from_bags([[[0.0]], [[1.0]], [[2.0], [5.0]]], [1, 3, 5], instance_ids=[["a"], ["a"], ["b", "c"]])


@pytest.mark.parametrize("injective", [False, True])
@pytest.mark.parametrize("loss", ["l2", "l1"])
@pytest.mark.parametrize("chosen", [*([term] for term in TERMS), TERMS, TERMS[::2], TERMS[1::2]], ids="+".join)
def test_every_search_equals_enumeration(chosen, loss, injective):
    seed = [len("".join(chosen)), loss == "l1", injective]
    random = np.random.default_rng(seed)
    problem = awkward_problem(seed, KINDS[random.integers(4)], bags=6, size=2, shared=injective).problem
    problem, keywords = random_terms(problem, random, loss, chosen)
    keywords |= {"loss": loss, "injective": injective}
    optimum = enumerate_optimum(problem, **keywords)
    for method in ("auto", "search"):
        result = mirsolve.solve(problem, method=method, **keywords)
        assert result.status == "optimal" or method == "search"
        assert result.objective == pytest.approx(optimum, rel=1e-4 if method == "auto" else 0.5)
        assert mirsolve.verify(problem, result) == []
    for search_type in (CoefficientSearch, PrimarySearch):
        run = new_run(problem, **keywords)
        search = search_type(run)
        for _ in range(300):
            search.advance(0)
        assert search.bound * run.loss_unit <= optimum * (1 + 1e-9)
        assert not search.finished or search.bound * run.loss_unit >= optimum * (1 - 1e-4)


def test_singleton_bags_with_an_unmatched_cost_are_truncated_least_squares():
    random = np.random.default_rng(0)
    features = random.normal(size=(200, 1, 2))
    labels = features[:, 0] @ [2.0, -1.0] + 0.05 * random.normal(size=200)
    labels[:70] += random.uniform(3, 9, 70)
    result = mirsolve.solve(Problem.from_bags(features, labels), unmatched_cost=0.09)
    assert result.status == "optimal"
    assert [entry["instance"] is None for entry in result.assignment] == [True] * 70 + [False] * 130
    assert list(result.coefficients.values()) == pytest.approx([2, -1], abs=0.02)
    assert result.assignment[0]["prediction"] is result.assignment[0]["residual"] is None


def test_an_unmatched_cost_frees_bags_that_share_their_only_instance():
    problem = replace(LINE, features=np.array([[0.0], [0.0], [2.0], [5.0]]))
    crowded = mirsolve.solve(problem, injective=True)
    assert (crowded.status, crowded.crowded_bags) == ("infeasible", ["1", "2"])
    assert "--unmatched-cost" in crowded.message
    assert mirsolve.solve(problem, injective=True, unmatched_cost=3.0).objective == pytest.approx(1.0)


@pytest.mark.parametrize(
    ("known", "injective", "named"), [([1, 1, -1, -1], True, ["1", "2"]), ([-1, -1, 0, 0], False, ["3"])]
)
def test_known_links_that_cannot_hold_are_infeasible(known, injective, named):
    problem = replace(LINE, features=np.array([[0.0], [0.0], [2.0], [5.0]]), known=known)
    result = mirsolve.solve(problem, injective=injective, unmatched_cost=1.0 if injective else None)
    assert (result.status, result.crowded_bags, mirsolve.verify(problem, result)) == ("infeasible", named, [])
    assert mirsolve.verify(replace(problem, known=[-1] * 4), replace(result, injective=False)) != []


def test_a_bag_of_weight_zero_takes_its_nearest_row():
    problem = replace(LINE, features=np.array([[0.0], [1.0], [5.0], [2.0]]), weights=[1, 1, 0], instance_ids=None)
    assert mirsolve.solve(problem).assignment[2]["instance"] == 2


def test_a_bag_that_does_not_count_costs_the_others_no_digits():
    problem = Problem.from_bags([[[1.7e9]], [[0.0]]], [1.7e9 * 1.1, 1e9], weight=[1, 0])
    answer = Objective("l1").evaluate(problem, LinearModel(np.array([1.1]), 0.0), np.arange(2))
    assert answer.objective == float(abs(Fraction(1.7e9 * 1.1) - Fraction(1.7e9) * Fraction(1.1))) > 0


def test_a_constant_column_has_no_coefficient_under_a_ridge():
    problem = Problem.from_bags([[[1.0, 3.7]], [[2.0, 3.7]], [[4.0, 3.7]]], [1, 2, 5])
    result = mirsolve.solve(problem, ridge=0.1, bounds={"x1": (None, 1)})
    assert result.coefficients == {"x1": 1.0, "x2": 0.0}


def test_the_base_level_has_no_coefficient():
    problem = awkward_problem(0, ["levels", "gaussian"], bags=60).problem
    problem = replace(problem, feature_names=("g=a", "g=b", "g=c", "x"), levels={"g": ("a", "b", "c")})
    last, first = mirsolve.solve(problem), mirsolve.solve(problem, base={"g": "a"})
    assert last.coefficients["g=c"] == first.coefficients["g=a"] == 0
    assert first.coefficients["g=c"] == pytest.approx(-last.coefficients["g=a"])


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"bounds": {"x1": (2, 1)}}, "lower end first"),
        ({"bounds": {"area": (0, None)}}, "Unknown feature"),
        ({"bounds": {"x1": 3}}, "low, high"),
        ({"bounds": {"x1": (float("nan"), 1)}}, "in size"),
        ({"bounds": {"x1": (2, None)}, "coef_bound": 1}, "no value"),
        ({"ridge": -1}, "ridge"),
        ({"ridge": 1, "loss": "l1"}, "squared loss"),
        ({"unmatched_cost": -1}, "unmatched"),
        ({"base": {"x1": "a"}}, "categorical"),
        ({"unmatched_cost": 1, "method": "pir"}, "cannot honour --unmatched-cost. Use one that can: auto"),
        ({"start": [1.0, 2.0, 3.0]}, "start takes"),
    ],
)
def test_bad_terms_are_refused(keywords, cause):
    with pytest.raises(InputError, match=cause):
        mirsolve.solve(LINE, **keywords)


def test_the_commands_know_the_terms(tmp_path):
    rows = [
        "bag,label,x,c,w,k",
        "a,1,0,0,1,",
        "a,1,4,0,1,",
        "b,3,1,0.5,2,true",
        "b,3,9,0,2,",
        "c,5,2,0,1,",
        "d,70,3,0,1,",
    ]
    data, saved = tmp_path / "data.csv", tmp_path / "result.json"
    data.write_text("\n".join(rows))
    terms = [
        "--cost",
        "c",
        "--weight",
        "w",
        "--known",
        "k",
        "--unmatched-cost",
        "4",
        "--ridge",
        "0.001",
        "--bound",
        "x=0:1.5",
    ]
    solved = CliRunner().invoke(main, ["solve", str(data), *terms, "-o", str(saved)])
    assert "1 of 4 bags" in solved.output
    result = json.loads(saved.read_text())
    assert (result["format_version"], result["status"], result["coefficients"]) == (2, "optimal", {"x": 1.5})
    assert result["objective"] == pytest.approx((0.5 + 2 * 0.5 + 4) / 5 + 0.001 * 1.5**2)
    assert CliRunner().invoke(main, ["verify", str(data), str(saved)]).exit_code == 0
    for change in ({"unmatched_cost": None}, {"ridge": 0.0}, {"bounds": {"x": [0, 1]}}, {"columns": ["cost"]}):
        saved.write_text(json.dumps(result | change))
        assert CliRunner().invoke(main, ["verify", str(data), str(saved)]).exit_code == 1
    assert CliRunner().invoke(main, ["solve", str(data), "--bound", "x=1"]).exit_code == 2


def test_a_start_may_be_an_array():
    problem = mirsolve.generate("planted", bags=300, size=5, features=30, noise=0.01, seed=0)
    start = np.append(problem.truth.coefficients, problem.truth.intercept)
    assert mirsolve.solve(problem, start=start, time_limit=0).objective < 0.01**2
