"""Every term and column of the objective, through compare and bench."""

import itertools
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mirsolve
from mirsolve.benchmarking.models import Linear
from mirsolve.benchmarking.planning import plan
from mirsolve.benchmarking.user.calling import _best_primaries
from mirsolve.cli import main
from mirsolve.data.objective import UNMATCHED, LinearModel, Objective
from mirsolve.linear.methods import METHODS

COLUMNS = {"cost": "c", "weight": "w", "known": "k"}
TERMS = {"ridge": 0.01, "unmatched_cost": 0.8, "bounds": {"x": (0, None)}, "injective": True}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(0).to_csv("t.csv", index=False)


def table(seed):
    random, bags = np.random.default_rng(seed), np.repeat(range(5), 2)
    instances = np.concatenate([random.choice(6, 2, replace=False) for _ in range(5)])
    columns = {"bag": bags, "instance": instances, "label": random.normal(size=5)[bags]}
    columns |= {"x": random.normal(size=6)[instances], "c": random.random(10) / 4, "w": random.random(5)[bags]}
    return pd.DataFrame(columns | {"k": [True, None, False] + [None] * 7})


def test_the_linear_goal_is_the_whole_objective():
    assert Linear.goal == asdict(Objective())


@pytest.mark.parametrize(("seed", "injective"), list(itertools.product(range(6), (False, True))))
def test_a_given_model_gets_its_best_primaries(seed, injective):
    problem = mirsolve.Problem.from_frame(table(seed), **COLUMNS)
    objective, model = Objective(injective=injective, unmatched_cost=2.0), LinearModel(np.array([0.7]), 0.1)
    every = map(np.array, itertools.product(*([2 * bag, 2 * bag + 1, UNMATCHED] for bag in range(5))))
    allowed = [primaries for primaries in every if not any(objective.violations(problem, model, primaries))]
    chosen = _best_primaries(model, problem, objective)
    assert not any(objective.violations(problem, model, chosen))
    least = min(objective.evaluate(problem, model, primaries).objective for primaries in allowed)
    assert objective.evaluate(problem, model, chosen).objective == pytest.approx(least)


def test_the_command_and_a_suite_pose_the_problem_of_solve():
    expected = mirsolve.solve(mirsolve.read("t.csv", **COLUMNS), **TERMS)
    Path("best.py").write_text(f"def f(*_, **__): return {expected.coefficients}, {expected.intercept}")
    options = "--cost c --weight w --known k --ridge 0.01 --unmatched-cost 0.8 --bound x=0: --injective"
    outcome = CliRunner().invoke(main, f"compare t.csv --methods bnb,search {options} --json -q")
    assert [run["objective"] for run in json.loads(outcome.stdout)["runs"]] == pytest.approx([expected.objective] * 2)
    Path("s.toml").write_text(
        'methods = ["bnb", "best.py::f"]\nridge = 0.01\nunmatched_cost = 0.8\nbounds = { x = [0, inf] }\n'
        'injective = true\n[[problems]]\nfiles = "t.csv"\nread = { cost = "c", weight = "w", known = "k" }'
    )
    runs = mirsolve.bench("s.toml", output="out")
    assert list(runs["objective"]) == pytest.approx([expected.objective] * 2)
    again = CliRunner().invoke(main, f"bench t.csv --methods bnb {options} -o out")
    assert again.stderr.startswith("Runs to make: 0.")


@pytest.mark.parametrize(
    ("options", "term"),
    [({"ridge": 1}, "ridge"), ({"unmatched_cost": 0}, "unmatched-cost"), ({"read": {"cost": "c"}}, "cost")],
)
def test_an_unable_method_is_refused_before_any_run_and_is_no_default(options, term, monkeypatch):
    monkeypatch.setitem(METHODS, "pir", METHODS["pir"]._replace(supports=frozenset()))
    for command in (mirsolve.compare, lambda *given, **more: mirsolve.bench(*given, output="out", **more)):
        with pytest.raises(mirsolve.InputError, match=f"pir cannot honour --{term}"):
            command("t.csv", "bnb,pir", on_start=pytest.fail, **options)
    goal = {name: value for name, value in options.items() if name != "read"}
    defaults = {task.method for task in plan(["t.csv"], None, goal, options.get("read", {}), Path("out"))}
    assert defaults & {"bnb", "pir"} == {"bnb"}


@pytest.mark.parametrize("name", ["held.json", "held.npz"])
def test_bench_sees_the_columns_that_a_file_holds(name, monkeypatch):
    monkeypatch.setitem(METHODS, "pir", METHODS["pir"]._replace(supports=frozenset()))
    mirsolve.write(mirsolve.read("t.csv", **COLUMNS), name)
    mirsolve.write(mirsolve.read("t.csv", features="x"), f"plain-{name}")
    with pytest.raises(mirsolve.InputError, match=f"pir cannot honour --cost.*{name} holds .* cost, weight, known"):
        mirsolve.bench(name, "bnb,pir", output="out", on_start=pytest.fail)
    tasks = plan([f"*{name}"], None, {}, {}, Path("out"))
    assert [task.instance.name for task in tasks if task.method == "pir"] == [f"plain-{name}"]
    assert plan([name], "pir", {}, {"ignore": ["cost", "weight", "known"]}, Path("out"))


def test_compare_sees_the_columns_of_a_problem():
    problem = mirsolve.read("t.csv", **COLUMNS)
    with pytest.raises(mirsolve.InputError, match="target model cannot honour --cost"):
        mirsolve.compare(problem, model="target", on_start=pytest.fail)


def test_a_loss_that_is_only_small_beside_the_labels_proves_nothing():
    random = np.random.default_rng(0)
    times = 1e9 * random.random((20, 1, 1)) + random.normal(size=(20, 3, 1))
    runs = mirsolve.compare(mirsolve.Problem.from_bags(times, times[:, 0, 0] + random.normal(0, 0.01, 20)), "aggmir")
    assert runs["objective"][0] > 0.01
    assert (runs["gap"][0], runs["optimum"].isna()[0]) == (1, True)
    exact = mirsolve.compare(mirsolve.generate("planted", bags=12, noise=0), "bnb,aggmir")
    assert list(exact["gap_to_optimum"]) == pytest.approx([0, 1])


def test_a_function_need_not_know_the_base_level():
    problem = mirsolve.Problem.from_frame(table(0).assign(town=["a", "b"] * 5), features=["x", "town"])
    Path("free.py").write_text("def f(*_, **__): return [1, 2, 5], 0.5")
    plain, based = (mirsolve.compare(problem, "free.py::f", base=base) for base in ({}, {"town": "b"}))
    assert based["objective"][0] == pytest.approx(plain["objective"][0])
