"""The process inside a sandbox. It reads tasks from standard input and writes messages to standard output.

A message is a run's Outcome, or the seconds within which the next message will come and whether they are timed.
"""

import faulthandler
import gc
import json
import platform
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from numba.core import event

from mirsolve.base.build import build
from mirsolve.base.clock import Clock
from mirsolve.base.errors import MirsolveError
from mirsolve.base.resources import usable_cores, usable_memory
from mirsolve.base.workers import Parent
from mirsolve.benchmarking.measuring import failure_from, load_instance, measure, solve, warm_up
from mirsolve.benchmarking.models import MODELS
from mirsolve.benchmarking.outcomes import Outcome
from mirsolve.benchmarking.sandbox import UNTIMED_SECONDS
from mirsolve.benchmarking.tasks import Task
from mirsolve.benchmarking.user.calling import call, result_of
from mirsolve.data.objective import Objective
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem

# For importing a user's function, with whatever its module does at the top.
IMPORT_SECONDS = 50.0
ORPHAN_SECONDS = 30.0
PACKAGES = ("mirsolve", "numpy", "scipy", "numba", "highspy", "ortools", "pyomo", "pyscipopt")


class _Runner(event.Listener):
    """As a listener, it holds the hard deadline back while numba compiles."""

    def __init__(self) -> None:
        self.parent = Parent()
        self._lock = threading.RLock()
        self._compilers = self._modules = 0
        self._deadline: Clock | None = None
        self._timed = False
        self._function: Callable[..., Any] | None = None
        self._problems: dict[tuple[str, str], Problem] = {}

    def on_start(self, _: event.Event) -> None:
        self._report(compilers=1)

    def on_end(self, _: event.Event) -> None:
        self._report(compilers=-1)

    def _report(self, compilers: int = 0) -> None:
        with self._lock:
            self._compilers += compilers
            seconds = UNTIMED_SECONDS if self._compilers or self._deadline is None else self._deadline.remaining
            self.parent.tell((seconds, self._timed))
            if self._function is not None:
                # Should the parent be killed, a function that holds the GIL for ever would outlive it.
                faulthandler.dump_traceback_later(min(seconds + ORPHAN_SECONDS, 1e9), exit=True)

    @contextmanager
    def _within(self, seconds: float, timed: bool = True) -> Iterator[None]:
        self._deadline, self._timed = Clock(seconds), timed
        try:
            self._report()
            yield
        finally:
            self._deadline, self._timed = None, False
            self._report()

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
        problem = self._problems[key]
        if task.function is None:
            warm_up(task)
        elif self._function is None:
            with self._within(IMPORT_SECONDS + task.limits["grace"], timed=False):
                self._function = task.function.load()
        if len(sys.modules) != self._modules:
            # A full collection that walks the libraries' objects would take longer than a small run.
            self._modules = len(sys.modules)
            gc.collect()
            gc.freeze()
        seconds = task.limits["time_limit"] + task.limits["grace"]
        if self._function is None:
            with self._within(seconds):
                result = solve(task, problem)
        else:
            options = Options(time_limit=task.limits["time_limit"], gap=task.limits["gap"], seed=task.seed)
            model, taken = call(self._function, problem, options, self._within(seconds))
            result = result_of(model, problem, Objective(**task.goal), options, task.label, taken)
        return Outcome(measure(task, problem, result), json.dumps(result.to_dict()))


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
    faulthandler.enable(all_threads=False)
    worker = _Runner()
    event.register("numba:compiler_lock", worker)
    while True:
        task = worker.parent.tasks.get()
        try:
            outcome = worker.run(task)
        except BaseException as error:  # A user's function may call sys.exit.
            outcome = failure_from(error)
        outcome.facts.update(_environment())
        faulthandler.cancel_dump_traceback_later()
        worker.parent.tell(outcome)


if __name__ == "__main__":
    main()
