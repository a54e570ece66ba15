"""Child processes that exchange Python objects with their parent, and can be stopped at once.

They are started by `subprocess`, since Dask's workers are daemons and cannot have `multiprocessing` children.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import Empty, Queue
from typing import Any, Self

POLL_SECONDS = 0.02
# By module and arguments.
_idle: defaultdict[tuple[str, ...], list[Any]] = defaultdict(list)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class WorkerDiedError(Exception):
    """The message is a clause that says how, with the child's last output."""


class Worker:
    """Runs a module with this process's import path. In a session of its own, Ctrl-C does not reach it."""

    def __init__(self, module: str, *arguments: str, variables: Mapping[str, str] | None = None) -> None:
        self._command = (module, *arguments)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **(variables or {}), "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,
        )
        # Not a SimpleQueue, whose timed wait can last for ever if a signal comes just as it expires.
        self._messages: Queue[Any] = Queue()
        self._output = b""
        self._readers = [_in_background(_listen, self.process.stdout, self._messages), _in_background(self._log)]

    @classmethod
    def take(cls, module: str, *arguments: str) -> Self:
        """A worker that was released, and so has made its imports, or else a new one."""
        with suppress(IndexError):
            while not (worker := _idle[module, *arguments].pop()).alive:
                worker.kill()
            return worker
        return cls(module, *arguments)

    def release(self) -> None:
        _idle[self._command].append(self)

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def send(self, message: Any) -> None:
        """Returns at once, although a large message fills the pipe."""
        _in_background(_write, self.process.stdin, message)

    def receive(self) -> Any:
        """The next message, or None after a short wait. Raises `WorkerDiedError` once no more can come."""
        if died := not self.alive:
            for reader in self._readers:
                reader.join(0.5)  # The child's own children may hold the pipes open.
        with suppress(Empty):
            return self._messages.get(not died, POLL_SECONDS)
        if died:
            code, output = self.process.returncode, self._output.decode(errors="replace")
            # The report of a fatal error says the most at its start.
            output = output.partition("Fatal Python error:")[2][:200] or output[-500:]
            cause = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
            raise WorkerDiedError(f"the process {cause}: {' '.join(output.split())}".rstrip(":. "))

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()  # type: ignore[union-attr]

    def _log(self) -> None:
        with self.process.stderr as pipe:  # type: ignore[union-attr]
            while more := os.read(pipe.fileno(), 65536):
                self._output = (self._output + more)[-65536:]


@atexit.register
def _end_idle_workers() -> None:
    while _idle:
        for worker in _idle.popitem()[1]:
            worker.kill()


class Parent:
    """The child's end. The child exits as soon as its parent has gone, even in the middle of a task."""

    def __init__(self) -> None:
        self._pipe, self._lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
        os.dup2(2, 1)  # What solvers print must stay out of the messages.
        self.tasks: Queue[Any] = Queue()
        incoming = os.fdopen(os.dup(0), "rb")
        # On Windows, loading BLAS touches descriptor 0, and would wait for ever behind a blocked read of it.
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        _in_background(self._take_tasks, incoming)

    def tell(self, message: Any) -> None:
        with self._lock:
            _write(self._pipe, message)

    def _take_tasks(self, pipe: Any) -> None:
        _listen(pipe, self.tasks)
        os._exit(0)


def _write(pipe: Any, message: Any) -> None:
    with suppress(OSError, ValueError):  # The other end has gone, which its reader finds out.
        pickle.dump(message, pipe)
        pipe.flush()


def _listen(pipe: Any, messages: Queue[Any]) -> None:
    with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError), pipe:
        while True:
            messages.put(pickle.load(pipe))


def _in_background(work: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
