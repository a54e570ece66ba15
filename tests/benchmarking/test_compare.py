import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import mirsolve
from mirsolve.benchmarking.models import Linear
from mirsolve.cli import main
from mirsolve.generators.generate import save_splits

PROBLEM = mirsolve.generate("planted", bags=12, features=2, seed=3)


@pytest.fixture
def file(tmp_path):
    return str(save_splits({"train": PROBLEM}, tmp_path / "bags.csv")["train"])


def compare(*arguments):
    return CliRunner().invoke(main, ["compare", *map(str, arguments), "--quiet"])


def alter(monkeypatch, method, change):
    def solve(_, problem, **options):
        result = mirsolve.solve(problem, **options)
        return change(result) if options["method"] == method and problem.n_bags == PROBLEM.n_bags else result

    monkeypatch.setattr(Linear, "solve", solve)


def test_the_table_agrees_with_solve_and_reads_the_truth_beside_the_file(file):
    table = mirsolve.compare(file, ["bnb", "insmir"], loss="l1").set_index("method")
    best, baseline = (mirsolve.solve(PROBLEM, method=method, loss="l1") for method in table.index)
    assert table.loc["insmir", "gap_to_optimum"] == pytest.approx(1 - best.objective / baseline.objective, abs=1e-4)
    planted = PROBLEM.instance_ids[PROBLEM.truth.primaries]
    assert table.loc["insmir", "accuracy"] == np.mean(baseline.to_frame()["instance"] == planted)


def test_the_target_model_reduces_a_formula_in_its_own_way(tmp_path):
    (tmp_path / "f.cnf").write_text("p cnf 3 2\n1 2 3 0\n-1 -2 3 0\n")
    outcome = compare(tmp_path / "f.cnf", "--model", "target", "--methods", "auto", "--json")
    assert [(run["status"], run["consistent"]) for run in json.loads(outcome.stdout)["runs"]] == [("optimal", True)]
    noisy = mirsolve.generate("target", bags=10, features=2, noise=0.05, link="exponential")
    table = mirsolve.compare(noisy, "bnb,search", model="target", link="exponential", time_limit=5)
    assert table["optimum"][1] == pytest.approx(mirsolve.target(noisy, link="exponential").objective, rel=1e-3)
    assert table["conflict"].isna().all()


def test_the_command_prints_saves_and_plots(file, tmp_path):
    outcome = compare(file, "--methods", "bnb,pir:nonsense", "--plot", tmp_path / "p.png", "-o", tmp_path / "t.json")
    assert outcome.exit_code == 0
    assert "The optimum is proven" in outcome.stdout
    assert "no setting 'nonsense'" in outcome.stdout
    assert [run["status"] for run in json.loads((tmp_path / "t.json").read_text())["runs"]] == ["optimal", "error"]
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "lie",
    [
        lambda result: replace(result, status="optimal", lower_bound=result.objective, gap=0.0),
        lambda result: replace(result, objective=0.0),
    ],
)
def test_a_lying_method_is_reported_first(file, monkeypatch, lie):
    alter(monkeypatch, "insmir", lie)
    outcome = compare(file, "--methods", "bnb,insmir")
    assert outcome.exit_code == 1
    assert outcome.stdout.startswith("CONFLICT")
    assert "bags.csv: insmir" in outcome.stdout


def test_an_interrupt_keeps_the_rows_so_far(file, monkeypatch):
    alter(monkeypatch, "insmir", lambda result: replace(result, stop_reason="interrupt"))
    outcome = compare(file, "--methods", "aggmir,insmir,bnb", "--json")
    assert outcome.exit_code == 130
    assert [run["method"] for run in json.loads(outcome.stdout)["runs"]] == ["aggmir", "insmir"]


@pytest.mark.parametrize("options", [("--methods", "bb"), ("--plot", "p.doc"), ("-o", "t.doc"), ("--time-limit", "-1")])
def test_bad_options_are_refused(file, options):
    outcome = compare(file, *options)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
