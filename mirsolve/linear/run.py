"""The state that a method shares with its caller: the best solution and the best bound so far."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.clock import Clock
from mirsolve.engine.run import GAP_SHARE, Progress, record_progress
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.refit.descent import Solution, certified_refit, descend, evaluate, refit


class BoxBound(NamedTuple):
    """A bound on the summed loss that holds only while each of the user's coefficients is within its radius of 0."""

    radii: Floats
    bound: float


class Run:
    """Losses here are sums over `bags`, in presolved units. Threads may share a run."""

    def __init__(self, design: Presolved, clock: Clock, on_progress: Callable[[Progress], None] | None = None) -> None:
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
        """Keep the solution if it is the best so far. Its coefficients must lie within the limits."""
        with self._lock:
            if self.best is not None and not solution.loss < self.best.loss:
                return False
            self.best = solution
            self._record()
            return True

    def polish(self, beta: Floats) -> Solution:
        """Descend from a model, and offer the result."""
        solution = descend(self.bags, evaluate(self.bags, beta.clip(-self.bags.limits, self.bags.limits)), self.clock)
        self.offer(solution)
        return solution

    def polish_primaries(self, primaries: Ints) -> Solution:
        return self.polish(refit(self.bags, primaries))

    def move_to(self, design: Presolved, beta: Floats) -> None:
        """Go on in other coordinates for the same labels. `beta` are the incumbent's there."""
        self.design, self.bags = design, design.bags
        self.best = evaluate(self.bags, beta.clip(-self.bags.limits, self.bags.limits))

    def bound_and_polish(self, primaries: Ints) -> float:
        """A lower bound on the loss of these primaries. If it is below the cutoff, their fit is polished."""
        bound, beta = certified_refit(self.bags, primaries)
        if bound < self.cutoff:
            self.polish(beta)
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
