import itertools
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import runs
from oracle import enumerate_optimum
from tiny import KINDS, tiny_problem

import mirsolve
from mirsolve import Problem
from mirsolve.data.reductions import sat_problem
from mirsolve.engine.run import StopReason
from mirsolve.linear.conclusion import conclude
from mirsolve.linear.exact.exact_fit import search as exact_fit
from mirsolve.linear.exact.exact_fit.conflicts import conflict_loss
from mirsolve.linear.exact.exact_fit.search import ExactFitSearch, looks_combinatorial
from mirsolve.linear.exact.exact_fit.tree import Tolerances

MODELS = [{"loss": loss, "intercept": intercept} for loss in ("l2", "l1") for intercept in (True, False)]
each_model = pytest.mark.parametrize("model", MODELS, ids=str)


def new_run(problem, **options):
    return runs.new_run(problem, **options)


def searched(problem, **options):
    run = new_run(problem, **options)
    search = ExactFitSearch(run)
    search.step(120)
    assert search.finished
    return run


def result_of(run):
    return conclude(run, "bnb", StopReason.HEURISTIC_FINISHED)


def raw_bound(run):
    """A result would hide a bound that is too high."""
    return run.bound * run.design.loss_unit


def assert_exact_fit(run):
    result = result_of(run)
    assert result.status == "optimal"
    assert result.objective <= (1e-6 * run.design.problem.label_scale) ** run.bags.power


def shuffled(problem, seed=0):
    """Bags, rows and columns in a new order, with distinct ids that tell nothing."""
    random = np.random.default_rng(seed)
    order = random.permutation(problem.n_bags)
    rows = np.split(np.arange(problem.n_rows), problem.offsets[1:-1])
    rows = [random.permutation(rows[bag]) for bag in order]
    features, ids = random.permutation(problem.features, axis=1), random.permutation(problem.n_rows)
    return Problem.from_bags([features[r] for r in rows], problem.labels[order], instance_ids=[ids[r] for r in rows])


def integer_problem(seed):
    random = np.random.default_rng(seed)
    width, bags = random.integers(1, 4), random.integers(3, 7)
    return Problem.from_bags(
        [random.integers(-1, 2, (size, width)) for size in random.integers(1, 3, bags)], random.integers(-2, 3, bags)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_bound_never_exceeds_the_optimum(kind):
    limits = [{}, {"injective": True}, {"coef_bound": 0.5}]
    for seed, (model, limit) in enumerate(itertools.product(MODELS, limits)):
        problem = tiny_problem(kind, seed, bags=4 if "coef_bound" in limit else 5, shared="injective" in limit)
        optimum = enumerate_optimum(problem, **model, **limit)
        assert raw_bound(searched(problem, **model, **limit)) <= optimum * (1 + 1e-12)


@each_model
def test_integer_problems_get_an_exact_fit_or_a_positive_bound(model):
    fits = 0
    for seed in range(60):
        problem = integer_problem(seed)
        run, optimum = searched(problem, **model), enumerate_optimum(problem, **model)
        if optimum == 0:
            fits += 1
            assert_exact_fit(run)
            assert run.bound == 0
        else:
            assert 0 < raw_bound(run) <= optimum * (1 + 1e-12)
    assert 5 < fits < 55


@pytest.mark.parametrize("kind", KINDS)
def test_a_planted_fit_is_found(kind):
    for seed, model in enumerate(MODELS * 5):
        problem, random = tiny_problem(kind, seed, bags=9), np.random.default_rng(seed)
        primaries = problem.features[problem.offsets[:-1] + random.integers(problem.sizes)]
        spreads = problem.features.std(axis=0)
        labels = primaries @ (random.normal(size=problem.n_features) / np.where(spreads > 1e-9, spreads, 1.0))
        assert_exact_fit(searched(replace(problem, labels=labels + model["intercept"]), **model))


@pytest.mark.parametrize("tolerances", [Tolerances(0.5, 0.0, 0), Tolerances(0.9, 0.7, 0), Tolerances(0.0, 0.0, 0)])
def test_wrong_rank_decisions_give_no_wrong_bound(monkeypatch, tolerances):
    monkeypatch.setattr(exact_fit, "LOOSE", tolerances)
    monkeypatch.setattr(exact_fit, "STRICT", tolerances)
    for seed in range(40):
        problem = integer_problem(seed)
        assert raw_bound(searched(problem)) <= enumerate_optimum(problem) * (1 + 1e-12)


@pytest.mark.parametrize("difference", [1e-4, 1e-9, 2.0**-52])
def test_nearly_equal_rows_are_no_conflict(difference):
    problem = Problem.from_bags([[[1, 1, 0]], [[1, 1 + difference, 0]], [[0, 1, 1], [1, 0, 1]]], [0, 1, 2])
    assert enumerate_optimum(problem, intercept=False) == 0
    run = searched(problem, intercept=False)
    assert run.bound == 0
    if difference == 1e-4:
        assert_exact_fit(run)


def test_a_fit_is_found_where_close_rows_magnify_the_rounding_of_large_labels():
    for seed in range(10):
        features = np.random.default_rng(seed).normal(size=(8, 2)) + np.array([1e7, -3e5])
        features[1:4] = features[0] + 1e-4 * np.arange(1, 4)[:, None]
        assert_exact_fit(searched(Problem.from_bags(features[:, None], features @ [1.5, -0.7]), intercept=False))


def test_an_incomplete_log_proves_nothing(monkeypatch):
    problem = mirsolve.generate("3sat", variables=12, clauses=120, seed=0)
    assert searched(problem).bound > 0
    monkeypatch.setattr(exact_fit, "LOG_ENTRIES", 12)
    assert searched(problem).bound == 0


def test_conflict_losses_are_exact():
    features, labels = np.array([[1.0, 0.0], [1.0, 1.0], [1.0, -1.0]]), np.array([0.0, 1.0, 1.0])
    assert conflict_loss(features, labels, 2) == Fraction(2, 3)
    assert conflict_loss(features, labels, 1) == 1
    assert conflict_loss(features, np.array([1.0, 3.0, -1.0]), 2) == 0
    assert conflict_loss(features[:2], labels[:2], 2) == 0


def test_formulas_are_decided_as_their_truth_tables_say():
    random, values = np.random.default_rng(0), np.array(list(itertools.product((-1, 1), repeat=9)))
    answers = []
    for model in MODELS * 15:
        clauses = random.integers(1, 10, (38, 3)) * random.choice((-1, 1), (38, 3))
        answers.append((values[:, np.abs(clauses) - 1] == np.sign(clauses)).any(axis=2).all(axis=1).any())
        run = searched(shuffled(sat_problem(9, clauses.tolist())), **model)
        assert (run.bound == 0) == answers[-1] == (run.incumbent.loss < 1e-9)
    assert 10 < sum(answers) < 50


@each_model
def test_satlib(shared, model):
    paths = sorted((shared / "data" / "satlib").glob("*.cnf"))
    assert paths
    for path in paths:
        problem = shuffled(mirsolve.read(path))
        assert looks_combinatorial(new_run(problem, **model))
        run = searched(problem, injective=True, **model)
        if path.name.startswith("uf"):
            assert_exact_fit(run)
        else:
            conflict = {"l2": 2 / 3, "l1": 1}[model["loss"]] if model["intercept"] else 2
            assert raw_bound(run) * problem.n_bags == pytest.approx(conflict)
            assert result_of(run).objective * problem.n_bags < 5 * conflict


def test_a_near_fit_meets_the_bound():
    """Eight clauses on three variables rule out every assignment, and any seven hold together."""
    clauses = list(itertools.product((1, -1), (2, -2), (3, -3)))
    result = result_of(searched(sat_problem(3, clauses), loss="l1", intercept=False))
    assert result.status == "optimal"
    assert result.objective == pytest.approx(2 / 12)


@pytest.mark.parametrize("rescale", [0.0, 0.1])
@pytest.mark.parametrize(
    ("family", "size"), [("dictatorship", {"dimension": 10}), ("label-cover", {"vertices": 20, "labels": 6})]
)
def test_the_hardness_families_reach_zero(family, size, rescale):
    for seed, model in enumerate(MODELS * 2):
        problem = shuffled(mirsolve.generate(family, rescale=rescale, seed=seed, **size))
        assert looks_combinatorial(new_run(problem, **model))
        assert_exact_fit(searched(problem, injective=seed >= len(MODELS), **model))


@pytest.mark.parametrize("digits", [17, 8])
def test_a_shuffled_csv_reaches_zero(tmp_path, digits):
    problem = mirsolve.generate("label-cover", rescale=0.1, seed=3)
    table = np.column_stack([np.repeat(np.c_[range(problem.n_bags), problem.labels], 2, axis=0), problem.features])
    header = ",".join(["bag", "label", *problem.feature_names])
    path = tmp_path / "cover.csv"
    np.savetxt(path, np.random.default_rng(0).permutation(table), f"%.{digits}g", ",", header=header, comments="")
    assert_exact_fit(searched(mirsolve.read(path)))


def test_short_steps_reach_the_same_result(monkeypatch):
    problem = mirsolve.generate("3sat", variables=30, clauses=180, seed=1)
    whole = searched(problem, loss="l1")
    monkeypatch.setattr(exact_fit, "WORK_PER_CALL", 1)
    run = new_run(problem, loss="l1")
    search, steps = ExactFitSearch(run), 0
    while not search.finished:
        search.step(0.0)
        steps += 1
    assert steps > 50
    assert run.bound == whole.bound > 0


def test_a_stopped_run_gets_no_work():
    run = new_run(mirsolve.generate("3sat", satisfiable=True, seed=0))
    run.clock.cancel()
    search = ExactFitSearch(run)
    search.step(10)
    assert run.best is None
    assert not search.finished


def test_a_model_without_weights():
    problem = Problem.from_bags([[[0.0]], [[0.0]]], [0.0, 3.0])
    assert raw_bound(searched(problem, intercept=False)) == pytest.approx(4.5)


def test_continuous_data_do_not_look_combinatorial():
    for size, features in itertools.product((1, 2, 5), (1, 3, 20)):
        problem = mirsolve.generate("planted", bags=60, size=size, features=features, seed=0)
        assert not looks_combinatorial(new_run(problem))


def test_a_problem_past_the_size_limit_is_left_alone(monkeypatch):
    monkeypatch.setattr(exact_fit, "MOST_ENTRIES", 100)
    run = new_run(mirsolve.generate("3sat", seed=0))
    assert not looks_combinatorial(run)
    assert ExactFitSearch(run).finished
