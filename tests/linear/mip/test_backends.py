import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
from oracle import enumerate_optimum
from tiny import tiny_problem

import mirsolve
from mirsolve.cli.summary import summary
from mirsolve.engine.milp import processes
from mirsolve.engine.milp.program import Report
from mirsolve.linear.mip import search

BACKENDS = ("highs", "cpsat", "scip")


def solved(problem, method, **options):
    result = mirsolve.solve(problem, method=method, threads=1, **options)
    assert mirsolve.verify(problem, result) == []
    return result


@pytest.fixture
def poor_start(monkeypatch):
    """Leave the finding to the back end: the start alone solves most tiny problems."""
    for module in ("mip.methods", "heuristic.stages"):
        monkeypatch.setattr(f"mirsolve.linear.{module}.find_start", lambda run: run.incumbent)


@pytest.mark.parametrize("method", BACKENDS)
@pytest.mark.parametrize("loss", ["l1", "l2"])
@pytest.mark.parametrize(
    "options", [{}, {"injective": True}, {"coef_bound": 0.4, "intercept": False}, {"coef_bound": 1e6}]
)
def test_back_ends_find_and_prove_the_optimum(poor_start, method, loss, options):
    problem = tiny_problem("gaussian", 1, shared=True)
    result, optimum = solved(problem, method, loss=loss, **options), enumerate_optimum(problem, loss, **options)
    assert (result.status, result.box) == ("optimal", None)
    assert result.objective == pytest.approx(optimum, rel=1e-4)
    assert result.lower_bound <= optimum * (1 + 1e-9)


@pytest.mark.parametrize("method", ["highs", "cpsat"])
@pytest.mark.parametrize(
    ("name", "loss", "injective", "optimum"),
    [
        ("small-12x3-d2", "l2", False, 0.005641025),
        ("small-12x3-d2", "l1", False, 0.0554801),
        ("overlap-14x3-d2", "l2", True, 0.01421494),
        ("overlap-14x3-d2", "l1", True, 0.09587429),
        ("far-optimum-14x3", "l1", False, 0.0589146),
    ],
)
def test_reference_optima(shared, method, name, loss, injective, optimum):
    result = solved(mirsolve.read(shared / f"reference/{name}.csv"), method, loss=loss, injective=injective)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(optimum, rel=2e-4)


@pytest.mark.parametrize("method", BACKENDS)
def test_a_guessed_box_that_cuts_off_the_optimum_claims_only_the_box(method, tmp_path):
    problem = tiny_problem("nearly equal columns", 0, bags=5)
    result = solved(problem, method, loss="l1", textbook=True)
    assert (result.status, result.stop_reason, result.lower_bound) == ("optimal_in_box", "gap closed in box", 0)
    assert result.box_bound > 1.01 * enumerate_optimum(problem, "l1")
    assert "bound in box" in summary(result)
    result.save(tmp_path / "result.json")
    assert mirsolve.Result.load(tmp_path / "result.json") == result
    for change in ({"box": None}, {"box_bound": 0.0}, {"box": {"x1": [7.0, 7.0], "x2": [7.0, 7.0]}}):
        assert mirsolve.verify(problem, replace(result, **change))


def test_a_failure_voids_the_bounds_before_it_and_gives_its_cause(monkeypatch):
    reports = [Report(bound=1.0), Report(ended=True, failed=True, cause="it ran out of memory")]
    monkeypatch.setattr(search, "run_request", lambda *_: reports)
    result = solved(tiny_problem("gaussian", 1), "highs")
    assert (result.status, result.lower_bound, result.stop_reason) == ("feasible", 0, "back end failed")
    assert result.message == "The highs back end failed: it ran out of memory."


@pytest.mark.parametrize("pyomo", [False, True])
def test_a_back_end_that_is_killed_is_named(monkeypatch, pyomo):
    def killed(worker, request):
        os.kill(worker.process.pid, signal.SIGKILL)

    monkeypatch.setattr(processes._Worker, "send", killed)
    problem = tiny_problem("gaussian", 1)
    result = mirsolve.solve_model(mirsolve.build_model(problem)) if pyomo else solved(problem, "highs")
    assert (result.status, result.stop_reason) == ("feasible", "back end failed")
    assert "signal 9" in result.message


def test_a_bound_that_a_solution_beats_is_reported(poor_start, monkeypatch):
    real = search.run_request
    monkeypatch.setattr(search, "run_request", lambda *given: [Report(bound=1e9), *real(*given)])
    with pytest.warns(RuntimeWarning, match="beats the bound"):
        result = solved(tiny_problem("gaussian", 1, bags=8), "highs", textbook=True)
    assert (result.status, result.stop_reason, result.lower_bound) == ("feasible", "bound contradicted", 0)


def test_polishing_after_a_search_in_a_guessed_box_loses_nothing(monkeypatch):
    monkeypatch.setattr("mirsolve.linear.mip.boxes.prove_enclosure", lambda *_: None)
    problem = tiny_problem("equal columns", 0)
    plain, polished = (solved(problem, "highs", polish=polish, time_limit=2) for polish in (False, True))
    assert polished.status == "optimal_in_box"
    assert polished.objective <= plain.objective * (1 + 1e-12)


@pytest.mark.parametrize("method", BACKENDS)
def test_the_time_limit_keeps_the_best_solution(method):
    problem = mirsolve.generate("planted", bags=300, size=3, features=3, seed=0)
    result = solved(problem, method, time_limit=0.4)
    assert (result.status, result.stop_reason) == ("feasible", "time limit")


def test_ctrl_c_keeps_the_best_solution_and_ends_the_back_end(monkeypatch):
    workers, reports = [], processes._Worker.reports

    def interrupted(worker, request, clock):
        if request is not None:
            workers.append(worker)
            os.kill(os.getpid(), signal.SIGINT)
        return reports(worker, request, clock)

    monkeypatch.setattr(processes._Worker, "reports", interrupted)
    result = solved(mirsolve.generate("planted", bags=100, size=3, features=2, seed=0), "highs")
    assert (result.status, result.stop_reason) == ("feasible", "interrupt")
    assert [worker.alive for worker in workers] == [False]


def test_an_absent_scip_names_its_install_command(monkeypatch):
    monkeypatch.setattr(processes, "find_spec", lambda name: None)
    with pytest.raises(mirsolve.MirsolveError, match=r"pip install .*\[scip\]"):
        solved(tiny_problem("gaussian", 0), "scip")


def test_the_size_limit_is_stated(monkeypatch):
    monkeypatch.setattr("mirsolve.linear.mip.formulation.MOST_ROWS", 5)
    with pytest.raises(mirsolve.InputError, match="up to 5 rows"):
        solved(tiny_problem("gaussian", 0), "highs")


BOTH_SOLVERS = """
import highspy, mirsolve
from ortools.sat.python import cp_model

highs = highspy.Highs()
highs.silent()
highs.maximize(highs.addIntegral(ub=2.5))
model = cp_model.CpModel()
model.maximize(model.new_int_var(0, 2, "x"))
solver = cp_model.CpSolver()
solver.solve(model)
assert highs.getObjectiveValue() == solver.objective_value == 2
problem = mirsolve.generate("planted", bags=7, size=2, features=1, seed=0)
print(*(mirsolve.solve(problem, method=method, threads=1).status for method in ("highs", "cpsat")))
"""


@pytest.mark.parametrize("first", ["highspy", "ortools.sat.python.cp_model"])
def test_both_solvers_work_in_either_order_of_import(first):
    script = f"import {first}{BOTH_SOLVERS}"
    outcome = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (outcome.stdout, outcome.stderr) == ("optimal optimal\n", "")
