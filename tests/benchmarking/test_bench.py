"""Real processes: these tests crash, freeze and kill them."""

import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

import mirsolve
from mirsolve.cli import main
from mirsolve.generators.generate import save_splits

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
# No method proves this problem, so `bnb` takes its whole time limit.
HARD = {"bags": 200, "size": 5, "features": 15, "noise": 1.0}


def save(path, **parameters):
    return save_splits({"train": mirsolve.generate("planted", **parameters)}, path)["train"]


def saved_rows(folder):
    return {path.name: path.read_bytes() for path in (folder / "rows").glob("[!.]*.json")}


def sandboxes(parent):
    alive = (child for child in parent.children(recursive=True) if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in alive if "mirsolve.benchmarking.worker" in child.cmdline()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


SABOTAGE = """
import os, time, mirsolve.linear.solve

def solve(problem, method, real=mirsolve.solve, **options):
    if problem.n_bags > 100 and method == "pir":
        os.kill(os.getpid(), 9)
    if problem.n_bags > 100 and method != "insmir":
        hoard = b"x" * 10**9 if method == "aggmir" else None
        time.sleep(999)
    return real(problem, method="insmir", **options)

mirsolve.linear.solve.solve = solve
"""


def test_failures_become_rows_and_the_batch_goes_on(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "bad.csv").write_text("bag,label,x\n1,2,3\n1,5,4\n")
    good, out = save(tmp_path / "=good.csv", **HARD), tmp_path / "out"
    table = mirsolve.bench(good, "pir,bpmir:time_limit=0.1:grace=0.1,aggmir:memory_limit=800,insmir", output=out)
    assert list(table["status"]) == ["crashed", "overtime", "out_of_memory", "feasible"]
    assert "signal 9" in table["message"][0]
    assert not sandboxes(psutil.Process())

    table = mirsolve.bench(tmp_path, "insmir", output=out).set_index(["instance", "method"])
    assert len(table) == 5
    assert "bad.csv, line" in table.loc[("bad.csv", "insmir"), "message"]
    row = table.loc[("=good.csv", "insmir")]
    assert row["objective"] == pytest.approx(mirsolve.solve(mirsolve.read(good), method="insmir").objective)
    assert mirsolve.verify(mirsolve.read(good), mirsolve.Result.load(out / row["solution"])) == []
    assert row["peak_memory_mb"] > 20
    assert "numpy" in row["versions"]

    stored = out / "rows" / f"{row['run']}.json"
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"lower_bound": row["objective"] * 2}))
    rebuilt = CliRunner().invoke(main, ["bench", "-o", str(out)])
    assert (rebuilt.exit_code, rebuilt.stdout[:8]) == (1, "CONFLICT")


def test_a_batch_resumes_after_ctrl_c_sigterm_and_a_kill(tmp_path, launch, wait_for):
    file, out = save(tmp_path / "hard.npz", **HARD), tmp_path / "out"
    command = ["mirsolve", "bench", file, "--methods", "bnb", "--time-limit", 0.3, "--seeds", 8, "-o", out]
    finished = {}
    for ending, code in ((signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -signal.SIGKILL)):
        process = launch(*command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        wait_for(lambda before=finished: len(saved_rows(out)) > len(before))
        (child,) = sandboxes(process)
        process.send_signal(ending)
        assert process.wait() == code
        wait_for(lambda child=child: has_ended(child))
        assert finished.items() < saved_rows(out).items()
        finished = saved_rows(out)
    made = []
    table = mirsolve.bench(file, "bnb", time_limit=0.3, seeds=8, jobs=2, output=out, on_row=made.append)
    assert len(made) == 8 - len(finished) > 0
    assert finished.items() < saved_rows(out).items()
    assert list(pd.read_csv(out / "runs.csv")["seed"]) == list(range(8))
    assert set(table["stop_reason"]) == {"time limit"}


def test_a_dask_batch_survives_a_lost_worker_and_needs_no_shared_disk(tmp_path, launch, wait_for, monkeypatch):
    distributed = pytest.importorskip("distributed")
    from mirsolve.benchmarking import cluster

    file, out = save(tmp_path / "hard.csv", **HARD), tmp_path / "out"
    submit, submitted = cluster._submit, []

    def submit_then_hide(client, task):
        submitted.append(submit(client, task))
        if len(submitted) == 4:
            file.unlink()
        return submitted[-1]

    monkeypatch.setattr(cluster, "_submit", submit_then_hide)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, scheduler_port=0, processes=True, **loopback) as local:
        options = ["--host", "127.0.0.1", "--nthreads", 1, "--no-nanny", "--no-dashboard"]
        options += ["--dashboard-address", "127.0.0.1:0"]
        workers = [
            launch("distributed.cli.dask_worker", local.scheduler_address, *options, stderr=subprocess.DEVNULL)
            for _ in range(2)
        ]
        local.wait_for_workers(2, timeout=120)
        with ThreadPoolExecutor() as pool:
            settings = {"time_limit": 0.2, "seeds": 4, "scheduler": local.scheduler_address}
            batch = pool.submit(mirsolve.bench, file, "bnb", output=out, **settings)
            (orphan,) = wait_for(lambda: sandboxes(workers[0]))
            workers[0].kill()
    table = batch.result()
    assert not Path(file).exists()
    assert list(table["seed"]) == [0, 1, 2, 3]
    assert set(table["status"]) == {"feasible"}
    assert table["accuracy"].notna().all()
    wait_for(lambda: has_ended(orphan))


def test_after_an_upgrade_old_runs_are_kept_marked_and_made_again(tmp_path, monkeypatch):
    stored, out = Path(__file__).parents[1] / "stored" / "v1", tmp_path / "out"
    shutil.copytree(stored / "batch", out)
    (old_row,) = (out / "rows").iterdir()
    facts = json.loads(old_row.read_text())
    old_row.write_text(json.dumps(facts | {"objective": 1.0, "lower_bound": 1.0}))  # A false optimum.
    monkeypatch.setattr("mirsolve.benchmarking.bench.usable_cores", lambda: 1)
    command = ["bench", str(stored / "problem.json"), "--methods", "bnb,insmir", "--jobs", "2", "-o", str(out)]
    outcome = CliRunner().invoke(main, command)
    assert outcome.exit_code == 0
    assert "another version of mirsolve: 1" in outcome.stderr
    assert "Using --jobs 1" in outcome.stderr
    table = pd.read_csv(out / "runs.csv")
    assert table[["method", "current"]].values.tolist() == [["bnb", False], ["bnb", True], ["insmir", True]]
    assert list(table["optimum"][1:]) == pytest.approx([facts["objective"]] * 2, rel=1e-3)
    assert CliRunner().invoke(main, command).stderr == "Runs to make: 0. Already finished: 2.\n"
