"""Files written by each format version must go on opening. Never regenerate them: add a folder for a new version."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mirsolve
from mirsolve.cli import main

each_version = pytest.mark.parametrize("folder", sorted(Path(__file__).with_name("stored").iterdir()))


def run(*arguments):
    outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output


@each_version
def test_problems_results_and_models_open(folder):
    problem, binary = (mirsolve.read(folder / f"problem.{suffix}") for suffix in ("json", "npz"))
    assert np.array_equal(problem.features, binary.features)
    assert np.array_equal(problem.truth.primaries, binary.truth.primaries)
    for name in ("result.json", "target.json"):
        run("verify", folder / "problem.json", folder / name)
    stored = json.loads((folder / "model.json").read_text())
    expected = problem.features @ list(stored["coefficients"].values()) + stored["intercept"]
    assert mirsolve.Model.load(folder / "model.json").predict(problem.features) == pytest.approx(expected)


@each_version
def test_a_batch_rebuilds_its_table(folder, tmp_path):
    shutil.copytree(folder / "batch", tmp_path / "batch")
    run("bench", "-o", tmp_path / "batch")
    (row,) = pd.read_csv(tmp_path / "batch" / "runs.csv").itertuples()
    assert row.status == "optimal"
    assert row.objective == pytest.approx(mirsolve.Result.load(folder / "result.json").objective)
