"""The state that a method shares with its caller: the best solution and the best bound so far."""

import threading
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from mirsolve.arrays import Floats, Ints
from mirsolve.clock import Clock
from mirsolve.descent import Solution, certified_refit, descend, evaluate, refit
from mirsolve.presolve import Design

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


class BoxBound(NamedTuple):
    """A bound on the summed loss that holds only while each of the user's coefficients is within its radius of 0."""

    radii: Floats
    bound: float


def record_progress(trace: list[Progress], progress: Progress, on_progress: Callable[[Progress], None] | None) -> None:
    """Changes that come close together share an entry, which keeps the trace short."""
    if len(trace) > 1 and progress.seconds < 1.05 * trace[-2].seconds:
        trace.pop()
    trace.append(progress)
    if on_progress is not None:
        on_progress(progress)


class Run:
    """Losses here are sums over `bags`, in presolved units. Threads may share a run."""

    def __init__(self, design: Design, clock: Clock, on_progress: Callable[[Progress], None] | None = None) -> None:
        self.design = design
        self.bags = design.bags
        self.options = design.options
        self.clock = clock
        self.best: Solution | None = None
        self.bound = 0.0
        self.box: BoxBound | None = None
        self.trace: list[Progress] = []
        self._label_scale = design.problem.label_scale
        self._on_progress = on_progress
        self._lock = threading.Lock()

    @property
    def incumbent(self) -> Solution:
        """The best solution. Before any is offered, that is the model which predicts a constant."""
        if self.best is None:
            self.offer(evaluate(self.bags, np.zeros(self.bags.width)))
        assert self.best is not None
        return self.best

    @property
    def cutoff(self) -> float:
        """A bound that reaches this value proves the incumbent optimal."""
        loss, unit = self.incumbent.loss, self.design.loss_unit
        return loss - GAP_SHARE * self.options.allowed_gap(loss * unit, self._label_scale) / unit

    @property
    def proved(self) -> bool:
        return self.best is not None and self.bound >= self.cutoff

    @property
    def done(self) -> bool:
        return self.proved or self.clock.stopped

    def offer(self, solution: Solution) -> bool:
        """Keep the solution if it is the best so far. Its weights must lie within the limits."""
        with self._lock:
            if self.best is not None and not solution.loss < self.best.loss:
                return False
            self.best = solution
            self._record()
            return True

    def polish(self, weights: Floats) -> Solution:
        """Descend from a model, and offer the result."""
        solution = descend(
            self.bags, evaluate(self.bags, weights.clip(-self.bags.limits, self.bags.limits)), self.clock
        )
        self.offer(solution)
        return solution

    def polish_primaries(self, primaries: Ints) -> Solution:
        return self.polish(refit(self.bags, primaries))

    def move_to(self, design: Design, weights: Floats) -> None:
        """Go on in other coordinates for the same labels. `weights` are the incumbent's there."""
        self.design, self.bags = design, design.bags
        self.best = evaluate(self.bags, weights.clip(-self.bags.limits, self.bags.limits))

    def bound_and_polish(self, primaries: Ints) -> float:
        """A lower bound on the loss of these primaries. If it is below the cutoff, their fit is polished."""
        bound, weights = certified_refit(self.bags, primaries)
        if bound < self.cutoff:
            self.polish(weights)
        return bound

    def raise_bound(self, bound: float) -> None:
        """Record a proof that no solution of the whole problem has a smaller loss."""
        with self._lock:
            if bound > self.bound:
                self.bound = bound
                self._record()

    def _record(self) -> None:
        if self.best is None:
            return
        unit = self.design.loss_unit
        progress = Progress(self.clock.elapsed, self.best.loss * unit, min(self.bound, self.best.loss) * unit)
        record_progress(self.trace, progress, self._on_progress)
