"""Whether a narrowed problem has a solution within a level of the objective.

It has one exactly if its own optimum is one. So the usual searches answer, cuts that rely on optimality included.
"""

import time
from typing import NamedTuple

import numpy as np

from mirsolve.base.clock import in_threads
from mirsolve.data.objective import Answer
from mirsolve.data.precision import LOOSEST_FIT
from mirsolve.linear.exact.forecast import forecast
from mirsolve.linear.exact.portfolio import IDLE_SECONDS, bnb
from mirsolve.linear.exact.primaries.search import PrimarySearch
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.run import Run

# No search can tell which side of a level an optimum lies on if it lies on the level, so these shares have room.
LEAST_SHARE, TOLERANCE = 1e-6, 1e-5
# A bound makes each node of the search on primaries about this many times as dear.
BOUNDED_SLOWDOWN = 5.0


class Level(NamedTuple):
    """Objectives. What is excluded has at least the first; a solution of at most the second ends a question."""

    excluded: float
    accepted: float
    share: float

    @classmethod
    def of(cls, run: Run, share: float) -> "Level":
        best, share = run.answer, max(share, LEAST_SHARE)
        if best.exact:
            floor = max((LOOSEST_FIT * (run.design.problem.label_scale or 1.0)) ** run.bags.power, 2 * best.objective)
            return cls(floor, 1.01 * floor, 1.0)
        excluded = best.objective * (1 + share * (1 + TOLERANCE))
        return cls(excluded, excluded + best.objective * share * TOLERANCE, share)


class Question(Run):
    """A run that ends at the first solution within the level, or at a proof that there is none."""

    seeks_optimum = False

    def __init__(self, design: Presolved, asker: Run, level: Level) -> None:
        super().__init__(design, asker.clock)
        self._asker, self._level = asker, level

    @property
    def cutoff(self) -> float:
        return self._level.excluded / self.loss_unit

    @property
    def found(self) -> bool:
        return self.exact or self.loss * self.loss_unit <= self._level.accepted

    @property
    def proved(self) -> bool:
        return self.found or self.bound >= self.cutoff

    def count(self, nodes: int) -> None:
        self._asker.count(nodes)

    def meet(self, loss: float, beta: object) -> None:
        pass

    def decide(self) -> Answer | bool:
        """A solution within the level; False if there is none; True if time or rounding leaves that open."""
        self.polish(self.incumbent.beta)
        if not self.done and self.bags.bounded:
            self._try_primaries()
        if not self.done:
            bnb(self)
        return self.answer if self.found else not self.proved

    def _try_primaries(self) -> None:
        """The portfolio avoids this search where a bound binds. A range's bound binds too gently to do it much harm."""
        free = np.full(self.bags.width, np.inf)
        seconds = forecast(self.bags._replace(lower=-free, upper=free), self.incumbent)
        if not BOUNDED_SLOWDOWN * seconds.assignments < seconds.boxes:
            return
        search, clock = PrimarySearch(self), self.clock.part(seconds.boxes)

        def work(thread: int) -> None:
            while not (self.proved or search.finished or clock.stopped):
                if not search.advance(thread):
                    time.sleep(IDLE_SECONDS)

        in_threads(work, self.options.thread_count, clock)
        self.raise_bound(search.bound)
