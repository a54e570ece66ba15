"""What a run of any model reports: its progress, and why it stopped."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

# Searches aim this far inside the allowed gap, which leaves room for rounding on the way back to the user's units.
GAP_SHARE = 0.9


class StopReason(StrEnum):
    GAP_CLOSED = "gap closed"
    TIME_LIMIT = "time limit"
    INTERRUPT = "interrupt"
    HEURISTIC_FINISHED = "heuristic finished"
    BOX_CLOSED = "gap closed in box"
    BOX_EMPTY = "nothing found in box"
    PRECISION = "precision limit"
    NO_ASSIGNMENT = "no injective assignment"
    DECIDED = "consistency decided"


class Progress(NamedTuple):
    """The state of a run after an improvement, as mean losses in the user's units."""

    seconds: float
    objective: float
    lower_bound: float


def record_progress(trace: list[Progress], progress: Progress, on_progress: Callable[[Progress], None] | None) -> None:
    """Changes that come close together share an entry, which keeps the trace short."""
    if len(trace) > 1 and progress.seconds < 1.05 * trace[-2].seconds:
        trace.pop()
    trace.append(progress)
    if on_progress is not None:
        on_progress(progress)
