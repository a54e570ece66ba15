"""`solve --certificate` and `verify --certificate`, and the certificates that were stored."""

import ast
import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import mirsolve
from mirsolve.cli import main
from mirsolve.engine import checker

STORED = Path(__file__).parents[2] / "stored"
SAMPLES = STORED / "v2" / "certificates"


def run(*arguments, code=0):
    outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == code, outcome.output
    return outcome.output


def test_the_bound_is_verified_only_with_its_own_certificate(path, tmp_path):
    data, result = SAMPLES / "problem.csv", tmp_path / "result.json"
    run("solve", data, "--ignore", "cost", "--certificate", path, "-o", result)
    assert "the status optimal is proved" in run("verify", data, result, "--certificate", path)
    assert json.loads(run("verify", data, result, "--certificate", path, "--json"))["bound_verified"] is True
    assert json.loads(run("verify", data, result, "--json")) == {
        "verified": True,
        "faults": [],
        "bound_verified": False,
    }
    other = json.loads(run("verify", data, result, "--certificate", SAMPLES / "boxes-l1.cert", "--json", code=1))
    assert (other["verified"], other["bound_verified"]) == (False, False)
    assert "is not a certificate" in run("verify", data, result, "--certificate", result, code=2)
    assert "Cannot read" in run("verify", data, result, "--certificate", tmp_path / "missing", code=2)


def test_a_gap_that_is_left_is_stated(path, tmp_path):
    data, result = SAMPLES / "problem.csv", tmp_path / "result.json"
    run("solve", data, "--method", "pir", "--certificate", path, "-o", result)
    assert "not certified optimal" in run("verify", data, result, "--certificate", path)


def test_saved_column_options_outlast_a_separator_and_a_conversion(path, tmp_path):
    data, result, copy = tmp_path / "data.csv", tmp_path / "result.json", tmp_path / "copy.json"
    data.write_text((SAMPLES / "problem.csv").read_text().replace("cost", "price"))
    run("solve", data, "--cost", "price", "--certificate", path, "-o", result)
    run("convert", data, copy, "--cost", "price")
    assert "is proved" in run("verify", data, result, "--separator", ",", "--certificate", path)
    assert "is proved" in run("verify", copy, result, "--certificate", path)


def test_verify_names_what_it_takes():
    problem, saved = mirsolve.read(SAMPLES / "problem.csv"), SAMPLES / "boxes-l2.json"
    with pytest.raises(mirsolve.InputError, match="takes a result"):
        mirsolve.verify(problem, saved)
    with pytest.raises(mirsolve.InputError, match="takes a Problem"):
        mirsolve.verify(problem.features, mirsolve.Result.load(saved))


def test_bad_paths_and_results_of_other_commands_are_refused(path, tmp_path):
    data = tmp_path / "problem.csv"
    data.write_bytes((SAMPLES / "problem.csv").read_bytes())
    assert "also the input" in run("solve", data, "--certificate", data, code=2)
    assert "same name" in run("solve", data, "--certificate", path, "-o", path, code=2)
    target = STORED / "v1" / "problem.json", STORED / "v1" / "target.json"
    assert "Only the results of `solve`" in run("verify", *target, "--certificate", path, code=2)


@pytest.mark.parametrize("name", ["boxes-l1", "boxes-l2", "primaries-l1", "primaries-l2"])
def test_stored_certificates_still_hold(name):
    files = SAMPLES / "problem.csv", SAMPLES / f"{name}.json", "--certificate", SAMPLES / f"{name}.cert"
    assert "the status optimal is proved" in run("verify", *files)


def test_the_checker_imports_only_itself_the_standard_library_and_numpy():
    nodes = [
        node for file in Path(checker.__file__).parent.glob("*.py") for node in ast.walk(ast.parse(file.read_text()))
    ]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.level != 1]
    assert {name.partition(".")[0] for name in names} - sys.stdlib_module_names == {"numpy"}
