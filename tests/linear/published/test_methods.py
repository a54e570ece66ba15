import json

import numpy as np
import pytest
from click.testing import CliRunner
from oracle import enumerate_optimum
from tiny import KINDS, tiny_problem

import mirsolve
from mirsolve.cli import main

METHODS = ("wtd-assign", "pir", "bpmir", "insmir", "aggmir")
SHORT = {"wtd-assign": {"epochs": 20}, "pir": {"restarts": 5}}
VARIANTS = (
    {},
    {"loss": "l1", "injective": True},
    {"injective": True, "intercept": False},
    {"loss": "l1", "coef_bound": 0.5},
)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_every_structure_gives_a_valid_solution(method, options):
    for kind in KINDS:
        problem = tiny_problem(kind, 0, shared=True)
        result = mirsolve.solve(problem, method=method, **options, **SHORT.get(method, {}))
        assert result.method == method
        assert result.lower_bound == 0
        assert np.isfinite(result.objective)
        assert max(map(abs, result.coefficients.values())) <= options.get("coef_bound", np.inf)
        assert options.get("intercept", True) or result.intercept == 0
        if options.get("injective"):
            assert len({entry["instance"] for entry in result.assignment}) == problem.n_bags


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_restarted_pir_finds_a_tiny_optimum(options):
    problem = tiny_problem("gaussian", 1, shared=True)
    result = mirsolve.solve(problem, method="pir", restarts=300, **options)
    assert result.objective == pytest.approx(enumerate_optimum(problem, **options), rel=1e-6)


@pytest.mark.parametrize("method", ["insmir", "aggmir"])
def test_the_one_shot_baselines_are_least_squares(method):
    problem = mirsolve.generate("planted", bags=5000, size=5, min_size=1, features=40)
    features, labels = problem.features, np.repeat(problem.labels, problem.sizes)
    if method == "aggmir":
        features = np.array([bag.mean(axis=0) for bag in np.split(features, problem.offsets[1:-1])])
        labels = problem.labels
    expected = np.linalg.lstsq(np.column_stack([features, np.ones(len(labels))]), labels)[0]
    result = mirsolve.solve(problem, method=method)
    assert [*result.coefficients.values(), result.intercept] == pytest.approx(expected)


@pytest.mark.parametrize("method", ["wtd-assign", "pir"])
@pytest.mark.parametrize("options", [{}, {"loss": "l1", "injective": True}], ids=str)
def test_recovers_a_planted_model_from_unscaled_data(method, options):
    planted = mirsolve.generate("planted", bags=400, size=4, min_size=1, features=4, noise=0.05, overlap=0.2)
    scales = np.array([1e4, 1e-3, 1, 50])
    problem = mirsolve.Problem(
        planted.features * scales + 300,
        planted.offsets,
        planted.labels * 1e3 + 5e4,
        planted.feature_names,
        planted.bag_ids,
        planted.instance_ids,
    )
    result = mirsolve.solve(problem, method=method, **options)
    assert result.coefficients_for(problem) * scales / 1e3 == pytest.approx(planted.truth.coefficients, abs=0.03)
    assert result.stop_reason == "heuristic finished"


@pytest.mark.parametrize("method", METHODS)
def test_seeded_and_stoppable(method):
    problem = mirsolve.generate("planted", bags=40, size=4, features=6)
    first, second = (mirsolve.solve(problem, method=method, seed=3, **SHORT.get(method, {})) for _ in range(2))
    assert first.coefficients == second.coefficients
    assert first.trace
    assert mirsolve.solve(problem, method=method, time_limit=0).stop_reason == "time limit"


@pytest.mark.parametrize("method", METHODS)
def test_crowded_bags_are_infeasible(method):
    problem = mirsolve.Problem.from_bags([[[1.0]], [[1.0]]], [0, 1], instance_ids=[["a"], ["a"]])
    assert mirsolve.solve(problem, method=method, injective=True).status == "infeasible"


def test_command_line_settings(tmp_path):
    mirsolve.write(mirsolve.generate("planted", bags=60, size=3, features=2), tmp_path / "bags.csv")

    def solve(*arguments):
        return CliRunner().invoke(main, ["solve", str(tmp_path / "bags.csv"), "--json", "-q", "--method", *arguments])

    def objective(*arguments):
        return json.loads(solve(*arguments).stdout)["objective"]

    assert objective("wtd-assign", "--epochs", "200") < objective("wtd-assign", "--epochs", "200", "--bag-weight", "0")
    assert objective("insmir", "--polish") < objective("insmir")
    assert "--sum-weight" in solve("wtd-assign", "--sum-weight", "-1").stderr
    assert solve("insmir", "--epochs", "3").exit_code == 2
