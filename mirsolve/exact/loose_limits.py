"""The search on coefficients under a coefficient bound that may not bind."""

from dataclasses import replace

from mirsolve.exact.box_search import BoxSearch
from mirsolve.exact.forecast import on_limits
from mirsolve.exact.subproblem import Subproblem
from mirsolve.presolve import presolve
from mirsolve.run import Run


class LimitedBoxSearch:
    """Searches without the limits, in whitened coordinates, for as long as dropping them gains nothing.

    Dropping limits can only lower the optimum, so that search's bound holds for the run.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._limited = BoxSearch(run)
        self._free: BoxSearch | None = None
        if not on_limits(run.bags, run.incumbent):
            self._free = BoxSearch(Subproblem(presolve(run.design.problem, replace(run.options, coef_bound=None)), run))

    @property
    def bound(self) -> float:
        return max(self._limited.bound, 0.0 if self._free is None else self._free.bound)

    @property
    def finished(self) -> bool:
        return self._limited.finished

    @property
    def astray(self) -> bool:
        return self._limited.astray

    def advance(self, thread: int) -> bool:
        free = self._free
        if free is None or free.finished or free.run.incumbent.loss < self._run.cutoff:
            return self._limited.advance(thread)
        return free.advance(thread)
