"""The default method: a search, then whichever proof suits the problem. Each proof loads only if it is needed."""

import numpy as np

from mirsolve.base.clock import Clock, untimed
from mirsolve.targets.frame import Frame
from mirsolve.targets.run import TargetRun
from mirsolve.targets.search import PATIENCE, search

# Each further dimension makes the box search about six times slower. Ruling out consistency is the easier task.
EASY_DIMENSIONS, MOST_PROVED_DIMENSIONS, MOST_DECIDED_DIMENSIONS = 4, 7, 10
# With so few nonzero features, as in a formula, learning from conflicts beats linear programming.
SPARSE_SHARE = 0.4
BRIEF_PATIENCE = 20


def choose(run: TargetRun) -> None:
    search(run, patience=4)
    if run.clock.stopped or (run.proved and run.decided):
        return
    frame = Frame.of(run.problem.features)
    provable = frame.width <= MOST_PROVED_DIMENSIONS
    if frame.width > EASY_DIMENSIONS and run.witness is None:
        _decide(run, frame, run.clock.part(run.clock.remaining / 2) if provable else run.clock)
    if provable and not (run.proved and run.decided):
        with untimed():
            from mirsolve.targets.boxes import prove

        prove(run, frame)


def _decide(run: TargetRun, frame: Frame, clock: Clock) -> None:
    features = run.problem.features
    sparse = np.count_nonzero(features) < SPARSE_SHARE * features.size
    brief = sparse or frame.width <= MOST_PROVED_DIMENSIONS
    search(run, BRIEF_PATIENCE if brief else PATIENCE, clock.part(clock.remaining / 4))
    if not run.decided and not sparse and frame.width <= MOST_DECIDED_DIMENSIONS:
        with untimed():
            from mirsolve.targets import boxes

        boxes.decide(run, frame, clock.part(clock.remaining / 3))
    if not run.decided:
        with untimed():
            from mirsolve.targets import consistency

        consistency.decide(run, "cpsat" if sparse else "highs", clock)
