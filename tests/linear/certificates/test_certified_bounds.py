"""What `solve` certifies is true, and the checker accepts it."""

import os
import signal
from dataclasses import replace

import numpy as np
import pytest
from awkward import FEATURE_KINDS, LABEL_KINDS, awkward_problem, random_terms
from oracle import enumerate_optimum
from tiny import KINDS, tiny_problem

import mirsolve
from mirsolve import Problem
from mirsolve.base.clock import Clock
from mirsolve.data.objective import LinearModel, Objective
from mirsolve.engine.checker.archive import read
from mirsolve.linear.certificates import certify, proof
from mirsolve.linear.certificates.prover import Prover, prove_groups
from mirsolve.linear.certificates.rows import Rows


def solved(problem, path, **options):
    result = mirsolve.solve(problem, certificate=path, threads=1, **options)
    assert mirsolve.verify(problem, result, certificate=path) == []
    return result


def planted(bags=60, features=2, seed=0, size=3):
    return mirsolve.generate("planted", bags=bags, size=size, features=features, seed=seed)


@pytest.mark.parametrize("search", ["boxes", "primaries"])
@pytest.mark.parametrize("seed", range(2 * len(KINDS)))
def test_a_false_claim_from_a_poor_solution_is_cut_down_to_the_optimum(seed, search, only, path):
    options = {"loss": ("l2", "l1")[seed // len(KINDS)], "injective": seed % 3 == 0, "intercept": seed % 5 > 0}
    problem = tiny_problem(KINDS[seed % len(KINDS)], seed, bags=5, shared=options["injective"])
    optimum, poor = enumerate_optimum(problem, **options), mirsolve.solve(problem, method="aggmir", **options)
    only(search)
    result = certify.certified(problem, replace(poor, lower_bound=poor.objective, gap=0.0), path, Clock(60))
    assert mirsolve.verify(problem, result, certificate=path) == []
    assert optimum * (1 - 2e-4) - 1e-12 <= result.lower_bound <= optimum * (1 + 1e-14)


@pytest.mark.parametrize("search", ["boxes", "primaries"])
@pytest.mark.parametrize("loss", ["l2", "l1"])
@pytest.mark.parametrize("term", ["cost", "weight", "known", "unmatched", "ridge", "bounds", None])
def test_each_term_is_certified(term, loss, search, only, path):
    random, injective = np.random.default_rng([len(term or ""), loss == "l1"]), term in ("weight", "unmatched", None)
    problem = awkward_problem(3, ["gaussian"], bags=5, size=2, shared=injective).problem
    problem, terms = random_terms(problem, random, loss, term and [term])
    only(search)
    result = solved(problem, path, loss=loss, injective=injective, **terms)
    assert result.lower_bound <= enumerate_optimum(problem, loss, injective, **terms) * (1 + 1e-14)
    assert result.status == "optimal" or (search == "primaries" and "bounds" in terms)


@pytest.mark.parametrize("seed", range(16))
def test_mixed_terms_on_larger_problems_are_certified(seed, path):
    random, loss = np.random.default_rng(seed), ("l2", "l1")[seed % 2]
    kinds = ["gaussian", ("gaussian", "counts", "rare indicator")[seed % 3]]
    problem, terms = random_terms(awkward_problem(seed, kinds, bags=40, shared=seed < 5).problem, random, loss)
    assert solved(problem, path, loss=loss, injective=seed < 5, **terms).status == "optimal"


@pytest.mark.parametrize("seed", range(len(FEATURE_KINDS)))
def test_awkward_columns_are_certified_unless_exact_arithmetic_does_better(seed, path):
    problem = awkward_problem(seed, [FEATURE_KINDS[seed]], LABEL_KINDS[seed % 7], bags=7, size=2).problem
    result, optimum = solved(problem, path), enumerate_optimum(problem)
    assert optimum * (1 - 2e-4) <= result.lower_bound <= optimum or result.gap == 0
    assert result.status == "optimal" or "in exact arithmetic" in result.message


def test_an_l1_leaf_far_from_the_solution_keeps_its_whole_bound(only, path):
    problem = awkward_problem(1185, ["tiny values", "gaussian"], "outlier", bags=12, shared=True).problem
    only("primaries")
    assert solved(problem, path, loss="l1", injective=True).status == "optimal"


def test_a_column_that_is_redundant_up_to_rounding_is_named_as_the_cause(path):
    problem = awkward_problem(1, ["computed total"], bags=8, size=2).problem
    assert mirsolve.solve(problem).status == "optimal"
    result = solved(problem, path)
    assert (result.status, result.stop_reason) == ("feasible", "precision limit")
    assert "--ignore" in result.message
    assert result.lower_bound == pytest.approx(enumerate_optimum(problem), rel=2e-4)


@pytest.mark.parametrize("loss", ["l2", "l1"])
def test_flat_directions_and_base_levels_are_certified_by_boxes(loss, only, path):
    problem = awkward_problem(2, ["levels", "gaussian"], bags=60).problem
    names = ("kind=a", "kind=b", "kind=c", "x")
    problem = replace(problem, feature_names=names, levels={"kind": ("a", "b", "c")})
    only("boxes")
    for base in ({}, {"kind": "b"}):
        assert solved(problem, path, loss=loss, base=base).status == "optimal"
        assert len(read(path).parts) > 1
        assert len(read(path).parts[-1].columns) == 4


@pytest.mark.parametrize("loss", ["l2", "l1"])
def test_twelve_features_are_certified_on_primaries(loss, path):
    problem = mirsolve.generate("planted", bags=30, size=2, features=12 if loss == "l2" else 8, noise=0.02, seed=1)
    assert solved(problem, path, loss=loss).status == "optimal"
    assert [part.search for part in read(path).parts] == ["primaries"]


@pytest.mark.parametrize("method", ["bnb", "highs", "search", "pir"])
def test_every_kind_of_method_writes_a_certificate(method, path):
    problem = planted(bags=6, features=1, size=2)
    plain, result = mirsolve.solve(problem, method=method, threads=1), solved(problem, path, method=method)
    assert result.status == plain.status
    assert result.lower_bound == pytest.approx(plain.lower_bound, rel=1e-4)


def test_an_exact_fit_and_an_infeasible_problem_need_no_tree(path):
    assert solved(tiny_problem("exact fit", 0), path).status == "optimal"
    assert read(path).parts == []
    crowded = Problem.from_bags([[[1.0]], [[1.0]]], [1.0, 2.0], instance_ids=[["a"], ["a"]])
    assert solved(crowded, path, injective=True).status == "infeasible"


def test_groups_are_merged_up_to_the_whole_problem():
    problem = planted(bags=50)
    result = mirsolve.solve(problem)
    rows = Rows.of(problem, Objective(), LinearModel(result.coefficients_for(problem), result.intercept), 1.0)
    (whole,) = prove_groups(rows, Clock(60))
    assert whole.bound / problem.n_bags == pytest.approx(0.99 * result.objective, rel=1e-3)


@pytest.mark.parametrize("cause", ["time limit", "interrupt", "precision limit"])
def test_a_proof_that_is_not_finished_falls_back_on_groups(cause, monkeypatch, path):
    run, calls = Prover.run, []

    def stopping(prover, chosen, goal):
        calls.append(goal)
        if len(calls) == 1 and cause == "precision limit":
            with monkeypatch.context() as patch:
                patch.setattr(proof, "MOST_BYTES", 0)
                return run(prover, chosen, goal)
        if len(calls) == 1 and cause == "interrupt":
            os.kill(os.getpid(), signal.SIGINT)
        elif len(calls) in (1, 7):
            prover.clock.cancel()
        return run(prover, chosen, goal)

    monkeypatch.setattr(Prover, "run", stopping)
    monkeypatch.setattr(certify, "GRACE", 60.0)
    result = solved(planted(bags=100), path)
    assert (result.status, result.stop_reason) == ("feasible", cause)
    assert 0 < result.lower_bound < 0.99 * result.objective
    assert "The method proved the solution optimal, but only" in result.message
    assert len(read(path).groups) > 1


def test_too_many_features_certify_nothing_and_say_so(path):
    result = solved(planted(bags=200, features=70, size=1), path)
    assert (result.status, result.lower_bound) == ("feasible", 0.0)
    assert "at most 66 free coefficients" in result.message
