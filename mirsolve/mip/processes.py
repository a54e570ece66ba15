"""Back ends run in child processes, because their own time limits are soft and only a process can be stopped at once.

That also keeps their printing, signal handlers and crashes away from the user's program.
"""

import atexit
import os
import pickle
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from queue import Empty, Queue
from threading import Thread

from numba.core import event

from mirsolve.clock import Clock
from mirsolve.errors import InputError, MirsolveError, MissingExtraError
from mirsolve.mip.program import Report, Task

BACKENDS = ("highs", "cpsat", "scip")
POLL_SECONDS = 0.02
# A back end's own limit falls this much before the clock's, so that it can usually end by itself and be used again.
HEAD_START = 0.05


class _Worker:
    def __init__(self, backend: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "mirsolve.mip.worker", backend],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        self._ready = False

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def reports(self, task: Task | None, clock: Clock) -> Iterator[Report]:
        """Reports until the task ends or the clock stops. Without a task, this waits for the imports."""
        # Not a SimpleQueue, whose timed wait can last for ever if a signal comes just as it expires.
        messages: Queue[Report | MirsolveError] = Queue()
        exchange = Thread(target=self._exchange, args=(task, messages), daemon=True)
        exchange.start()
        report = Report()
        try:
            while not (report.ended or clock.stopped):
                try:
                    message = messages.get(timeout=POLL_SECONDS)
                except Empty:
                    continue
                if isinstance(message, MirsolveError):
                    raise message
                yield (report := message)
        finally:
            if report.failed or not report.ended:
                self.kill()

    def wait_until_ready(self, clock: Clock) -> bool:
        self._ready = self._ready or any(not report.failed for report in list(self.reports(None, clock)))
        return self._ready

    def _exchange(self, task: Task | None, messages: Queue[Report | MirsolveError]) -> None:
        assert self._process.stdin and self._process.stdout
        try:
            if task is not None:
                pickle.dump(task, self._process.stdin)
                self._process.stdin.flush()
            while isinstance(message := pickle.load(self._process.stdout), Report) and not message.ended:
                messages.put(message)
            messages.put(message)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            messages.put(Report(ended=True, failed=True))

    def kill(self) -> None:
        self._process.kill()
        # Leaving the context closes the pipes, and reaps the process.
        with suppress(OSError), self._process:
            pass


_idle: defaultdict[str, list[_Worker]] = defaultdict(list)
_imported: set[str] = set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def _end_idle_workers() -> None:
    while _idle:
        for worker in _idle.popitem()[1]:
            worker.kill()


def _take(backend: str) -> _Worker:
    with suppress(IndexError):
        while not (worker := _idle[backend].pop()).alive:
            worker.kill()
        return worker
    return _Worker(backend)


def prepare(backend: str) -> None:
    """Start the back end, which then loads while the caller finds a start and a box."""
    if backend not in BACKENDS:
        raise InputError(f"Unknown MIP back end {backend!r}. Choose from: {', '.join(BACKENDS)}.")
    if backend == "scip" and find_spec("pyscipopt") is None:
        raise MissingExtraError("The SCIP back end", "scip")
    _idle[backend].append(_take(backend))


def run_task(backend: str, task: Task, clock: Clock) -> Iterator[Report]:
    """The back end's reports, until one says `ended` or the clock stops."""
    worker = _take(backend)
    if backend not in _imported:
        _imported.add(backend)
        # Like loading kernels, the first import is not solving time. The clock stands still during this event.
        with event.trigger_event("numba:compiler_lock"):
            worker.wait_until_ready(clock)
    if worker.wait_until_ready(clock):
        seconds = min(max(clock.remaining - HEAD_START, 0.0), 1e9)
        yield from worker.reports(task._replace(seconds=seconds, seed=task.seed % (2**31 - 1)), clock)
        if clock.remaining < 2 * HEAD_START:
            clock.cancel()
    elif not clock.stopped:
        raise MirsolveError(f"The process for the {backend} back end did not start. Reinstall mirsolve.")
    if worker.alive:
        _idle[backend].append(worker)
