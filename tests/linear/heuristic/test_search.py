import csv
import signal
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from oracle import enumerate_optimum
from runs import new_run
from tiny import KINDS, tiny_problem

import mirsolve
from mirsolve import Problem
from mirsolve.data.options import POWERS
from mirsolve.engine.assignment import assign
from mirsolve.generators.planted import planted
from mirsolve.linear.heuristic import search as searching
from mirsolve.linear.heuristic.search import Searcher
from mirsolve.linear.heuristic.start import find_start


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    """The search gives up sooner than it does for users, which only makes these tests harder to pass."""
    monkeypatch.setattr(searching, "QUIET_WORK", 0.03)


def search(problem, **options):
    return mirsolve.solve(problem, method="search", **{"threads": 1, **options})


def planted_loss(problem, loss="l2", injective=False, **_):
    predictions = problem.features @ problem.truth.coefficients + problem.truth.intercept
    costs = np.abs(np.repeat(problem.labels, problem.sizes) - predictions) ** POWERS[loss]
    instances = problem.instance_codes() if injective else np.empty(0, np.int64)
    return costs[assign(costs, problem.offsets, instances)].mean()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_tiny_problems_reach_the_enumerated_optimum(kind):
    constraints = [{}, {"intercept": False}, {"coef_bound": 0.7}]
    for seed, (loss, injective) in enumerate(product(("l2", "l1"), (False, True)), KINDS.index(kind)):
        options = {"loss": loss, "injective": injective, **constraints[seed % 3]}
        problem = tiny_problem(kind, seed, bags=5, shared=injective)
        result = search(problem, seed=seed, **options)
        assert result.objective == pytest.approx(enumerate_optimum(problem, **options), rel=1e-4, abs=1e-6), options
        assert result.lower_bound == 0
        assert not injective or result.to_frame()["instance"].is_unique


@pytest.mark.parametrize("options", [{"intercept": False}, {"intercept": False, "coef_bound": 1.0}, {"polish": True}])
def test_features_that_are_all_zero(options):
    result = search(Problem.from_bags([np.zeros((2, 1))] * 3, [1.0, 2.0, 6.0]), **options)
    assert result.objective == pytest.approx(14 / 3 if options.get("intercept", True) else 41 / 3)


@pytest.mark.parametrize(
    ("shape", "extra", "options"),
    [
        ((70, 5, 20), {}, {}),
        ((150, 10, 20), {}, {"loss": "l1"}),
        ((200, 5, 50), {}, {}),
        ((450, 25, 20), {}, {}),
        ((200, 10, 20), {"min_size": 1}, {"coef_bound": 1.0}),
        ((300, 5, 20), {"outliers": 0.2}, {"loss": "l1"}),
        ((150, 5, 20), {"pool": 200}, {"injective": True}),
        ((30, 30, 2), {"pool": 30}, {"injective": True}),
        ((20_000, 4, 8), {"overlap": 0.25}, {"injective": True, "loss": "l1"}),
    ],
)
def test_the_planted_models_loss_is_reached(shape, extra, options):
    problem = planted(bags=shape[0], size=shape[1], features=shape[2], noise=0.05, seed=5, **extra)
    result = search(problem, **options)
    assert result.objective <= planted_loss(problem, **options)
    assert result.stop_reason == "heuristic finished"


def test_reference_optima_are_reached(shared):
    folder = shared / "reference"
    for row in csv.DictReader((folder / "optima.csv").read_text().splitlines()):
        problem = mirsolve.read(folder / row["file"], **({"bag": 1, "label": 9} if "thrombin" in row["file"] else {}))
        result = search(problem, loss=row["loss"], injective=row["injective"] == "True")
        assert result.objective == pytest.approx(float(row["optimum"]), rel=2e-4), row


def test_an_exact_fit_ends_the_search():
    result = search(planted(bags=80, size=4, features=10, noise=0.0))
    assert (result.status, result.stop_reason) == ("optimal", "gap closed")


def test_a_seed_repeats_on_several_threads():
    problem = planted(bags=25, size=8, features=6, noise=1.0)
    first, second = (search(problem, threads=3, seed=4) for _ in range(2))
    assert first.coefficients == second.coefficients


def test_crowded_bags_are_infeasible():
    problem = Problem.from_bags([[[1.0]], [[1.0]], [[2.0]]], [1, 2, 3], instance_ids=["a", "a", "b"])
    assert search(problem, injective=True).status == "infeasible"


def test_an_interrupt_keeps_the_best_solution():
    problem = planted(bags=300, size=10, features=20)
    seen = []

    def interrupt(progress):
        seen.append(progress.objective)
        if len(seen) == 2:
            signal.raise_signal(signal.SIGINT)

    result = search(problem, on_progress=interrupt)
    assert (result.stop_reason, result.objective) == ("interrupt", pytest.approx(seen[1]))


def test_a_presolve_that_outlasts_the_clock_gives_a_constant_model_and_no_proof(monkeypatch):
    monkeypatch.setattr("mirsolve.linear.presolve.compile.GRACE", -1.0)
    problem = planted(bags=21, size=3, features=2)
    result = mirsolve.solve(problem, method="bnb", loss="l1", time_limit=0)
    assert (result.status, result.stop_reason, result.lower_bound) == ("feasible", "time limit", 0)
    assert result.objective == pytest.approx(np.abs(problem.labels - np.median(problem.labels)).mean())


def test_a_searcher_resumes_until_it_stalls():
    problem = planted(bags=2000, size=5, features=8)
    run = new_run(problem)
    searcher = Searcher(run, 0)
    assert not searcher.stalled
    while not (searcher.stalled or run.done):
        searcher.step(0.001)
    assert searcher.stalled
    assert run.incumbent.loss * run.design.loss_unit <= planted_loss(problem)


@pytest.mark.parametrize(("bags", "features"), [(20, 3), (100, 10), (10_000, 3)])
def test_the_start_is_good_on_easy_problems(bags, features):
    problem = planted(bags=bags, size=3, features=features)
    run = new_run(problem)
    find_start(run)
    assert run.incumbent.loss * run.design.loss_unit <= planted_loss(problem)


@pytest.mark.parametrize("options", [{}, {"loss": "l1"}, {"injective": True}, {"coef_bound": 0.3}])
def test_a_saved_start_is_never_lost(options, tmp_path):
    problem = planted(bags=60, size=4, features=6, pool=90)
    first = search(problem, **options)
    first.save(tmp_path / "start.json")
    again = search(problem, start=tmp_path / "start.json", time_limit=0, **options)
    assert again.objective <= first.objective * (1 + 1e-9) < search(problem, time_limit=0, **options).objective


def test_a_start_is_brought_within_new_constraints_and_refused_for_other_features():
    problem = planted(bags=40, size=3, features=3)
    first = search(problem)
    bounded = search(problem, start=first, coef_bound=0.1, intercept=False, time_limit=0)
    assert max(map(abs, bounded.coefficients.values())) <= 0.1
    assert bounded.intercept == 0
    with pytest.raises(mirsolve.InputError, match="differ in the feature"):
        search(replace(problem, feature_names=("a", "b", "c")), start=first)


@pytest.mark.parametrize("options", [{}, {"loss": "l1"}, {"injective": True}])
def test_polish_improves_on_a_minimum_of_alternation(options):
    problem = planted(bags=40, size=6, features=10, pool=80)
    plain, polished = (
        mirsolve.solve(problem, method="pir", restarts=1, polish=polish, **options) for polish in (False, True)
    )
    assert polished.objective < 0.99 * plain.objective
    assert polished.method == "pir"


def test_polish_follows_a_method_that_uses_all_its_time(monkeypatch):
    def idle(run):
        run.clock.cancel()

    monkeypatch.setattr("mirsolve.linear.methods.MethodSpec.load", lambda _: idle)
    problem = planted(bags=40, size=3, features=3)
    result = mirsolve.solve(problem, polish=True)
    assert result.objective < 0.5 * problem.labels.var()
    assert result.stop_reason == "time limit"
