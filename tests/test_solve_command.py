"""`mirsolve solve` and `mirsolve verify`, as a user meets them."""

import json
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

import mirsolve
from mirsolve.cli import COMMANDS, main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def planted_file(folder, **shape):
    mirsolve.write(mirsolve.generate("planted", seed=1, **shape), folder / "bags.csv")
    return folder / "bags.csv"


@pytest.fixture
def solved(tmp_path):
    data = planted_file(tmp_path, bags=15, size=3, features=2, pool=25)
    outcome = run("solve", data, "--injective", "--json", "-o", tmp_path / "result.json")
    assert outcome.exit_code == 0
    return data, tmp_path / "result.json", json.loads(outcome.stdout)


def test_the_printed_result_is_the_saved_one_and_verifies(solved):
    data, saved, printed = solved
    assert json.loads(saved.read_text()) == printed
    assert (printed["status"], printed["method"], printed["format_version"]) == ("optimal", "auto", 1)
    assert set(printed["assignment"][0]) == {"bag", "instance", "prediction", "residual", "runner_up", "margin"}
    assert run("verify", data, saved).exit_code == 0


ALTERATIONS = {
    "objective": lambda result: result.update(objective=result["objective"] * (1 - 1e-6)),
    "primary": lambda result: result["assignment"][3].update(instance=result["assignment"][3]["runner_up"]),
    "coefficient": lambda result: result["coefficients"].update(x1=result["coefficients"]["x1"] + 1e-6),
    "intercept": lambda result: result.update(intercept=result["intercept"] + 1e-6),
    "bound": lambda result: result.update(lower_bound=result["objective"] * 1.01),
    "missing bag": lambda result: result["assignment"].pop(),
    "status": lambda result: result.update(status="infeasible"),
}


@pytest.mark.parametrize("alteration", ALTERATIONS)
def test_verify_rejects_an_altered_result(solved, alteration):
    data, saved, result = solved
    ALTERATIONS[alteration](result)
    saved.write_text(json.dumps(result))
    assert run("verify", data, saved).exit_code == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("bag,x,label\na,1,2\na,nan,2\nb,2,3\n", "line 3"),
        ("bag,x,label\na,1,2\nb,2,inf\n", "line 3"),
        ("bag,x,label\na,1,2\na,3,4\n", "'a'"),
    ],
)
def test_bad_input_is_named(tmp_path, text, cause):
    (tmp_path / "bad.csv").write_text(text)
    outcome = run("solve", tmp_path / "bad.csv")
    assert outcome.exit_code == 2
    assert "bad.csv" in outcome.stderr
    assert cause in outcome.stderr


@pytest.mark.parametrize("option", ["--gap=-1", "--time-limit=nan", "--threads=0", "--coef-bound=-2", "--seed=-1"])
def test_a_bad_option_is_named(solved, option):
    outcome = run("solve", solved[0], option)
    assert outcome.exit_code == 2
    assert option.split("=")[0] in outcome.stderr


def test_an_output_never_replaces_the_input_and_is_checked_first(solved):
    data = solved[0]
    before = data.read_bytes()
    for output in (data, data.parent / "missing" / "result.json"):
        outcome = run("solve", data, "-o", output)
        assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert data.read_bytes() == before


def test_crowded_bags_are_named(tmp_path):
    (tmp_path / "bags.csv").write_text("bag,instance,x,label\na,p,1,1\nb,p,1,2\nc,q,2,3\nc,r,3,3\n")
    outcome = run("solve", tmp_path / "bags.csv", "--injective", "-o", tmp_path / "result.json")
    assert outcome.exit_code == 1
    assert "infeasible" in outcome.stdout
    assert "('a', 'b')" in outcome.stdout
    assert run("verify", tmp_path / "bags.csv", tmp_path / "result.json").exit_code == 0


def test_ctrl_c_keeps_the_best_result(tmp_path):
    data, saved = planted_file(tmp_path, bags=300, size=3, features=13, noise=0.3), tmp_path / "result.json"
    command = [sys.executable, "-m", "mirsolve", "solve", data, "--method", "bnb", "--time-limit", "100", "-o", saved]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "incumbent" in line)
        process.send_signal(signal.SIGINT)
        printed, _ = process.communicate()
    assert process.returncode == 130
    assert "feasible (interrupt)" in printed
    assert run("verify", data, saved).exit_code == 0


def test_help_loads_no_heavy_library():
    script = "import sys; from mirsolve.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert set(COMMANDS) <= set(words)
    assert not {"numba", "numpy", "pandas", "matplotlib", "pyomo"} & set(words)
