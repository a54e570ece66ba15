"""How a command meets its surroundings: signals, the garbage collector, and standard streams that fail."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def ending_as_on_ctrl_c() -> Iterator[None]:
    """Pass SIGTERM and SIGHUP to whatever handles Ctrl-C at that moment. Under `nohup`, SIGHUP stays ignored."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    taken = [number for number in _ENDING_SIGNALS if in_main_thread and signal.getsignal(number) == signal.SIG_DFL]

    def handle_all(handler: Any) -> None:
        for number in taken:
            signal.signal(number, handler)

    def interrupt(_: int, frame: Any) -> None:
        handle_all(signal.SIG_IGN)  # They often come twice, and the second must not cut the saving short.
        _silence_lost_terminal()
        handler = signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)

    handle_all(interrupt)
    try:
        yield
    finally:
        handle_all(signal.SIG_DFL)


def _silence_lost_terminal() -> None:
    """Once a terminal has hung up, each write to it fails, which would end the command before it has saved."""
    for descriptor in (1, 2):
        try:
            os.write(descriptor, b"")
        except OSError:
            discard(descriptor)


def discard(descriptor: int) -> None:
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """The libraries make many lasting objects. Searching them for cycles, on import and at exit, slows a short run."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def escape_unprintable_output() -> None:
    """Show a character that the encoding of standard output lacks as an escape, as standard error does."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def drop_unwritten_output() -> None:
    """Python would try to write it once more as it exits, and then change the exit code."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                discard(stream.fileno())
