"""Signals, failing streams and dying children, in real processes."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import mirsolve
from mirsolve.base.clock import Clock
from mirsolve.base.workers import Worker, WorkerDiedError
from mirsolve.engine.milp import processes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses POSIX signals, terminals and /dev/full")
# Runs a command, and does ACTION as soon as its solver is ready for Ctrl-C.
DISTURBED = """
import contextlib, os, signal, sys
from mirsolve.base.clock import Clock
from mirsolve.cli import main

@contextlib.contextmanager
def disturbed(clock, catching=Clock.catching_interrupts):
    with catching(clock):
        ACTION
        yield
    os.kill(os.getpid(), signal.SIGTERM)

Clock.catching_interrupts = disturbed
main()
"""


@pytest.fixture
def file(tmp_path):
    bags = np.random.default_rng(0).normal(size=(12, 2, 1))
    mirsolve.write(mirsolve.Problem.from_bags(bags, abs(bags[:, 0, 0]), feature_names=["ΔG"]), tmp_path / "bags.json")
    return tmp_path / "bags.json"


def run(*arguments, **settings):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run([sys.executable, *map(str, arguments)], **streams | settings)


@pytest.mark.parametrize(("command", "name"), [("solve", "SIGTERM"), ("fit", "SIGHUP"), ("target", "SIGTERM")])
def test_an_ending_signal_keeps_the_result_even_if_it_comes_twice(file, tmp_path, command, name):
    script = DISTURBED.replace("ACTION", f"os.kill(os.getpid(), signal.{name})")
    ended = run("-c", script, command, file, "-o", tmp_path / "r.json", preexec_fn=default_hangup)
    assert ended.returncode == 130, ended.stderr
    assert json.loads((tmp_path / "r.json").read_text())["stop_reason"] == "interrupt"


def default_hangup():
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def test_a_closed_terminal_keeps_the_result(file, tmp_path):
    terminal = "import os; master, slave = os.openpty(); os.dup2(slave, 1); os.dup2(slave, 2)"
    script = terminal + DISTURBED.replace("ACTION", "os.close(master); os.kill(os.getpid(), signal.SIGHUP)")
    assert run("-c", script, "solve", file, "-o", tmp_path / "r.json", preexec_fn=default_hangup).returncode == 130
    assert mirsolve.Result.load(tmp_path / "r.json").objective is not None


def test_output_that_is_not_utf8_shows_escapes(file):
    ended = run("-m", "mirsolve", "info", file, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (ended.returncode, rb"\u0394G" in ended.stdout) == (0, True)


def test_a_full_disk_on_standard_output_is_an_error_that_keeps_the_result(file, tmp_path):
    with open("/dev/full", "wb") as full:
        for arguments in (["--help"], ["solve", file, "-q", "-o", tmp_path / "r.json"]):
            ended = run("-m", "mirsolve", *arguments, stdout=full)
            assert (ended.returncode, ended.stderr) == (
                2,
                b"Error: Cannot write the output: No space left on device.\n",
            )
    assert mirsolve.Result.load(tmp_path / "r.json").status == "optimal"


def test_a_handler_set_in_c_is_left_alone(monkeypatch):
    monkeypatch.setattr(signal, "getsignal", lambda _: None)
    monkeypatch.setattr(signal, "signal", lambda *_: pytest.fail("The host's handler was replaced."))
    assert mirsolve.solve(mirsolve.generate("planted", bags=5), method="insmir").objective is not None


def test_a_loop_can_tell_that_it_was_interrupted():
    problem, handler = mirsolve.generate("planted", bags=8), signal.getsignal(signal.SIGINT)
    result = mirsolve.solve(problem, threads=1, on_progress=lambda _: signal.raise_signal(signal.SIGINT))
    assert result.stop_reason == "interrupt"
    assert signal.getsignal(signal.SIGINT) is handler
    assert mirsolve.solve(problem).stop_reason != "interrupt"


def test_a_child_leaves_descriptor_0_free_and_says_why_it_died(tmp_path, monkeypatch):
    (tmp_path / "child.py").write_text(
        "import os, sys\nfrom mirsolve.base.workers import Parent\nparent = Parent()\n"
        "parent.tell([parent.tasks.get(), os.path.samestat(os.fstat(0), os.stat(os.devnull))])\nsys.exit('Bad luck')"
    )
    monkeypatch.syspath_prepend(tmp_path)
    worker, messages = Worker("child"), []
    worker.send("hello")
    with pytest.raises(WorkerDiedError, match="exited with code 1: Bad luck"):
        while True:
            messages.append(worker.receive())
    worker.kill()
    assert list(filter(None, messages)) == [["hello", True]]


def test_a_back_end_that_dies_gives_its_cause():
    worker = processes._Worker.take(processes._MODULE, "highs")
    assert worker.wait_until_ready(Clock(120))
    worker.process.kill()
    (report,) = worker.reports(None, Clock(120))
    assert (report.failed, report.cause) == (True, "the process was ended by signal 9")
