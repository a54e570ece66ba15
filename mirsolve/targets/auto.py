"""The default method: a search, then whichever proof suits the problem. Each proof loads only if it is needed."""

import numpy as np

from mirsolve.targets.frame import Frame
from mirsolve.targets.run import TargetRun
from mirsolve.targets.search import PATIENCE, search

# Each further dimension makes the box search about six times slower. Ruling out consistency is the easier task.
MOST_PROVED_DIMENSIONS = 7
MOST_DECIDED_DIMENSIONS = 10
# With so few nonzero features, as in a formula, learning from conflicts beats linear programming.
SPARSE_SHARE = 0.4
SPARSE_PATIENCE = 30


def choose(run: TargetRun) -> None:
    search(run, patience=4)
    if run.clock.stopped or (run.proved and run.decided):
        return
    features, clock = run.problem.features, run.clock
    frame = Frame.of(features)
    if frame.width <= MOST_PROVED_DIMENSIONS:
        from mirsolve.targets.boxes import prove

        prove(run, frame)
        return
    if run.witness is not None:
        return
    from mirsolve.mip.processes import prepare
    from mirsolve.targets import boxes, consistency

    sparse = np.count_nonzero(features) < SPARSE_SHARE * features.size
    if sparse:
        prepare("cpsat")
    search(run, SPARSE_PATIENCE if sparse else PATIENCE, clock.part(clock.remaining / 4))
    if not sparse and frame.width <= MOST_DECIDED_DIMENSIONS:
        boxes.decide(run, frame, clock.part(clock.remaining / 3))
    consistency.decide(run, "cpsat" if sparse else "highs")
