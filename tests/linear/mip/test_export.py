import re
from dataclasses import replace

import highspy
import numpy as np
import pyscipopt
import pytest
from awkward import awkward_problem, random_terms
from click.testing import CliRunner
from oracle import enumerate_optimum
from tiny import tiny_problem

import mirsolve
from mirsolve.cli import main
from mirsolve.data.problem import as_texts


def export(problem, folder, name, *options):
    mirsolve.write(problem, folder / "bags.json")
    return CliRunner().invoke(main, ["export", str(folder / "bags.json"), "-o", str(folder / name), *options])


def scip_optimum(path):
    solver = pyscipopt.Model()
    solver.hideOutput()
    solver.readProblem(str(path))
    solver.setParam("limits/gap", 1e-5)
    solver.optimize()
    return solver.getObjVal()


@pytest.mark.parametrize("name", ["model.MPS", "model.lp"])
@pytest.mark.parametrize("loss", ["l1", "l2"])
@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--injective"], {"injective": True}),
        (["--no-intercept", "--coef-bound", "0.3"], {"intercept": False, "coef_bound": 0.3}),
    ],
)
def test_solvers_read_the_file_back_to_the_optimum_whatever_the_names(tmp_path, caplog, name, loss, flags, options):
    problem = replace(
        tiny_problem("gaussian", 1, shared=True),
        feature_names=("größe <= 3", "größe >= 3"),
        bag_ids=as_texts(["a b", "a_b", "\nEND", "x ^ 2", "é" * 300, "1e5"]),
    )
    assert export(problem, tmp_path, name, "--loss", loss, *flags).exit_code == 0
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
    path = (tmp_path / name).rename(tmp_path / name.lower())
    assert re.fullmatch(r"[ -~\n]*", path.read_text())
    optimum = pytest.approx(enumerate_optimum(problem, loss, **options), rel=2e-4)
    assert scip_optimum(path) == optimum
    highs = highspy.Highs()
    highs.silent()
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    if loss == "l1":  # HiGHS reads a quadratic MIP, but cannot solve it.
        highs.run()
        assert highs.getObjectiveValue() == optimum


def test_the_file_keeps_a_far_optimum(tmp_path, shared):
    outcome = export(mirsolve.read(shared / "reference/far-optimum-14x3.csv"), tmp_path, "far.mps", "--loss", "l1")
    assert "Warning" not in outcome.output
    assert scip_optimum(tmp_path / "far.mps") == pytest.approx(0.0589146, rel=2e-4)


def test_a_guessed_box_must_be_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr("mirsolve.linear.mip.boxes.prove_enclosure", lambda *_: None)
    problem = tiny_problem("gaussian", 0)
    refused = export(problem, tmp_path, "model.mps")
    assert (refused.exit_code, "--coef-bound" in refused.stderr, (tmp_path / "model.mps").exists()) == (2, True, False)
    assert "guessed box" in export(problem, tmp_path, "model.mps", "--guess-box", "--quiet").stderr
    assert export(problem, tmp_path, "bounded.mps", "--coef-bound", "100", "--quiet").stderr == ""
    with pytest.warns(UserWarning, match="coef_bound"):
        assert not mirsolve.build_model(problem).big_m_proved


@pytest.mark.parametrize("kind", ["timestamps", "single precision", "start, end and duration", "levels"])
def test_offsets_and_units_do_not_mislead_a_solver(tmp_path, kind):
    problem, meant = awkward_problem(1, [kind], "offset", bags=8, size=2)
    problem = replace(problem, features=problem.features * 2.0**-30)
    assert export(problem, tmp_path, "model.mps", "--loss", "l1").exit_code == 0
    assert scip_optimum(tmp_path / "model.mps") == pytest.approx(enumerate_optimum(meant, "l1"), rel=1e-3)


@pytest.mark.parametrize("name", ["model.mps", "model.lp"])
@pytest.mark.parametrize("loss", ["l1", "l2"])
def test_the_file_holds_every_term(tmp_path, name, loss):
    problem = awkward_problem(2, ["gaussian"], "outlier", bags=7, size=2, shared=True).problem
    problem = random_terms(problem, np.random.default_rng(0), loss, ["cost", "weight", "known"])[0]
    options = {"bounds": {"x1": (-0.7, 0.6)}, "unmatched_cost": 0.3, "ridge": 0.05 * (loss == "l2")}
    flags = ["--bound", "x1=-0.7:0.6", "--unmatched-cost", "0.3", "--ridge", str(options["ridge"])]
    assert export(problem, tmp_path, name, "--injective", "--loss", loss, *flags).exit_code == 0
    assert scip_optimum(tmp_path / name) == pytest.approx(enumerate_optimum(problem, loss, True, **options), rel=2e-4)


@pytest.mark.parametrize(
    ("kind", "features", "labels", "warning"),
    [("wild value", 1, 1, "an M is"), ("gaussian", 1, 1e-6, "smaller units"), ("gaussian", 1e-20, 1, "too extreme")],
)
def test_numbers_beyond_a_solvers_tolerances_are_announced(tmp_path, kind, features, labels, warning):
    problem = tiny_problem(kind, 0)
    problem = replace(problem, features=problem.features * features, labels=problem.labels * labels)
    assert export(problem, tmp_path, "model.mps", "--coef-bound", "3", "--quiet").stderr.count(warning) == 1


def test_bad_requests_write_nothing(tmp_path):
    crowded = mirsolve.Problem.from_bags([[[1.0]], [[1.0]]], [1, 2], instance_ids=[["a"], ["a"]])
    for name, flags, message in [("model.txt", [], ".mps or .lp"), ("model.lp", ["--injective"], "'1', '2'")]:
        outcome = export(crowded, tmp_path, name, *flags)
        assert outcome.exit_code == 2
        assert message in outcome.stderr
        assert not (tmp_path / name).exists()
