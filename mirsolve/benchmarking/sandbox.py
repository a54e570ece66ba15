"""Runs in a child process, under a hard deadline and a memory cap.

The child serves one run after another, which spares each the imports. It is replaced once it has failed or grown.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from queue import Empty, Queue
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
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class _Child(Worker):
    def __init__(self) -> None:
        super().__init__("mirsolve.benchmarking.worker", variables=_ONE_THREAD)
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
    """`memory_limit`, in megabytes, holds for tasks that set none. Setting `stop` abandons the run."""

    def __init__(self, memory_limit: float, stop: threading.Event) -> None:
        self._memory_limit = memory_limit
        self._stop = stop
        self._child: _Child | None = None
        self._least_idle = 0.0

    def run(self, task: Task) -> Outcome:
        if self._child is None or not self._child.alive:
            self.close()
            self._child, self._least_idle = _Child(), float("inf")
        child = self._child
        child.send(task)
        cap = task.limits["memory_limit"] or self._memory_limit
        outcome = self._watch(child, cap)
        idle = child.megabytes()
        self._least_idle = min(self._least_idle, idle)
        ended = outcome.facts["status"] in (Failure.CRASHED, Failure.OVERTIME, Failure.OUT_OF_MEMORY)
        if ended or idle > self._least_idle + min(MOST_GROWTH_MB, cap / 4):
            self.close()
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
                allowed = message
                if at_start is None and allowed != UNTIMED_SECONDS:
                    at_start = peak = child.megabytes(relist_after=0.1)
            elif allowed < 0:
                outcome = failure(Failure.OVERTIME, "It was killed at the hard deadline. Raise --grace to wait longer.")
        outcome.facts["peak_memory_mb"] = round(peak, 1)
        outcome.facts["added_memory_mb"] = None if at_start is None else round(peak - at_start, 1)
        return outcome

    def close(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child = None


def run_locally(
    tasks: Sequence[Task], jobs: int, finish: Callable[[Task, Outcome], None], tick: Callable[[], None]
) -> None:
    """Call `finish` for each run, from any thread, and `tick` now and then from this one."""
    waiting: Queue[Task] = Queue()
    for task in tasks:
        waiting.put(task)
    stop = threading.Event()

    def serve() -> None:
        sandbox = Sandbox(MEMORY_SHARE * usable_memory() / 1e6 / jobs, stop)
        with closing(sandbox), suppress(Empty, CancelledError):
            while not stop.is_set():
                task = waiting.get_nowait()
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
