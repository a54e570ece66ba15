"""A run of any model: the best solution and bound so far, and the one rule that turns them into a status."""

import math
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import StrEnum
from typing import Generic, NamedTuple, Self, TypeVar

from mirsolve.base.clock import Clock
from mirsolve.data.options import Options

# Searches aim this far inside the allowed gap, which leaves room for rounding on the way back to the user's units.
GAP_SHARE = 0.9
# Summing the losses in another order moves them by less than this share.
SUM_ROUNDING = 1e-10
ESTIMATE_SECONDS = 0.5
Solution = TypeVar("Solution")


class Status(StrEnum):
    OPTIMAL = "optimal"
    OPTIMAL_IN_BOX = "optimal_in_box"
    FEASIBLE = "feasible"
    INFEASIBLE = "infeasible"
    UNKNOWN = "unknown"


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
    CONTRADICTED = "bound contradicted"
    BACK_END_FAILED = "back end failed"
    CONFLICT = "constraints conflict"


class ContradictedBoundWarning(RuntimeWarning):
    """A solution beats a bound that was thought proved: a bug in mirsolve."""


class Progress(NamedTuple):
    """The state of a run after an improvement, as mean losses in the user's units."""

    seconds: float
    objective: float
    lower_bound: float


class ProofEstimate(NamedTuple):
    """How far a proof has come. The last two are guesses, and None while there is nothing to go by."""

    nodes: int
    share_done: float | None
    seconds_left: float | None


class Verdict(NamedTuple):
    """The fields of a result that follow from its objective and bound."""

    status: Status
    stop_reason: str
    objective: float
    lower_bound: float
    gap: float
    message: str | None


class Run(ABC, Generic[Solution]):
    """Threads may share a run. Its losses, times `loss_unit`, are mean losses in the user's units."""

    def __init__(
        self,
        options: Options,
        clock: Clock,
        on_progress: Callable[[Progress], None] | None = None,
        loss_unit: float = 1.0,
    ) -> None:
        self.options, self.clock, self.loss_unit = options, clock, loss_unit
        self.best: Solution | None = None
        self.loss = math.inf  # The least that is known to be attained,
        self.exact = False  # and whether that is 0 to the precision of the data.
        self.bound = 0.0
        self.nodes = 0
        self.message: str | None = None
        self.trace: list[Progress] = []
        self.highest_cutoff = math.inf  # That at which the subtrees of a resumed proof were closed.
        self.earlier_seconds = 0.0  # What they took.
        self.is_long = False  # Whether this is a piece of a long proof, for which faster kernels are worth compiling.
        self.on_estimate: Callable[[ProofEstimate], None] | None = None
        self._work_left: Callable[[], float] = lambda: math.inf
        self._work_began, self._estimated_at = 0.0, 0.0
        self._on_progress = on_progress
        self._lock = threading.RLock()

    @abstractmethod
    def offer(self, solution: Solution) -> bool:
        """Keep the solution if it is the best so far, by way of `_improve`."""

    @abstractmethod
    def baseline(self) -> Solution:
        """A solution that takes no search."""

    @property
    def root(self) -> Self:
        """The run on whose behalf this one works."""
        return self

    @property
    def incumbent(self) -> Solution:
        """The best solution. Before any is offered, that is the baseline."""
        if self.best is None:
            self.offer(self.baseline())
        assert self.best is not None
        return self.best

    @property
    def cutoff(self) -> float:
        """A bound that reaches this value proves the incumbent optimal."""
        if self.best is None:
            self.offer(self.baseline())
        return 0.0 if self.exact else min(self.loss * (1 - GAP_SHARE * self.options.closing_gap), self.highest_cutoff)

    @property
    def proved(self) -> bool:
        return self.best is not None and self.bound >= self.cutoff

    @property
    def done(self) -> bool:
        return self.proved or self.clock.stopped

    def raise_bound(self, bound: float) -> None:
        """Record a proof that no solution of the whole problem has a smaller loss."""
        with self._lock:
            if bound > self.bound:
                self.bound = bound
                self._record()

    def count(self, nodes: int) -> None:
        with self._lock:
            self.nodes += nodes
            if self.on_estimate is None or (now := self.clock.elapsed) < self._estimated_at + ESTIMATE_SECONDS:
                return
            self._estimated_at = now
        left = self._work_left() * (now - self._work_began)
        done = self.earlier_seconds + now
        self.on_estimate(
            ProofEstimate(self.nodes, *((done / (done + left), left) if left < math.inf else (None, None)))
        )

    def estimate_by(self, work_left: Callable[[], float]) -> None:
        """`work_left` gives what a proof still needs, as a multiple of the work done on it from now on."""
        root = self.root
        root._work_left, root._work_began = work_left, root.clock.elapsed

    def _improve(self, loss: float, exact: bool) -> bool:
        """Record a loss that is attained, unless the run has a better one. The caller holds the lock."""
        if not (loss < self.loss if exact == self.exact else exact):
            return False
        self.loss, self.exact = loss, exact
        self._record()
        return True

    def _record(self) -> None:
        if self.loss == math.inf:
            return
        progress = Progress(self.clock.elapsed, self.loss * self.loss_unit, self.bound * self.loss_unit)
        # Changes that come close together share an entry, which keeps the trace short.
        if len(self.trace) > 1 and progress.seconds < 1.05 * self.trace[-2].seconds:
            self.trace.pop()
        self.trace.append(progress)
        if self._on_progress is not None:
            self._on_progress(progress)


def relative_gap(objective: float, lower_bound: float, exact: bool) -> float:
    return 0.0 if exact or not objective else (objective - lower_bound) / objective


def contradicts(objective: float, bound: float) -> bool:
    return bound > objective * (1 + SUM_ROUNDING)


def judge(run: Run, objective: float, exact: bool, bound: float, reason: StopReason) -> Verdict:
    """`objective` and `exact` are recomputed from the user's data, and `bound` is in the user's units.

    `reason` is why the method ended, should neither a proof nor the clock explain it.
    """
    if contradicts(objective, bound) and not exact:
        message = (
            f"The solution's objective {objective:.15g} is below the bound {bound:.15g} that was thought proved, so "
            "no bound is claimed. This is a bug in mirsolve: please report it, with the data if you can."
        )
        warnings.warn(message, ContradictedBoundWarning, stacklevel=2)
        return Verdict(Status.FEASIBLE, StopReason.CONTRADICTED.value, objective, 0.0, 1.0, message)
    bound = float(min(bound, objective))
    gap = relative_gap(objective, bound, exact)
    optimal = gap <= run.options.closing_gap
    if run.clock.interrupted:
        reason = StopReason.INTERRUPT
    elif optimal:
        reason = StopReason.GAP_CLOSED
    elif run.proved:
        reason = StopReason.PRECISION
    elif run.clock.stopped:
        reason = StopReason.TIME_LIMIT
    return Verdict(Status.OPTIMAL if optimal else Status.FEASIBLE, reason.value, objective, bound, gap, run.message)
