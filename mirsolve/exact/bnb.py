"""Method `bnb`."""

from mirsolve.heuristics.start import find_start
from mirsolve.run import Run, StopReason


def branch_and_bound(run: Run) -> StopReason:
    find_start(run)
    return StopReason.HEURISTIC_FINISHED
