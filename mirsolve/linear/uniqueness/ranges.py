"""A proved range for each coefficient over all solutions within a level. formulations/within.md has the argument."""

import math

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.data.objective import Answer, LinearModel
from mirsolve.engine.bags import Bags
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.refit.descent import Solution, descend, evaluate, refit
from mirsolve.linear.run import Run
from mirsolve.linear.uniqueness.questions import Level, Question

# An end is proved this share of the width beyond the farthest solution that is known.
MARGIN = 0.02
# A side has no limit once a solution holds where the coefficient moves the predictions by this many label spreads.
ENDLESS = 1e6
HALVINGS, MOST_QUESTIONS = 7, 100


class _End:
    """One side of one coefficient. `known` is the value in the farthest solution so far."""

    def __init__(self, run: Run, level: Level, feature: int, sign: int) -> None:
        self._run, self._level, self._feature, self._sign = run, level, feature, sign
        frame = run.design.frame
        self.limit = float((frame.upper if sign > 0 else frame.lower)[feature])  # No solution lies beyond it.
        self.solutions: list[Answer] = []
        self.extend(run.answer)

    def extend(self, answer: Answer) -> None:
        """Push the coefficient outwards from this solution, refitting the rest, for as long as the level holds."""
        self.known, self.solutions = float(answer.model.coefficients[self._feature]), [*self.solutions, answer]
        self._design = design = self._beyond(answer.model)
        if not len(axes := np.flatnonzero(design.basis.columns == self._feature)):
            self.known = self.limit  # It is there already, or other columns make up for any change in it.
            return
        bags, self._axis = design.bags, int(axes[0])
        self._unit = abs(design.basis.matrix[self._feature, self._axis]) * design.frame.label_unit
        room, target = abs(self.limit - self.known) / self._unit, self._level.excluded / design.loss_unit
        self._rest = _without_axis(bags, self._axis)
        inner, outer = 0.0, math.inf
        self._held = start = evaluate(self._rest, np.zeros(self._rest.width))
        step = (target / bags.n_bags) ** (1 / bags.power) * min(self._level.share, 1.0) ** 0.5
        while outer - inner > inner / 2**HALVINGS + step / 2**20:
            trial = min(max(4 * inner, step), room, ENDLESS) if outer == math.inf else (inner + outer) / 2
            if (solution := self._at(trial)).loss > target or self._run.clock.stopped:
                outer = trial
            elif trial == min(room, ENDLESS):
                self.known = self.limit
                return
            else:
                inner, self._held = trial, solution
        self._step = inner
        farthest = design.answer(self._beta(inner), self._held.primaries)
        if farthest.objective <= self._level.accepted:
            self.known, self.solutions = float(farthest.model.coefficients[self._feature]), [*self.solutions, farthest]
        else:
            self._step, self._held = 0.0, start

    def prove(self, other: "_End") -> bool:
        """Bring `limit` to within the margin of `known`. False if time or rounding keeps it farther."""
        best, widening = self._run.answer.model.coefficients[self._feature], 1.0
        for _ in range(MOST_QUESTIONS):
            if self.known == self.limit:
                return True
            width = abs(self.known - (other.known if math.isfinite(other.known) else best))
            margin = widening * max(MARGIN * width, 1e-15 * abs(self.known), 1e-14 * self._unit)
            if margin >= abs(self.limit - self.known) or self._run.clock.stopped:
                return margin >= abs(self.limit - self.known) and widening == 1.0
            edge = self._design.restore(self._beta(self._step + margin / self._unit))
            outcome = Question(self._beyond(edge), self._run, self._level).decide()
            if isinstance(outcome, Answer):
                self.extend(outcome)
            elif outcome:
                widening *= 10
                if widening > 1000:
                    return False
            else:
                self.limit = float(edge.coefficients[self._feature])
                return widening == 1.0
        return False

    def _beyond(self, model: LinearModel) -> Presolved:
        """The problem with the coefficient at this model's value or farther out."""
        design = self._run.design
        lower, upper = design.frame.lower.copy(), design.frame.upper.copy()
        (lower if self._sign > 0 else upper)[self._feature] = model.coefficients[self._feature]
        return design.variant(origin=model, lower=lower, upper=upper)

    def _at(self, step: float) -> Solution:
        """A good solution on the other axes, with the coefficient held this far out along its own."""
        bags = self._design.bags
        rest = self._rest._replace(targets=bags.targets - self._sign * step * bags.features[:, self._axis])
        return descend(rest, evaluate(rest, refit(rest, self._held.primaries, self._held.beta)), self._run.clock)

    def _beta(self, step: float) -> Floats:
        return np.insert(self._held.beta, self._axis, self._sign * step)


def _without_axis(bags: Bags, axis: int) -> Bags:
    kept = np.arange(bags.width) != axis
    features = np.ascontiguousarray(bags.features[:, kept])
    return bags._replace(
        features=features, lower=bags.lower[kept], upper=bags.upper[kept], resolution=bags.resolution[kept]
    )


def prove_ranges(run: Run, level: Level) -> tuple[Floats, list[int], list[Answer]]:
    """Each feature's least and greatest value, the features whose range may be loose, and the solutions met."""
    frame = run.design.frame
    limits, loose, solutions = np.column_stack([frame.lower, frame.upper]), [], []
    for feature in range(len(limits)):
        if run.clock.stopped:
            loose.append(feature)
            continue
        low, high = _End(run, level, feature, -1), _End(run, level, feature, 1)
        if not all([low.prove(high), high.prove(low)]):
            loose.append(feature)
        limits[feature] = low.limit, high.limit
        solutions += low.solutions[1:] + high.solutions[1:]
    return limits, loose, solutions
