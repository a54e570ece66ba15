"""Runs in a child process, under a hard deadline and a memory cap.

A child serves one run after another, which spares each the imports. It is replaced once it has failed or grown.
Each user's function has a child to itself, so that whatever it does there touches no other method.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from time import monotonic

import psutil

from mirsolve.base.resources import usable_memory
from mirsolve.base.workers import Worker, WorkerDiedError
from mirsolve.benchmarking.outcomes import Failure, Outcome, failure
from mirsolve.benchmarking.tasks import Task

# The deadline for reading, warming up, compiling and verifying, which a run's own time limit does not cover.
UNTIMED_SECONDS = 600.0
TICK_SECONDS = 0.2
MEMORY_SHARE = 0.8
MOST_GROWTH_MB = 1000
MOST_CHILDREN = 4
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


class _Child(Worker):
    def __init__(self, threads: int) -> None:
        super().__init__("mirsolve.benchmarking.worker", variables=dict.fromkeys(_THREAD_VARIABLES, str(threads)))
        self.least_idle = float("inf")
        self._measured = psutil.Process(self.process.pid)
        self._descendants: list[psutil.Process] = []
        self._listed = monotonic()

    def megabytes(self, relist_after: float = 0.5) -> float:
        """The resident memory of the child and of any processes that it has started. Listing those is slow."""
        if monotonic() > self._listed + relist_after:
            self._list_descendants()
        total = 0
        for process in (self._measured, *self._descendants):
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total / 1e6

    def _list_descendants(self) -> None:
        with suppress(psutil.Error):
            self._descendants, self._listed = self._measured.children(recursive=True), monotonic()

    def kill(self) -> None:
        self._list_descendants()
        for process in self._descendants:
            with suppress(psutil.Error):
                process.kill()
        super().kill()


class Sandbox:
    """One of `jobs` that share `memory` bytes, by default all that is usable. Setting `stop` abandons the run."""

    def __init__(self, jobs: int = 1, memory: int | None = None, stop: threading.Event | None = None) -> None:
        self._memory_limit = MEMORY_SHARE * (memory or usable_memory()) / 1e6 / jobs
        self._stop = stop or threading.Event()
        self._children: dict[tuple[str, int], _Child] = {}

    def run(self, task: Task) -> Outcome:
        # Our methods run their own threads, beside a BLAS with one.
        key = ("", 1) if task.function is None else (task.function.digest, task.limits["threads"])
        if key in self._children and not self._children[key].alive:
            self._children.pop(key).kill()
        child = self._children[key] = self._children.pop(key) if key in self._children else _Child(threads=key[1])
        if len(self._children) > MOST_CHILDREN:
            self._children.pop(next(iter(self._children))).kill()  # The one that has been idle the longest.
        child.send(task)
        cap = task.limits["memory_limit"] or self._memory_limit
        outcome = self._watch(child, cap)
        idle = child.megabytes()
        child.least_idle = min(child.least_idle, idle)
        ended = outcome.facts["status"] in (Failure.CRASHED, Failure.OVERTIME, Failure.OUT_OF_MEMORY)
        if ended or idle > child.least_idle + min(MOST_GROWTH_MB, cap / 4):
            self._children.pop(key).kill()
        return outcome

    def _watch(self, child: _Child, cap: float) -> Outcome:
        allowed, peak, last = UNTIMED_SECONDS, 0.0, monotonic()
        outcome = at_start = None
        while outcome is None:
            try:
                message = child.receive()
            except WorkerDiedError as error:
                # If the whole batch is being killed, this process dies in the pause and the run stays unfinished.
                self._stop.wait(0.5)
                message = failure(Failure.CRASHED, f"It crashed: {error}.")
            if self._stop.is_set():
                raise CancelledError
            # A long pause means that this process was suspended, which is not the run's fault.
            allowed, last = allowed - min(monotonic() - last, 1.0), monotonic()
            peak = max(peak, child.megabytes())
            if peak > cap:
                outcome = failure(Failure.OUT_OF_MEMORY, f"It took more than {cap:,.0f} MB. Raise --memory-limit.")
            elif isinstance(message, Outcome):
                outcome = message
            elif message is not None:
                allowed, timed = message
                if at_start is None and timed:
                    at_start = peak = child.megabytes(relist_after=0.1)
            elif allowed < 0:
                outcome = failure(Failure.OVERTIME, "It was killed at the hard deadline. Raise --grace to wait longer.")
        outcome.facts["peak_memory_mb"] = round(peak, 1)
        outcome.facts["added_memory_mb"] = None if at_start is None else round(peak - at_start, 1)
        return outcome

    def close(self) -> None:
        while self._children:
            self._children.popitem()[1].kill()


def run_locally(
    tasks: Sequence[Task], jobs: int, finish: Callable[[Task, Outcome], None], tick: Callable[[], None]
) -> None:
    """Call `finish` for each run, from any thread, and `tick` now and then from this one."""
    waiting = iter(tasks)  # The threads share it.
    stop = threading.Event()

    def serve() -> None:
        with closing(Sandbox(jobs, stop=stop)) as sandbox, suppress(CancelledError):
            while not stop.is_set() and (task := next(waiting, None)):
                finish(task, sandbox.run(task))

    with ThreadPoolExecutor(jobs) as pool:
        try:
            serving = {pool.submit(serve) for _ in range(min(jobs, len(tasks)))}
            while serving:
                done, serving = wait(serving, TICK_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                tick()
        finally:
            stop.set()
