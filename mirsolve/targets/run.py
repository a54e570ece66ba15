"""What the methods of `target` share: the best points so far, the bound, and the verdict on consistency."""

import threading
from collections.abc import Callable

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.run import GAP_SHARE, Progress, StopReason, record_progress
from mirsolve.targets.descent import descend
from mirsolve.targets.links import Link
from mirsolve.targets.model import Fit, central_point, evaluate, is_exact


class TargetRun:
    """Losses are mean squared errors in the user's units. Threads may share a run.

    `best` has the least loss so far, and `witness` the least among the points that reproduce every label.
    `refuted` records a proof that there is no such point.
    """

    def __init__(
        self,
        problem: Problem,
        link: Link,
        tolerance: float,
        options: Options,
        clock: Clock,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self.problem, self.link, self.tolerance, self.options, self.clock = problem, link, tolerance, options, clock
        self.weights: Floats | None = None
        self.rng = np.random.default_rng(options.seed)
        self.best: Fit | None = None
        self.witness: Fit | None = None
        self.refuted = False
        self.bound = 0.0
        self.reason = StopReason.HEURISTIC_FINISHED
        self.trace: list[Progress] = []
        self.exact = False
        self.message: str | None = None
        self._on_progress = on_progress
        self._lock = threading.Lock()

    @property
    def incumbent(self) -> Fit:
        """The best point. Before any is offered, that is the middle of the instances."""
        if self.best is None:
            self.offer(evaluate(self.problem, self.link, central_point(self.problem.features)))
        assert self.best is not None
        return self.best

    @property
    def cutoff(self) -> float:
        """A bound that reaches this value proves the incumbent optimal."""
        loss = self.incumbent.loss
        return 0.0 if self.exact else loss * (1 - GAP_SHARE * self.options.closing_gap)

    @property
    def proved(self) -> bool:
        return self.bound >= self.cutoff

    @property
    def decided(self) -> bool:
        return self.refuted or self.witness is not None

    def offer(self, fit: Fit) -> bool:
        """Keep the fit where it is the best so far, and return whether it lowered the loss."""
        with self._lock:
            if fit.largest_error <= self.tolerance and (self.witness is None or fit.loss < self.witness.loss):
                self.witness = fit
            if self.best is not None and not fit.loss < self.best.loss:
                return False
            self.best, self.exact = fit, is_exact(self.problem, self.link, fit, self.weights)
            self._record()
            return True

    def polish(self, point: Floats) -> None:
        """Descend from a point, and offer the result."""
        fit = descend(self.problem, self.link, point, self.clock)
        self.offer(fit)
        # Least squares may leave one error above the tolerance where a point nearby has none.
        if not self.decided and fit.loss < 2 * self.tolerance**2:
            self.offer(descend(self.problem, self.link, fit.point, self.clock, slack=0.999 * self.tolerance))

    def raise_bound(self, bound: float) -> None:
        """Record a proof that no point has a smaller loss."""
        with self._lock:
            # A mean of squares above tolerance^2 needs an error above the tolerance.
            self.refuted |= bound > self.tolerance**2
            risen, self.bound = bound > self.bound, max(bound, self.bound)
            if risen:
                self._record()

    def _record(self) -> None:
        if self.best is not None:
            latest = Progress(self.clock.elapsed, self.best.loss, self.bound)
            record_progress(self.trace, latest, self._on_progress)
