"""The default method: a search, then whichever proof suits the problem. Each proof loads only if it is needed."""

import numpy as np

from mirsolve.base.clock import Clock, untimed
from mirsolve.targets.run import TargetRun
from mirsolve.targets.search import PATIENCE, search
from mirsolve.targets.space import PointSpace

# Each further dimension makes the box search about six times slower. Ruling out consistency is the easier task.
EASY_DIMENSIONS, MOST_PROVED_DIMENSIONS, MOST_DECIDED_DIMENSIONS = 4, 7, 10
# With so few nonzero features, as in a formula, learning from conflicts beats linear programming.
SPARSE_SHARE = 0.4
# A reduced formula is sparse and has only a few different labels. Its verdict is all that is asked.
MOST_FORMULA_LABELS = 4
BRIEF_PATIENCE = 20
# Consistency is NP-complete. On measurements, where the point is what is wanted, it gets a quarter of the time at most.
DECIDING_SHARE, MOST_DECIDING_SECONDS = 0.25, 5.0


def choose(run: TargetRun) -> None:
    search(run, patience=4)
    if run.clock.stopped or (run.proved and run.decided):
        return
    problem, space = run.problem, PointSpace.of(run.problem.features)
    provable = space.width <= MOST_PROVED_DIMENSIONS
    sparse = int(np.count_nonzero(problem.features)) < SPARSE_SHARE * problem.features.size
    seconds = min(DECIDING_SHARE * run.clock.remaining, MOST_DECIDING_SECONDS)
    if sparse and len(np.unique(problem.labels)) <= MOST_FORMULA_LABELS:
        seconds = run.clock.remaining / (1 + provable)
    if space.width > EASY_DIMENSIONS and run.witness is None:
        search(run, BRIEF_PATIENCE if sparse or provable else PATIENCE, run.clock.part(run.clock.remaining / 4))
        _decide(run, space, sparse, run.clock.part(seconds))
    if provable and not (run.proved and run.decided):
        with untimed():
            from mirsolve.targets.boxes import prove

        prove(run, space, seconds)


def _decide(run: TargetRun, space: PointSpace, sparse: bool, clock: Clock) -> None:
    if not run.decided and not sparse and space.width <= MOST_DECIDED_DIMENSIONS:
        with untimed():
            from mirsolve.targets import boxes

        boxes.decide(run, space, clock.part(clock.remaining / 2))
    if not run.decided:
        with untimed():
            from mirsolve.targets import consistency

        consistency.decide(run, "cpsat" if sparse else "highs", clock)
