"""Runs on variants of the problem, on behalf of another run."""

from typing import Any

import numpy as np

from mirsolve.base.arrays import Ints
from mirsolve.data.objective import Answer
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.refit.descent import Solution
from mirsolve.linear.run import Run


class Subproblem(Run):
    """The design has the parent's bags, and some or all of its rows.

    It need only be searched down to the parent's cutoff. Solutions that would improve on the parent's go to it.
    """

    def __init__(self, design: Presolved, parent: Run) -> None:
        super().__init__(design, parent.clock)
        self.parent, self.seeks_optimum = parent, parent.seeks_optimum
        self._start()

    @property
    def root(self) -> Any:
        return self.parent.root

    @property
    def cutoff(self) -> float:
        # Half the gap, so that the parent's cutoff is reached even if rounding favours this run's copy of its solution.
        own = 0.0 if self.exact else (super().cutoff + self.loss) / 2
        return min(own, self.parent.cutoff * (self.parent.loss_unit / self.loss_unit))

    @property
    def ahead(self) -> bool:
        return self.exact or self.loss * self.loss_unit < self.parent.loss * self.parent.loss_unit * (1 - 1e-12)

    def count(self, nodes: int) -> None:
        self.parent.count(nodes)

    def _start(self) -> None:
        self.continue_from(self.parent.answer.model)
        self.polish(self.incumbent.beta)

    def _improved(self) -> None:
        if self.ahead:
            self._hand_over()
        super()._improved()

    def _hand_over(self) -> None:
        answer = self.answer
        self.parent.continue_from(answer.model)
        if np.array_equal(self.parent.design.candidates.weights, self.design.candidates.weights):
            self.parent.accept(answer)


class Part(Run):
    """Some of the parent's bags, in the given order and in the parent's coordinates."""

    def __init__(self, parent: Run, chosen: Ints) -> None:
        super().__init__(parent.design, parent.clock)
        self.bags = parent.bags.select(chosen)[0]
        self.polish(parent.incumbent.beta)
        self._parent = parent

    def count(self, nodes: int) -> None:
        self._parent.count(nodes)

    def _checked(self, solution: Solution) -> Answer | None:
        return None
