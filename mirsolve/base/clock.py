"""One deadline and stop signal for a run. Time spent compiling or loading kernels does not count."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from time import perf_counter

from numba.core import event


class _CompilerTime(event.Listener):
    """A stopwatch that stands still while any thread holds numba's compiler lock."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._since = self._lost = 0.0

    def on_start(self, _: event.Event) -> None:
        with self._lock:
            if not self._holders:
                self._since = perf_counter()
            self._holders += 1

    def on_end(self, _: event.Event) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._lost += perf_counter() - self._since

    def now(self) -> float:
        with self._lock:
            return (self._since if self._holders else perf_counter()) - self._lost


_STOPWATCH = _CompilerTime()
event.register("numba:compiler_lock", _STOPWATCH)


def untimed() -> AbstractContextManager[None]:
    """Make every clock stand still, as for compiling. Imports are not solving time either."""
    return event.trigger_event("numba:compiler_lock")


class Clock:
    """Starts when made. Methods poll `stopped` between short stretches of work."""

    def __init__(self, limit: float, parent: "Clock | None" = None) -> None:
        self._start = _STOPWATCH.now()
        self._limit = limit
        self._parent = parent
        self._cancelled = False
        self.interrupted = False

    @property
    def elapsed(self) -> float:
        return _STOPWATCH.now() - self._start

    @property
    def remaining(self) -> float:
        """Seconds left; 0 once stopped."""
        if self._cancelled or self.interrupted:
            return 0.0
        own = max(self._limit - self.elapsed, 0.0)
        return own if self._parent is None else min(own, self._parent.remaining)

    @property
    def stopped(self) -> bool:
        return self.remaining == 0.0

    def part(self, seconds: float) -> "Clock":
        """A clock that stops after `seconds`, or with this one."""
        return Clock(seconds, self)

    def cancel(self) -> None:
        self._cancelled = True

    @contextmanager
    def catching_interrupts(self) -> Iterator[None]:
        """Make Ctrl-C stop the clock, so that the method winds up and keeps its best result."""
        # A handler that a host program set in C shows as None. It could not be put back, so it stays.
        if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is None:
            yield
            return
        previous = signal.signal(signal.SIGINT, lambda *_: setattr(self, "interrupted", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)


def in_threads(work: Callable[[int], None], count: int, clock: Clock) -> None:
    """Run work(0), ..., work(count - 1) side by side. A failure cancels the clock, and is raised here."""
    if count == 1:
        work(0)
        return
    with ThreadPoolExecutor(count) as pool:
        futures = [pool.submit(work, number) for number in range(count)]
        # Short waits let the main thread run its signal handler.
        while (state := wait(futures, timeout=0.05, return_when=FIRST_EXCEPTION)).not_done:
            if any(future.exception() for future in state.done):
                clock.cancel()
                break
    for future in futures:
        future.result()
