"""The default method: whichever proof suits the problem."""

from mirsolve.targets.frame import Frame
from mirsolve.targets.run import TargetRun
from mirsolve.targets.search import search

MOST_PROVED_DIMENSIONS = 6


def choose(run: TargetRun) -> None:
    search(run, patience=4)
    if run.proved and run.decided:
        return
    frame = Frame.of(run.problem.features)
    if frame.width <= MOST_PROVED_DIMENSIONS:
        from mirsolve.targets.boxes import prove

        prove(run, frame)
    else:
        search(run)
