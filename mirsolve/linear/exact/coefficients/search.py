"""The search on coefficients, in whichever coordinates suit the incumbent."""

import threading
from collections.abc import Sequence

import numpy as np

from mirsolve.linear.exact.coefficients.box_search import ASTRAY, BoxSearch
from mirsolve.linear.exact.coefficients.resumption import remainder_of, resumed
from mirsolve.linear.exact.remainder import Remainder
from mirsolve.linear.presolve.whitening import Scaling
from mirsolve.linear.run import Run
from mirsolve.linear.subproblem import Subproblem

# The search at the scale of the wild values is usually the quicker, and gets all but one in this many turns.
WIDEST_TURNS = 5


class CoefficientSearch:
    """Wild values leave thin valleys at the scale of the other values, and flat directions at their own.

    Either may be the easier to close, so both scales take turns. Each search is a complete proof.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._searches = run, [BoxSearch(run)]
        if run.design.basis.has_wild_values:
            self._searches.append(BoxSearch(Subproblem(run.design.variant(scaling=Scaling.WIDEST), run)))
        self._lock, self._turns = threading.Lock(), 0

    @property
    def bound(self) -> float:
        return max(search.bound for search in self._searches)

    @property
    def finished(self) -> bool:
        return all(search.finished for search in self._searches)

    @property
    def work_left(self) -> float:
        return min(search.frontier.work_left for search in self._searches)

    def remainders(self) -> list[Remainder]:
        return [remainder_of(search, self._run) for search in self._searches]

    def resume(self, remainders: Sequence[Remainder]) -> None:
        self._searches = [resumed(remainder, self._run) for remainder in remainders]

    def advance(self, thread: int) -> bool:
        """Search for a moment. Returns False if there was nothing for this thread to do."""
        with self._lock:
            run, coordinates = self._searches[0].run, self._searches[0].coordinates
            # Only the near box follows a bound exactly.
            limit = coordinates.unit if run.bags.bounded else ASTRAY
            if not run.root.is_task and np.abs(run.incumbent.beta - coordinates.origin).max(initial=0.0) > limit:
                self._searches[0] = BoxSearch(run)
            self._turns += 1
            searches = self._searches[:: 1 if self._turns % WIDEST_TURNS == 0 else -1]
        return any(search.advance(thread) for search in searches)
