"""The library in instances/ is what its index says."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import click
import numpy as np
import pytest

import mirsolve
from mirsolve.benchmarking.models import MODELS
from mirsolve.benchmarking.planning import plan
from mirsolve.generators.catalogue import FAMILIES

library = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "library.py")))
FOLDER, ROWS = library.LIBRARY, library.read_index()
STORED = {row["file"]: row for row in ROWS if row["file"]}
ONE_A_FOLDER = {Path(file).parent: row for file, row in reversed(STORED.items())}


def label(row):
    return f"{row['name']}-{row['loss']}" + "-injective" * (row["injective"] == "true")


def test_the_library_is_small_and_covers_every_family():
    assert len(STORED) >= 60
    assert {folder.name for folder in ONE_A_FOLDER} >= set(FAMILIES)
    assert {row["status"] for row in ROWS} == {"optimal", "open", "infeasible"}
    assert sum(path.stat().st_size for path in FOLDER.rglob("*")) < 5_000_000


def test_the_index_describes_the_files():
    facts = {file: library.describe(mirsolve.read(FOLDER / file)) for file in STORED}
    assert [label(row) for row in ROWS if row["file"] and row != row | facts[row["file"]]] == []


@pytest.mark.parametrize("row", ONE_A_FOLDER.values(), ids=label)
def test_the_command_gives_the_file(row, tmp_path):
    made, stored = mirsolve.read(library.regenerate(row, tmp_path)), mirsolve.read(FOLDER / row["file"])
    assert list(made.instance_ids) == list(stored.instance_ids)
    np.testing.assert_array_equal(made.offsets, stored.offsets)
    np.testing.assert_allclose(made.labels, stored.labels, atol=1e-9)
    if "label-cover" not in row["name"]:  # Its basis comes from a factorisation that is not unique.
        np.testing.assert_allclose(made.features, stored.features, atol=1e-9)


@pytest.mark.parametrize("row", [row for row in ROWS if row["file"] and row["quick"] == "true"], ids=label)
def test_quick_rows_are_proved_again(row):
    model, problem = MODELS[row["model"]], mirsolve.read(FOLDER / row["file"])
    result = model.solve(problem, threads=1, seed=1, **library.goal(row))
    assert result.status == row["status"]
    assert mirsolve.verify(problem, result) == []
    if row["status"] == "optimal":
        zero, best = (1e-6 * problem.label_scale) ** (1 if result.loss == "l1" else 2), float(row["best_known"])
        assert result.objective == pytest.approx(best, rel=1e-4, abs=zero)
        assert result.lower_bound <= best * (1 + 1e-6) + zero
        assert float(row["lower_bound"]) <= result.objective * (1 + 1e-6) + zero


@pytest.mark.parametrize("model", MODELS)
def test_bench_finds_the_problems_of_its_model_and_nothing_else(model, tmp_path):
    tasks = plan([FOLDER], ["auto"], {"model": model}, {}, tmp_path)
    expected = [str(FOLDER / file) for file, row in STORED.items() if row["model"] == model]
    assert sorted(task.instance.files["data"] for task in tasks) == sorted(expected)


def test_bench_keeps_a_problem_that_is_named_like_an_index(tmp_path):
    (tmp_path / "index.csv").write_text("bag,label,x\n1,2,3\n")
    assert [task.instance.name for task in plan([tmp_path], ["auto"], {}, {}, tmp_path / "out")] == ["index.csv"]


def test_a_rebuild_keeps_the_better_values_for_the_same_numbers():
    old = {"name": "a", "checksum": "same", "best_known": "2.0", "lower_bound": "0.5", "status": "open"}
    run = {"status": "feasible", "objective": 3.0, "lower_bound": 1.0, "planted_objective": None}
    run |= {"conflict": None, "exact_fit": 1e-12, "seconds": 1.0}
    for checksum, bound, expected in [("same", 1.0, "open"), ("same", 2.0, "optimal"), ("other", 0.1, "open")]:
        row = library.merged(old, {"checksum": checksum}, run | {"lower_bound": bound})
        assert (row["best_known"], row["lower_bound"], row["status"]) == (2 + (checksum == "other"), bound, expected)
    assert library.merged(old, {"checksum": "same"}, run | {"lower_bound": 0.1})["lower_bound"] == 0.5
    with pytest.raises(click.ClickException, match="but a solution of 2"):
        library.merged(old, {"checksum": "same"}, run | {"lower_bound": 2.5})
