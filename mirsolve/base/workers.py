"""Child processes that exchange Python objects with their parent over standard input and output."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import Queue
from typing import IO, Any


def start_child(
    module: str, *arguments: str, errors: IO[bytes] | int, variables: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """Run a module with this process's import path. In a session of its own, Ctrl-C does not reach it."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=errors,
        env={**os.environ, **(variables or {}), "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,
    )


def stop_child(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
    assert process.stdin is not None
    with suppress(OSError):
        process.stdin.close()


def send(pipe: IO[bytes] | None, message: Any) -> None:
    assert pipe is not None
    pickle.dump(message, pipe)
    pipe.flush()


def receive_all(pipe: IO[bytes] | None, ended: Callable[[Queue[Any]], None] = lambda _: None) -> Queue[Any]:
    """A queue of what the other end sends. `ended` is called with it once it has closed the pipe.

    Not a SimpleQueue, whose timed wait can last for ever if a signal comes just as it expires.
    """
    messages: Queue[Any] = Queue()

    def listen() -> None:
        assert pipe is not None
        with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError), pipe:
            while True:
                messages.put(pickle.load(pipe))
        ended(messages)

    threading.Thread(target=listen, daemon=True).start()
    return messages


class Parent:
    """The child's end. The child exits as soon as its parent has gone, even in the middle of a task."""

    def __init__(self) -> None:
        self._pipe, self._lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
        os.dup2(2, 1)  # What solvers print must stay out of the messages.
        self.tasks = receive_all(os.fdopen(os.dup(0), "rb"), ended=lambda _: os._exit(0))

    def tell(self, message: Any) -> None:
        with self._lock:
            send(self._pipe, message)
