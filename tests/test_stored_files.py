"""Files written by each format version must go on opening. Never regenerate them: add a folder for a new version."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mirsolve
from mirsolve.base.documents import load_document
from mirsolve.cli import main
from mirsolve.targets.result import TargetResult

STORED = Path(__file__).with_name("stored")
V1 = STORED / "v1"


def run(*arguments):
    outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output


def test_problems_results_and_models_of_version_1_open(folder=V1):
    problem, binary = (mirsolve.read(folder / f"problem.{suffix}") for suffix in ("json", "npz"))
    assert np.array_equal(problem.features, binary.features)
    assert np.array_equal(problem.truth.primaries, binary.truth.primaries)
    for name in ("result.json", "target.json"):
        run("verify", folder / "problem.json", folder / name)
    stored = json.loads((folder / "model.json").read_text())
    expected = problem.features @ list(stored["coefficients"].values()) + stored["intercept"]
    assert mirsolve.Model.load(folder / "model.json").predict(problem.features) == pytest.approx(expected)


def test_a_batch_rebuilds_its_table(tmp_path, folder=V1):
    shutil.copytree(folder / "batch", tmp_path / "batch")
    run("bench", "-o", tmp_path / "batch")
    (row,) = pd.read_csv(tmp_path / "batch" / "runs.csv").itertuples()
    assert row.status == "optimal"
    assert row.objective == pytest.approx(mirsolve.Result.load(folder / "result.json").objective)


@pytest.mark.parametrize("path", sorted(STORED.glob("v[2-9]/*.*")), ids=lambda path: path.name)
def test_every_later_sample_opens_whole(path, tmp_path):
    saved = json.loads(path.read_bytes()) if path.suffix == ".json" else {}
    if "format_version" in saved and "format" not in saved:
        document = load_document(path, result=mirsolve.Result, model=mirsolve.Model, target=TargetResult)
        again = json.loads(document.to_json())
    else:
        problem = mirsolve.read(path)
        mirsolve.write(problem, tmp_path / "again.json")
        again = json.loads((tmp_path / "again.json").read_bytes())
        assert len(again["bags"]) == problem.n_bags > 0
    assert {name: again[name] for name in saved} == saved
