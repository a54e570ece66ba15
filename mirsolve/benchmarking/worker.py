"""The process inside a sandbox. It reads tasks from standard input and writes messages to standard output.

A message is a run's Outcome, or the number of seconds within which the next message will come.
"""

import faulthandler
import gc
import json
import platform
import sys
import threading
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from numba.core import event

from mirsolve.base.clock import Clock
from mirsolve.base.errors import MirsolveError
from mirsolve.base.resources import usable_cores, usable_memory
from mirsolve.base.workers import Parent
from mirsolve.benchmarking.instances import build
from mirsolve.benchmarking.loading import load_instance
from mirsolve.benchmarking.measuring import failure_from, measure, solve, warm_up
from mirsolve.benchmarking.models import MODELS
from mirsolve.benchmarking.outcomes import Outcome
from mirsolve.benchmarking.sandbox import UNTIMED_SECONDS
from mirsolve.benchmarking.tasks import Task
from mirsolve.data.problem import Problem

PACKAGES = ("mirsolve", "numpy", "scipy", "numba", "highspy", "ortools", "pyomo", "pyscipopt")


class _Worker(event.Listener):
    """As a listener, it holds the hard deadline back while numba compiles."""

    def __init__(self) -> None:
        self.parent = Parent()
        self._lock = threading.RLock()
        self._compilers = self._modules = 0
        self._deadline: Clock | None = None
        self._problems: dict[tuple[str, str], Problem] = {}

    def on_start(self, _: event.Event) -> None:
        self._report(compilers=1)

    def on_end(self, _: event.Event) -> None:
        self._report(compilers=-1)

    def _report(self, compilers: int = 0) -> None:
        with self._lock:
            self._compilers += compilers
            self.parent.tell(UNTIMED_SECONDS if self._compilers or self._deadline is None else self._deadline.remaining)

    def run(self, task: Task) -> Outcome:
        if task.build != build():
            raise MirsolveError(
                "This worker has another version of mirsolve than the batch. Install the same one, restart, and use "
                "--retry-failed."
            )
        key = task.model, task.instance.digest
        if key not in self._problems:
            self._problems.clear()
            self._problems[key] = load_instance(task.instance, MODELS[task.model])
        warm_up(task)
        if len(sys.modules) != self._modules:
            # A full collection that walks the libraries' objects would take longer than a small run.
            self._modules = len(sys.modules)
            gc.collect()
            gc.freeze()
        self._deadline = Clock(task.limits["time_limit"] + task.limits["grace"])
        try:
            self._report()
            result = solve(task, self._problems[key])
        finally:
            self._deadline = None
            self._report()
        return Outcome(measure(task, self._problems[key], result), json.dumps(result.to_dict()))


@cache
def _environment() -> dict[str, Any]:
    versions = [f"python {platform.python_version()}"]
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    processor = platform.machine()
    with suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip("\t :")
    machine = f"{processor}, {usable_cores()} logical cores, {usable_memory() / 1e9:.0f} GB, {platform.system()}"
    return {"machine": machine, "versions": ", ".join(versions)}


def main() -> None:
    faulthandler.enable()
    worker = _Worker()
    event.register("numba:compiler_lock", worker)
    while True:
        task = worker.parent.tasks.get()
        try:
            outcome = worker.run(task)
        except Exception as error:
            outcome = failure_from(error)
        outcome.facts.update(_environment())
        worker.parent.tell(outcome)


if __name__ == "__main__":
    main()
