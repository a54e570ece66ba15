"""The live display of a run, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import perf_counter

from numba.core import event

from mirsolve.run import Progress

SECONDS_BETWEEN_LOG_LINES = 2.0


class _CompileNotice(event.Listener):
    def __init__(self) -> None:
        self._said = False

    def on_start(self, _: event.Event) -> None:
        if not self._said:
            self._said = True
            print("Compiling kernels. This happens once, and does not count against the time limit.", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


def _line(progress: Progress) -> str:
    gap = 1 - progress.lower_bound / progress.objective if progress.objective else 0.0
    return (
        f"{progress.seconds:6.1f} s   incumbent {progress.objective:<12.6g} "
        f"bound {progress.lower_bound:<12.6g} gap {gap:.2%}"
    )


class _Display:
    """The latest progress: redrawn by rich on a terminal, and logged now and then elsewhere."""

    def __init__(self) -> None:
        self._latest: tuple[Progress, float] | None = None
        self._logged = 0.0

    def keep(self, progress: Progress) -> None:
        self._latest = progress, perf_counter()

    def log(self, progress: Progress) -> None:
        if progress.seconds >= self._logged + SECONDS_BETWEEN_LOG_LINES:
            self._logged = progress.seconds
            print(_line(progress), file=sys.stderr)

    def text(self) -> str:
        if self._latest is None:
            return "Starting"
        progress, received = self._latest
        return _line(progress._replace(seconds=progress.seconds + perf_counter() - received))


@contextmanager
def showing_progress(quiet: bool) -> Iterator[Callable[[Progress], None] | None]:
    """Yield the `on_progress` callback for a run."""
    if quiet:
        yield None
        return
    display = _Display()
    with ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compile", _CompileNotice()))
        if not sys.stderr.isatty():
            yield display.log
            return
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True, highlight=False)
        stack.enter_context(Live(console=console, get_renderable=display.text, transient=True, redirect_stdout=False))
        yield display.keep
