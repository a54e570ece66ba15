"""What the methods of `target` share: the best points so far, the bound, and the verdict on consistency."""

from collections.abc import Callable

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.run import Progress, Run, StopReason
from mirsolve.targets.descent import descend
from mirsolve.targets.links import Link
from mirsolve.targets.model import PointFit, central_point, evaluate, is_exact


class TargetRun(Run[PointFit]):
    """Losses are mean squared errors in the user's units.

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
        super().__init__(options, clock, on_progress)
        self.problem, self.link, self.tolerance = problem, link, tolerance
        self.metric: Floats | None = None
        self.rng = np.random.default_rng(options.seed)
        self.witness: PointFit | None = None
        self.refuted = False
        self.reason = StopReason.HEURISTIC_FINISHED

    def baseline(self) -> PointFit:
        return evaluate(self.problem, self.link, central_point(self.problem.features))

    @property
    def decided(self) -> bool:
        return self.refuted or self.witness is not None

    def offer(self, fit: PointFit) -> bool:
        """Keep the fit where it is the best so far, and return whether it lowered the loss."""
        with self._lock:
            if fit.largest_error <= self.tolerance and (self.witness is None or fit.loss < self.witness.loss):
                self.witness = fit
            if improved := fit.loss < self.loss or self.best is None:
                self.best = fit
                self.exact = False  # The lower loss wins, and is judged afresh.
                self._improve(fit.loss, is_exact(self.problem, self.link, fit, self.metric))
            return improved

    def polish(self, point: Floats) -> None:
        """Descend from a point, and offer the result."""
        fit = descend(self.problem, self.link, point, self.clock)
        self.offer(fit)
        # A formula's point is a corner at which many spheres only touch, so descent creeps towards it.
        if not self.exact and np.allclose(fit.point, corner := fit.point.round(), rtol=0, atol=0.05):
            self.offer(evaluate(self.problem, self.link, corner))
        # Least squares may leave one error above the tolerance where a point nearby has none.
        if not self.decided and fit.loss < 2 * self.tolerance**2:
            self.offer(descend(self.problem, self.link, fit.point, self.clock, slack=0.999 * self.tolerance))

    def raise_bound(self, bound: float) -> None:
        super().raise_bound(bound)
        if bound > self.tolerance**2:  # Such a mean of squares needs an error above the tolerance.
            self.refuted = True
