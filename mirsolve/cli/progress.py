"""The live display of a run, on standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from numba.core import event

from mirsolve.base.clock import Clock
from mirsolve.engine.run import Progress, ProofEstimate

FIRST_LOG_PAUSE, LONGEST_LOG_PAUSE = 2.0, 60.0
UNITS = ((31_557_600, "years"), (86_400, "days"), (3600, "h"), (60, "min"), (1, "s"))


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


def _outlook(estimate: ProofEstimate) -> str:
    nodes, share, seconds = estimate
    if share is None or seconds is None:
        return f"   {nodes:,} nodes"
    unit, name = next((each for each in UNITS if seconds >= 2 * each[0]), UNITS[-1])
    left = f"{float(f'{seconds / unit:.2g}'):,.0f} {name}" if seconds < 1000 * UNITS[0][0] else "over 1,000 years"
    return f"   {nodes:,} nodes, about {min(share, 0.99):.0%} done, {left} left"


class Display:
    """The latest progress: redrawn by rich on a terminal, and logged now and then elsewhere."""

    def __init__(self) -> None:
        self._clock = Clock(0.0)  # It stands still while kernels compile, as the run's does.
        self._latest: tuple[Progress, float] | None = None
        self._outlook = ""

    def __call__(self, progress: Progress) -> None:
        self._latest = progress, self._clock.elapsed

    def keep_estimate(self, estimate: ProofEstimate) -> None:
        self._outlook = _outlook(estimate)

    def log_until(self, ended: threading.Event) -> None:
        pause = FIRST_LOG_PAUSE
        while not ended.wait(pause):
            pause = min(1.5 * pause, LONGEST_LOG_PAUSE)
            if self._latest is not None:
                print(self.text(), file=sys.stderr)

    def text(self) -> str:
        if self._latest is None:
            return "Starting"
        progress, received = self._latest
        return _line(progress._replace(seconds=progress.seconds + self._clock.elapsed - received)) + self._outlook


@contextmanager
def showing_progress(quiet: bool) -> Iterator[Display | None]:
    """Yield the `on_progress` callback for a run."""
    if quiet:
        yield None
        return
    display = Display()
    with ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compile", _CompileNotice()))
        if not sys.stderr.isatty():
            ended = threading.Event()
            stack.callback(ended.set)
            threading.Thread(target=display.log_until, args=(ended,), daemon=True).start()
            yield display
            return
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True, highlight=False)
        stack.enter_context(Live(console=console, get_renderable=display.text, transient=True, redirect_stdout=False))
        yield display
