"""`target` as users call it."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mirsolve import InputError, Problem, generate, read, target, verify, write
from mirsolve.cli import main
from mirsolve.engine.milp.program import Report
from mirsolve.files.targets import read_target
from mirsolve.targets.links import Link
from mirsolve.targets.methods import METHODS, STATED_LINKS
from mirsolve.targets.model import evaluate
from mirsolve.targets.result import TargetResult


def point_of(result):
    return np.array(list(result.point.values()))


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.mark.parametrize("link", STATED_LINKS)
@pytest.mark.parametrize(("bags", "size", "features"), [(50, 5, 3), (200, 4, 30), (5000, 3, 5)])
def test_planted_targets_are_recovered(link, bags, size, features):
    for seed in range(5):
        problem = generate("target", bags=bags, size=size, features=features, link=link, seed=seed)
        result = target(problem, link=link)
        assert (result.consistent, result.status) == (True, "optimal")
        assert point_of(result) == pytest.approx(problem.truth.coefficients, abs=1e-6)
        assert [entry["instance"] for entry in result.assignment] == list(problem.instance_ids[problem.truth.primaries])


@pytest.mark.parametrize(("factor", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e7)])
def test_units_change_nothing(factor, offset):
    problem = generate("target", noise=0.1)
    result = target(replace(problem, features=problem.features * factor + offset, labels=problem.labels * factor))
    assert (result.status, result.consistent) == ("optimal", False)
    assert result.objective / factor**2 == pytest.approx(target(problem).objective, rel=2e-4)


@pytest.mark.parametrize("settings", [{}, {"link": "exponential"}, {"link": "monotone", "learn_weights": True}])
@pytest.mark.parametrize(
    ("bags", "labels", "consistent"),
    [
        ([[[1, 2]]], [3], True),
        ([[[1, 2]], [[1, 2]]], [1, 0.5], False),
        ([[[0.1, 0.7], [5, 5]], [[9, 9], [0.1, 0.7]]], [0, 0], True),
        ([[[0, 0]], [[1, 1]]], [0, 0], False),
        ([[[0] * 12], [[1] * 12]], [-1, 1], False),
    ],
)
def test_degenerate_problems_give_sound_results(bags, labels, consistent, settings):
    problem = Problem.from_bags(bags, labels)
    result = target(problem, **settings)
    assert verify(problem, result) == []
    assert json.loads(result.to_json())["kind"] == "target"
    if not settings:
        assert result.consistent is consistent


@pytest.mark.parametrize("method", METHODS)
def test_with_no_time_there_is_a_point_and_no_claim(method):
    problem = generate("target", noise=0.1)
    result = target(problem, method, time_limit=0)
    assert (result.status, result.stop_reason, result.consistent) == ("feasible", "time limit", None)
    assert (result.lower_bound, result.method) == (0, method)
    assert verify(problem, result) == []


def test_a_contradicted_bound_is_reported(monkeypatch):
    monkeypatch.setattr("mirsolve.targets.search._check_range", lambda run: run.raise_bound(9.0))
    with pytest.warns(RuntimeWarning, match="bug in mirsolve"):
        result = target(generate("target", noise=0.1), "search")
    assert (result.status, result.stop_reason, result.lower_bound) == ("feasible", "bound contradicted", 0)
    assert result.consistent is None


def test_a_back_end_that_dies_is_named(monkeypatch):
    died = Report(ended=True, failed=True, cause="it was killed by SIGSEGV")
    monkeypatch.setattr("mirsolve.targets.consistency.run_request", lambda *_: [died])
    result = target(Problem.from_bags([[[0, 0]], [[1, 0]], [[0, 1]]], [5, 5, 5]), "highs")
    assert (result.consistent, result.stop_reason) == (None, "back end failed")
    assert result.message == "The highs back end failed: it was killed by SIGSEGV."


def test_the_search_alone_claims_nothing_about_noisy_labels():
    result = target(generate("target", noise=0.1), "search")
    assert (result.status, result.consistent, result.lower_bound) == ("feasible", None, 0)


def test_a_stopped_proof_keeps_a_valid_bound():
    problem = generate("target", features=5, noise=0.3)
    least = target(problem).objective
    assert all(target(problem, time_limit=limit, threads=2).lower_bound <= least for limit in (0.01, 0.03, 0.06))


@pytest.mark.parametrize(
    ("curve", "settings", "accuracy"),
    [
        (lambda d: d, {"learn_weights": True}, 1e-6),
        (lambda d: np.exp(-d / 3), {"link": "exponential", "link_scale": "learn"}, 1e-6),
        (Link("lennard-jones", 9), {"link": "lennard-jones", "learn_weights": True}, 1e-6),
        (lambda d: 9 - np.tanh(d - 2), {"link": "monotone"}, 1e-2),
        (np.log1p, {"link": "monotone", "learn_weights": True}, 1e-2),
    ],
)
def test_links_and_weights_are_learned(curve, settings, accuracy, tmp_path):
    problem, unseen = (generate("target", bags=150, features=5, seed=seed) for seed in (0, 1))
    point, weights = problem.truth.coefficients, np.array([3, 1, 0.2, 1, 0]) if "learn_weights" in settings else None
    problem = replace(problem, labels=curve(evaluate(problem, Link(), point, weights).distances))
    target(problem, **settings).save(tmp_path / "result.json")
    result = TargetResult.load(tmp_path / "result.json")
    assert verify(problem, result) == []
    assert point_of(result)[:4] == pytest.approx(point[:4], abs=accuracy)
    assert np.median(abs(result.predict(unseen) - curve(evaluate(unseen, Link(), point, weights).distances))) < accuracy


@pytest.mark.parametrize(("name", "aim"), [("LJ-160.166.1", 0.0009), ("LJ-80.166.1", 0.00435), ("LJ-16.30.2", 0.00595)])
def test_affinities_are_predicted(shared, name, aim):
    training, testing = (read(shared / "data" / "lennard-jones" / (name + end)) for end in ("", ".test"))
    result = target(training, link="monotone", learn_weights=True)
    assert np.mean((result.predict(testing) - testing.labels) ** 2) < aim
    assert (result.consistent, result.lower_bound) == (None, 0)


@pytest.mark.parametrize("name", ["uf20-01", "uf20-02", "uf20-03", "uf50-01", "uuf50-01"])
def test_satlib_files_are_decided(shared, name):
    result = target(read_target(shared / "data" / "satlib" / f"{name}.cnf"), threads=1)
    assert result.consistent is name.startswith("uf")


def test_predictions_match_features_and_levels_by_name():
    rows = {"bag": [1, 2, 3, 4], "label": [1, 2, 2, 3], "x": [0, 1, 2, 4], "kind": ["a", "b", "c", "c"]}
    table = pd.DataFrame(rows)
    result = target(problem := Problem.from_frame(table))
    expected = [entry["prediction"] for entry in result.assignment]
    assert result.predict(Problem.from_frame(table.iloc[:0:-1, ::-1])) == pytest.approx(expected[:0:-1])
    assert result.predict(np.split(problem.features, 4)) == pytest.approx(expected)
    assert list(result.to_frame().distance) == expected


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"consistent": True}, "says consistent"),
        ({"tolerance": 10.0}, "says inconsistent"),
        ({"objective": 1.0}, "objective is stated"),
        ({"lower_bound": 0.0}, "status is optimal"),
        ({"largest_error": 0.0}, "largest error"),
        ({"point": {"x1": 0.0, "x2": 0.0, "x3": 0.0}}, "prediction is wrong"),
        ({"point": {"x1": np.nan, "x2": 0.0, "x3": 0.0}}, "not finite"),
        ({"point": {"x1": 0.0}}, "differ in the feature"),
        ({"assignment": []}, "each bag"),
    ],
)
def test_verification_finds_each_fault(change, fault):
    problem = generate("target", noise=0.1)
    assert fault in " ".join(verify(problem, replace(target(problem), **change)))


def test_a_result_keeps_the_type_of_ids_and_shows_its_point():
    table = pd.DataFrame({"bag": [7, 8, 9], "label": [1.0, 1.0, 3.0], "depth": [1.5, 3.5, 5.5]})
    result = target(problem := Problem.from_frame(table))
    assert table.merge(result.to_frame()).distance.tolist() == pytest.approx([1, 1, 3])
    assert all(text in result._repr_html_() for text in ("consistent", "depth", "2.5"))
    assert len(result.plot(problem).axes[0].collections[0].get_offsets()) == 3


def test_verification_wants_the_nearest_instance():
    result = target(Problem.from_bags([[[0.0], [9.0]], [[3.0]]], [2, 1]))
    assert "not the nearest" in verify(Problem.from_bags([[[0.0], [2.5]], [[3.0]]], [2, 1]), result)[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "pir"}, "Choose from: auto"),
        ({"link": "log"}, "Choose from: distance"),
        ({"link_scale": 0}, "positive number"),
        ({"link_scale": "big"}, "positive number"),
        ({"link": "monotone", "link_scale": 2}, "no scale"),
        ({"method": "bnb", "learn_weights": True}, "use auto"),
        ({"tolerance": -1}, "--tolerance"),
        ({"tolerance": np.nan}, "--tolerance"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        target(generate("target"), **settings)


@pytest.mark.parametrize(
    ("column", "command"), [("cost", "solve"), ("weight", "solve"), ("known", "solve"), ("score", "fit")]
)
def test_columns_that_the_model_cannot_honour_are_refused(column, command):
    problem = Problem.from_bags([[[0.0]], [[1.0]]], [1, 2], **{column: [1, 1] if column == "weight" else [[1], [1]]})
    with pytest.raises(InputError, match=f"--{column}.*mirsolve {command}"):
        target(problem)


@pytest.mark.parametrize(("family", "whole"), [("target", False), ("target-3sat", True)])
def test_only_a_formula_gets_the_whole_limit_for_consistency(family, whole, monkeypatch):
    given = []
    monkeypatch.setattr("mirsolve.targets.consistency.decide", lambda run, _, clock: given.append(clock.remaining))
    sizes = {"features": 12, "noise": 0.1} if family == "target" else {"variables": 12, "clauses": 120}
    result = target(generate(family, **sizes), time_limit=1e6)
    assert (result.consistent, result.stop_reason) == (None, "heuristic finished")
    assert (given[0] > 5) is whole


def test_the_commands_save_and_verify(tmp_path):
    data, other, saved = tmp_path / "data.csv", tmp_path / "other.csv", tmp_path / "result.json"
    for seed, path in enumerate((data, other)):
        assert run("generate", "target", "--seed", seed, "-o", path).exit_code == 0
    assert "yes: the point reproduces" in run("target", data, "-o", saved).stdout
    assert run("verify", data, saved).exit_code == 0
    assert run("verify", other, saved).exit_code == 1
    assert run("target", data, "-o", data).exit_code == 2
    assert run("target", data, "--link-scale", "big").exit_code == 2
    assert "weight" in run("target", data, "--learn-weights", "--link-scale", "learn").stdout


def test_only_a_formula_is_reduced(tmp_path):
    formula, table, text = tmp_path / "formula.txt", tmp_path / "linear.csv", "p cnf 2 3\n1 2 0\n-1 0\n-2 0\n"
    formula.write_text(text)
    for outcome in (run("target", formula, "--json"), run("target", "-", "--json", input=text)):
        assert (outcome.exit_code, json.loads(outcome.stdout)["consistent"]) == (0, False)
    write(read(formula), table)
    assert read_target(formula).labels.tolist() == [2**0.5, 1, 1, 1]
    assert read_target(table).labels.tolist() == [0, 1, 1, 1, 1, 1]
