"""Runs on variants of the problem, on behalf of another run."""

from dataclasses import replace

import numpy as np

from mirsolve.base.arrays import Ints
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.refit.descent import Solution
from mirsolve.linear.run import Run


class Subproblem(Run):
    """The design has the parent's bags and labels, and some or all of its rows.

    It need only be searched down to the parent's cutoff. Solutions that would improve on the parent's go to it.
    """

    def __init__(self, design: Presolved, parent: Run) -> None:
        super().__init__(design, parent.clock)
        self.parent = parent
        features = parent.bags.features[np.searchsorted(parent.design.rows, design.rows)]
        self.polish(np.linalg.lstsq(self.bags.features, features @ parent.incumbent.beta)[0].astype(np.float64))

    @property
    def cutoff(self) -> float:
        # Half the gap, so that the parent's cutoff is reached even if rounding favours this run's copy of its solution.
        return min((super().cutoff + self.incumbent.loss) / 2, self.parent.cutoff)

    def offer(self, solution: Solution) -> bool:
        improved = super().offer(solution)
        if improved and solution.loss < self.parent.incumbent.loss:
            self.parent.polish_primaries(np.searchsorted(self.parent.design.rows, self.design.rows[solution.primaries]))
        return improved


class Part(Run):
    """Some of the parent's bags, in the given order and in the parent's coordinates."""

    def __init__(self, parent: Run, chosen: Ints) -> None:
        bags, rows = parent.bags.select(chosen)
        super().__init__(replace(parent.design, bags=bags, rows=parent.design.rows[rows]), parent.clock)
        self.polish(parent.incumbent.beta)
