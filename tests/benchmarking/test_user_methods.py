"""Users' own functions, in real sandboxes."""

import json
import os
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mirsolve
from mirsolve.benchmarking.choices import parse_methods
from mirsolve.cli import main

PROBLEM = mirsolve.generate("planted", bags=12, features=2, seed=3)
SLOPES = [0.5, -1.0]


def least_loss(coefficients, intercept):
    residuals = np.repeat(PROBLEM.labels, PROBLEM.sizes) - PROBLEM.features @ coefficients - intercept
    return np.minimum.reduceat(residuals**2, PROBLEM.offsets[:-1]).mean()


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mirsolve.write(PROBLEM, "bags.json")


def by_seed(problem, time_limit, seed):
    """A behaviour for each seed, so that one sandbox shows them all."""
    names = problem.feature_names
    problem.labels[:] = 0
    if seed == 4:
        raise ValueError(f"no luck in {time_limit:g} s")
    if seed == 5:
        sys.exit(3)
    print("noise")
    return [
        (SLOPES, 0.25),
        (pd.Series(SLOPES, names)[::-1], np.array([0.25])),
        (np.array(SLOPES)[:, None], 0.25),
        mirsolve.solve(PROBLEM, method="insmir", loss="l1"),
        *[None] * 3,
        ([np.nan, 1], 0),
        ([1, 2, 3], 0),
        ({"other": 1}, 0),
        (["1", "2"], 0),
        (SLOPES, None),
        ([500, 0], 0),
    ][seed]


def test_a_function_is_scored_by_us_and_nonsense_costs_one_row():
    table = mirsolve.compare(PROBLEM, [by_seed, "insmir"], seeds=13, time_limit=9, coef_bound=100, threads=1)
    mine = table[table["method"] == "by_seed"]
    fitted = mirsolve.solve(PROBLEM, method="insmir", loss="l1")
    expected = [least_loss(SLOPES, 0.25)] * 3 + [least_loss(fitted.coefficients_for(PROBLEM), fitted.intercept)]
    assert list(mine["objective"][:4]) == pytest.approx(expected)
    assert list(mine["status"]) == ["feasible"] * 4 + ["error"] * 9
    assert "ValueError: no luck in 9 s (by_seed, line" in mine["message"][4]
    causes = ["SystemExit", "returned None", "2 finite", "2 finite", "'other'", "2 finite", "intercept None", "bound"]
    assert [cause in message for cause, message in zip(causes, mine["message"][5:], strict=True)] == [True] * 8
    assert set(table["status"][13:]) == {"feasible"}
    assert table["conflict"].isna().all()


def test_a_hang_or_a_crash_costs_one_row_in_compare():
    def unlucky(problem, time_limit, seed):
        time.sleep(999) if seed == 0 else os.abort()

    table = mirsolve.compare(PROBLEM, [{"method": unlucky, "time_limit": 0.1, "grace": 0.1}, "bnb"], seeds=2)
    assert list(table["status"]) == ["overtime", "crashed", "optimal", "optimal"]
    assert "in unlucky" in table["message"][1]


def test_bench_resumes_a_file_and_repeats_it_once_a_helper_is_edited():
    Path("suite/lib").mkdir(parents=True)
    Path("suite/lib/numbers.py").write_text("SLOPE = 1")
    Path("suite/Mine.py").write_text(
        "def Flat(problem, time_limit, seed, level):\n from lib.numbers import SLOPE\n return [SLOPE, 0], level"
    )
    Path("suite/s.toml").write_text('methods = ["Mine.py::Flat:level=2"]\n[[problems]]\nfiles = ["../bags.json"]')

    def bench():
        outcome = CliRunner().invoke(main, ["bench", "suite/s.toml", "-o", "out"], catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        return outcome.stderr.split(".")[0], pd.read_csv("out/runs.csv")

    assert [bench()[0], bench()[0]] == ["Runs to make: 1", "Runs to make: 0"]
    Path("suite/lib/numbers.py").write_text("SLOPE = 3")
    _, table = bench()
    assert table[["method", "current"]].values.tolist() == [["Flat:level=2", False], ["Flat:level=2", True]]
    assert list(table["objective"]) == pytest.approx([least_loss([1, 0], 2), least_loss([3, 0], 2)])
    assert mirsolve.verify(PROBLEM, mirsolve.Result.load(Path("out", table["solution"][1]))) == []


NOTEBOOK = """
import dataclasses, numpy as np
NAMES = {"a", "b", "c", "d"}
@dataclasses.dataclass
class Settings:
    rate: float = 0.5
def helper(x): return x * 2 if x else helper(1)
def method(problem, time_limit, seed, steps=10):
    return np.fft.fft([helper(Settings().rate), len(NAMES), seed in {"x", "y", "z"}]), 0
"""


def digest(cell, **settings):
    names = {"__name__": "__main__"}
    exec(cell, names)
    return parse_methods({"method": names["method"], **settings})[0].function.digest


def test_a_callable_is_known_by_what_it_does_and_not_by_its_session():
    edits = [("x * 2", "x * 3"), ("0.5", "0.6"), ('"d"', '"e"'), ("steps=10", "steps=11"), ("]), 0", "]), 1")]
    digests = {digest(NOTEBOOK), digest(NOTEBOOK, steps=5), *(digest(NOTEBOOK.replace(*edit)) for edit in edits)}
    assert len(digests) == 7
    script = f"\n\n{NOTEBOOK}from mirsolve.benchmarking import choices\n"
    script += "print(choices.parse_methods(method)[0].function.digest)"
    elsewhere = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "1"})
    assert elsewhere.decode().strip() == digest(NOTEBOOK, time_limit=3)


def test_functions_and_their_modules_travel_to_dask_workers(monkeypatch):
    distributed = pytest.importorskip("distributed")
    from mirsolve.base import dask_client

    Path("lab").mkdir()
    Path("lab/__init__.py").write_text("LEVEL = 2")
    Path("lab/methods.py").write_text("from . import LEVEL\ndef flat(problem, **_): return [0, 0], LEVEL")
    names, connect = {"__name__": "__main__"}, dask_client.connect
    exec("LEVEL = 3\ndef cell(problem, slope, **_): return [slope, 0], LEVEL", names)

    def hide_then_connect(address):
        Path("lab").rename("gone")
        return connect(address)

    monkeypatch.setattr(dask_client, "connect", hide_then_connect)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, scheduler_port=0, **loopback) as local:
        methods = ["lab.methods.flat", partial(names["cell"], slope=1)]
        table = mirsolve.bench("bags.json", methods, scheduler=local.scheduler_address, output="out")
    assert list(table["method"]) == ["flat", "cell"]
    assert list(table["objective"]) == pytest.approx([least_loss([0, 0], 2), least_loss([1, 0], 3)])


def test_a_script_that_compares_itself_does_not_recurse():
    Path("me.py").write_text("import mirsolve\ndef f(): ...\nmirsolve.compare('bags.json', 'me.py::f')")
    outcome = CliRunner().invoke(main, ["compare", "bags.json", "--methods", "me.py::f", "--json", "-q"])
    assert "__main__" in json.loads(outcome.stdout)["runs"][0]["message"]


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("absent.py::f", {}, "Cannot read absent.py"),
        ("absent.module.f", {}, "no module 'absent.module'"),
        (partial(by_seed, lock=threading.Lock()), {}, "cannot be sent"),
        ([lambda: 1, lambda: 2], {}, "Two methods are named"),
        (by_seed, {"model": "target"}, "needs --model linear"),
    ],
)
def test_a_method_that_cannot_run_is_refused_at_once(method, options, message):
    with pytest.raises(mirsolve.InputError, match=message):
        mirsolve.compare(PROBLEM, method, **options)


def test_a_misnamed_or_misdeclared_function_says_what_to_write():
    Path("slips.py").write_text("def short(problem): return 1")
    missing, short = mirsolve.compare(PROBLEM, "slips.py::shrot,slips.py::short")["message"]
    assert missing == "There is no function 'shrot'. The module has: short."
    assert short.startswith("It cannot be called as short(problem, time_limit=..., seed=...)")
    with pytest.raises(mirsolve.InputError, match=r"slips\.py::function"):
        mirsolve.compare(PROBLEM, "slips.py:short")
