"""The process in which a back end runs: tasks come on standard input, and reports leave on standard output."""

import os
import pickle
import signal
import sys
from importlib import import_module
from queue import SimpleQueue
from threading import Lock, Thread

from mirsolve.errors import MirsolveError
from mirsolve.mip.program import Report, Task


def _receive(tasks: "SimpleQueue[Task]") -> None:
    try:
        while True:
            tasks.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)  # The parent has gone, so end at once, even in the middle of a solve.


def serve(backend: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    channel, lock = os.fdopen(os.dup(1), "wb"), Lock()
    os.dup2(2, 1)  # What solvers print must stay out of the channel.

    def tell(message: Report | MirsolveError) -> None:
        with lock:
            pickle.dump(message, channel)
            channel.flush()

    try:
        solve = import_module(f"mirsolve.mip.backends.{backend}").solve
        tell(Report(ended=True))
        tasks: SimpleQueue[Task] = SimpleQueue()
        Thread(target=_receive, args=(tasks,), daemon=True).start()
        while True:
            tell(solve(tasks.get(), tell))
    except MemoryError:
        tell(Report(ended=True, failed=True))
    except Exception as error:
        tell(MirsolveError(f"The {backend} back end cannot run: {error}"))


if __name__ == "__main__":
    serve(sys.argv[1])
