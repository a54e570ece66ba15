import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from mirsolve import InputError, files, generate, generate_splits, read
from mirsolve.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda words: CliRunner().invoke(main, ["generate", *words.split()])


def names(folder):
    return {path.name for path in folder.iterdir()}


@pytest.mark.parametrize("family", ["planted", "dictatorship", "label-cover", "3sat"])
def test_the_command_and_the_function_have_the_same_defaults(run, tmp_path, family):
    assert run(f"{family} -o bags.npz").exit_code == 0
    assert names(tmp_path) == {"bags.npz"}
    written, expected = read("bags.npz"), generate(family)
    assert np.array_equal(written.features, expected.features)
    assert np.array_equal(written.instance_ids, expected.instance_ids)


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_our_formats_carry_the_truth(run, tmp_path, suffix):
    run(f"planted --seed 3 -o bags{suffix}")
    assert names(tmp_path) == {f"bags{suffix}"}
    assert np.array_equal(read(f"bags{suffix}").truth.primaries, generate("planted", seed=3).truth.primaries)


def test_a_table_has_its_truth_beside_it(run, tmp_path):
    run("planted --bags 20 --noise 0 --overlap 0.3 --min-size 2 -o bags.csv")
    problem, truth = read("bags.csv"), json.loads((tmp_path / "bags.truth.json").read_text())
    assert problem.feature_names == tuple(truth["coefficients"]) == ("x1", "x2", "x3")
    predictions = problem.features @ list(truth["coefficients"].values()) + truth["intercept"]
    by_id = dict(zip(problem.instance_ids, predictions, strict=True))
    assert [primary["bag"] for primary in truth["assignment"]] == list(problem.bag_ids)
    assert [by_id[primary["instance"]] for primary in truth["assignment"]] == pytest.approx(problem.labels)


def test_held_out_rows_go_beside_the_output(run, tmp_path):
    outcome = run("synthetic --bags 10 --held-out 4 -o k.5.csv.gz")
    assert names(tmp_path) == {"k.5.csv.gz", "k.5.validation.csv.gz", "k.5.test.csv.gz", "k.5.truth.json"}
    assert "k.5.test.csv.gz: 4 labelled instances" in outcome.stderr
    expected = generate_splits("synthetic", bags=10, held_out=4)["test"]
    assert np.array_equal(read("k.5.test.csv.gz").labels, expected.labels)


def test_a_formula_file_is_reduced(run, tmp_path):
    (tmp_path / "f.cnf").write_text("p cnf 3 2\n1 -2 0\n1 2 3 0\n")
    assert run("3sat --cnf f.cnf -o f.csv --quiet").output == ""
    assert read("f.csv").sizes.tolist() == [1, 2, 2, 2, 2, 3]
    assert "Omit them" in run("3sat --cnf f.cnf --variables 5 -o f.csv").stderr


@pytest.mark.parametrize("output", ["rows.test.csv", "rows.csv"])
def test_no_output_replaces_the_input(run, tmp_path, output):
    text = "x,label\n" + "".join(f"{row},{row}\n" for row in range(100))
    (tmp_path / "rows.test.csv").write_text(text)
    outcome = run(f"grouped --table rows.test.csv -o {output}")
    assert outcome.exit_code == 2
    assert "also the input" in outcome.stderr
    assert names(tmp_path) == {"rows.test.csv"}
    assert (tmp_path / "rows.test.csv").read_text() == text


def test_a_failure_in_the_last_file_leaves_none(run, tmp_path, monkeypatch):
    write = files.write

    def failing_write(problem, path):
        if ".test." in path.name:
            raise InputError("The disk is full.")
        write(problem, path)

    monkeypatch.setattr(files, "write", failing_write)
    assert "disk is full" in run("synthetic --bags 5 --held-out 2 -o bags.csv").stderr
    assert names(tmp_path) == set()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("planted -o bags.xyz", ".parquet"),
        ("planted -o absent/bags.csv", "missing"),
        ("planted --bags 0 -o bags.csv", "--bags"),
        ("grouped --table absent.csv -o bags.csv", "absent.csv"),
    ],
)
def test_bad_usage_exits_with_2(run, tmp_path, words, message):
    outcome = run(words)
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert names(tmp_path) == set()


def test_help_loads_no_array_library():
    command = [sys.executable, "-X", "importtime", "-m", "mirsolve", "generate", "planted", "--help"]
    outcome = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--overlap" in outcome.stdout
    assert "numpy" not in outcome.stderr
