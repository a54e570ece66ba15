"""A run of the linear model. Its losses are sums over the presolved bags."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.clock import Clock
from mirsolve.data.objective import CANCELLATION, Answer, LinearModel
from mirsolve.data.precision import LOOSEST_FIT
from mirsolve.engine import run
from mirsolve.engine.assignment import best_primaries
from mirsolve.engine.run import Progress
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.presolve.whitening import ENTRY_ROUNDING
from mirsolve.linear.refit.descent import Solution, certified_refit, descend, evaluate, refit, timely_refit

NEARLY_EXACT = 1e-11
MOST_MET = 200


class BoxBound(NamedTuple):
    """A bound on the summed loss that holds only while each of the user's coefficients is within its radius of 0."""

    radii: Floats
    bound: float


class Run(run.Run[Solution]):
    """`best` is the best solution in this run's coordinates. `answer` may be better, if other coordinates found it."""

    # Whether a search may pass over solutions that are not optimal, even if they beat the cutoff.
    seeks_optimum = True

    is_task = False  # Whether its searches hold only some subtrees of a proof, and so must not begin again.

    def __init__(self, design: Presolved, clock: Clock, on_progress: Callable[[Progress], None] | None = None) -> None:
        super().__init__(design.options, clock, on_progress, design.loss_unit)
        self.design, self.bags = design, design.bags
        self.box: BoxBound | None = None
        self.on_improvement: Callable[[], None] | None = None
        self.near_share = design.options.closing_gap
        self.met: dict[bytes, tuple[float, Presolved, Floats]] = {}  # The latest models within that share of the best.
        self._answer: Answer | None = None

    @property
    def answer(self) -> Answer:
        solution = self.incumbent
        with self._lock:
            solution = self.best or solution
            self._answer = self._answer or self.design.answer(solution.beta, solution.primaries)
            return self._answer

    @property
    def noise(self) -> float:
        """The typical size of the incumbent's residuals."""
        return (self.incumbent.loss / self.bags.n_bags) ** (1 / self.bags.power)

    def baseline(self) -> Solution:
        return evaluate(self.bags, np.zeros(self.bags.width))

    def offer(self, solution: Solution) -> bool:
        """Its coefficients must lie within the bounds."""
        self.meet(solution.loss, solution.beta)
        if self.best is not None and not solution.loss < self.best.loss:
            return False
        answer = self._checked(solution)
        if answer is not None:
            solution = solution._replace(loss=answer.objective / self.loss_unit)
        with self._lock:
            if self.best is not None and not solution.loss < self.best.loss:
                return False
            self.best = solution
            if improved := self._improve(solution.loss, answer is not None and answer.exact):
                self._answer = answer
            else:
                self._answer = self._answer or answer
        if improved:
            self._improved()
        return improved

    def meet(self, loss: float, beta: Floats) -> None:
        """Note a model that may be as good as the best, for `alternatives`."""
        root = self.root
        floor = self.bags.n_bags * LOOSEST_FIT**self.bags.power * root.exact
        if loss * (self.loss_unit / root.loss_unit) <= max(root.loss * (1 + root.near_share), floor):
            with root._lock:
                root.met[(beta.round(3) + 0.0).tobytes()] = loss * self.loss_unit, self.design, beta
                if len(root.met) > MOST_MET:
                    del root.met[next(iter(root.met))]

    def accept(self, answer: Answer) -> None:
        """Keep a solution from other coordinates, which meets this run's constraints, if it is the best so far."""
        with self._lock:
            if improved := self._improve(answer.objective / self.loss_unit, answer.exact):
                self._answer = answer
        if improved:
            self._improved()

    def polish(self, beta: Floats) -> Solution:
        """Descend from a model, and offer the result."""
        solution = descend(self.bags, evaluate(self.bags, self.bags.clip(beta)), self.clock)
        self.offer(solution)
        return solution

    def polish_primaries(self, primaries: Ints) -> Solution:
        return self.polish(refit(self.bags, primaries))

    def continue_from(self, model: LinearModel) -> None:
        """Refit the primaries that a model in the user's units picks, which can only lower its loss."""
        bags, residuals = self.bags, self.design.residuals(model)
        primaries = best_primaries(bags._replace(targets=residuals), np.zeros(bags.width))[0]
        # The model itself, in presolved coordinates, is the one that makes its predictions.
        beta = refit(bags._replace(targets=bags.targets - residuals, power=2), primaries)
        self.offer(evaluate(bags, timely_refit(bags, primaries, beta)))

    def move_to(self, design: Presolved, beta: Floats) -> None:
        """Go on in other coordinates with the same label unit, from `beta` there."""
        self.design, self.bags = design, design.bags
        self.best, self.loss, self.exact = None, np.inf, False
        self.offer(evaluate(self.bags, self.bags.clip(beta)))

    def bound_and_polish(self, primaries: Ints) -> float:
        """A lower bound on the loss of these primaries. If it is below the cutoff, their fit is polished."""
        bound, beta = certified_refit(self.bags, primaries)
        if bound < self.cutoff:
            self.polish(beta)
        return self.shifted(bound, -self.rounding())

    def rounding(self) -> float:
        """How far rounding can move the root of a least loss, where the model is of the incumbent's size."""
        bags, (_, beta, primaries) = self.bags, self.incumbent
        terms = np.abs(bags.targets[primaries]) + np.abs(bags.features[primaries]) @ np.abs(beta)
        return float(np.linalg.norm(ENTRY_ROUNDING * terms + bags.resolution @ np.abs(beta), bags.power))

    def shifted(self, loss: float, change: float) -> float:
        """The loss whose root differs by `change`."""
        return max(max(loss, 0.0) ** (1 / self.bags.power) + change, 0.0) ** self.bags.power

    def _checked(self, solution: Solution) -> Answer | None:
        """The solution on the user's data, if rounding on the way there could change its loss."""
        noise = (solution.loss / self.bags.n_bags) ** (1 / self.bags.power)
        size = self.design.term_size(solution.beta)
        if not size > CANCELLATION * noise:
            return None
        answer = self.design.answer(solution.beta, solution.primaries)
        if answer.exact or noise > NEARLY_EXACT * size:
            return answer
        # What is left may be the rounding of these coordinates, which one step of iterative refinement removes.
        residuals = self.design.residuals(answer.model)
        step = timely_refit(self.bags._replace(targets=residuals, power=2), solution.primaries, 0 * solution.beta)
        refined = self.design.answer(step, solution.primaries, answer.model)
        return refined if refined.exact else answer

    def _improved(self) -> None:
        if self.on_improvement is not None:
            self.on_improvement()
