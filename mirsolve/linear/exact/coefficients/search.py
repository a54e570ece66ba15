"""The search on coefficients, in whichever coordinates suit the incumbent."""

import threading
from dataclasses import replace

import numpy as np

from mirsolve.linear.exact.coefficients.box_search import BoxSearch
from mirsolve.linear.exact.forecast import on_limits
from mirsolve.linear.exact.subproblem import Subproblem
from mirsolve.linear.presolve.compile import presolve
from mirsolve.linear.run import Run

# Boxes lose precision this far from their origin, in spreads of the labels.
ASTRAY = 100.0


class CoefficientSearch:
    """Under a coefficient bound, searches without it, in whitened coordinates, for as long as that gains nothing.

    Dropping limits can only lower the optimum, so that search's bound holds for the run.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._searches = [BoxSearch(run)]
        if run.bags.bounded and not on_limits(run.bags, run.incumbent):
            free = presolve(run.design.problem, replace(run.options, coef_bound=None))
            self._searches.append(BoxSearch(Subproblem(free, run)))
        self._lock = threading.Lock()

    @property
    def bound(self) -> float:
        return max(search.bound for search in self._searches)

    @property
    def finished(self) -> bool:
        return self._searches[0].finished

    def advance(self, thread: int) -> bool:
        """Search for a moment. Returns False if there was nothing for this thread to do."""
        with self._lock:
            last = self._searches[-1]
            place = 0 if last.finished or last.run.incumbent.loss < self._run.cutoff else -1
            search = self._searches[place]
            if np.abs(search.run.incumbent.beta - search.coordinates.origin).max(initial=0.0) > ASTRAY:
                search = self._searches[place] = BoxSearch(search.run)
        return search.advance(thread)
