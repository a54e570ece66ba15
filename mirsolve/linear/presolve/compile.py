"""A problem and its objective, compiled to the one form that methods see, and the way back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mirsolve.base.arrays import LARGEST_VALUE, Floats, Ints, offsets_from_sizes
from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.base.products import accurate_residuals
from mirsolve.data.objective import UNMATCHED, Answer, LinearModel, Objective
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.bags import Bags
from mirsolve.linear.presolve.candidates import Candidates, find_candidates
from mirsolve.linear.presolve.columns import Check, TableRows, never
from mirsolve.linear.presolve.whitening import ENTRY_ROUNDING, Basis, Scaling, find_basis

MOST_FEATURES = 5000
# A presolve of fewer seconds is finished whatever the clock says.
GRACE = 0.5


class Frame(NamedTuple):
    """The choices behind a set of coordinates. beta = 0 stands for `origin`, which lies within the bounds."""

    origin: LinearModel
    label_unit: float
    lower: Floats  # The bounds that are enforced, on the user's coefficients.
    upper: Floats
    scaling: Scaling = Scaling.WHITENED


@dataclass(frozen=True)
class Presolved:
    """`bags` has a row for each candidate, in order, and then, under a ridge, a singleton bag for each feature.

    A bag's weight scales its rows, and "no match" is a row without features whose target gives the unmatched cost.
    """

    problem: Problem
    objective: Objective
    options: Options
    candidates: Candidates
    frame: Frame
    basis: Basis
    bags: Bags
    complete: bool = True  # False if the clock cut presolve short: `bags` then has no features, and proves nothing.

    @property
    def loss_unit(self) -> float:
        """The user's objective for a summed loss of 1 on `bags`."""
        return self.frame.label_unit**self.objective.power / self.problem.n_bags

    @cached_property
    def rows(self) -> Ints:
        """For each candidate, its row of the problem or UNMATCHED."""
        return self.candidates.rows

    def restore(self, beta: Floats, origin: LinearModel | None = None) -> LinearModel:
        """The model in the user's units, if beta = 0 stands for `origin`: by default, the frame's."""
        origin, change = origin or self.frame.origin, self.basis.matrix @ beta * self.frame.label_unit
        coefficients = (origin.coefficients + change[:-1]).clip(self.frame.lower, self.frame.upper) + 0.0
        # The intercept makes up for the rounding of the coefficients, which large offsets would magnify.
        terms = np.concatenate([-self.basis.centre, self.basis.centre, [-1.0]])
        factors = np.concatenate([origin.coefficients, coefficients, [change[-1]]])
        intercept = origin.intercept - terms @ factors
        if np.abs(terms) @ np.abs(factors) > 100 * self.frame.label_unit:
            intercept = accurate_residuals(np.array([origin.intercept]), terms[None], factors, 0.0)[0]
        return LinearModel(coefficients, float(intercept) + 0.0)

    def answer(self, beta: Floats, primaries: Ints, origin: LinearModel | None = None) -> Answer:
        """The solution in the user's units, with its objective recomputed from the user's data."""
        rows = self.rows[primaries[: self.problem.n_bags]]
        return self.objective.evaluate(self.problem, self.restore(beta, origin), rows)

    def term_size(self, beta: Floats) -> float:
        """About how large the terms of a prediction are in the user's data, in label units."""
        return float(self._term_sizes[0] + self._term_sizes[1] @ np.abs(beta))

    @cached_property
    def _term_sizes(self) -> tuple[float, Floats]:
        magnitudes, origin = np.append(self.basis.magnitudes, 1.0), np.abs(np.append(*self.frame.origin))
        return 1 + magnitudes @ origin / self.frame.label_unit, magnitudes @ np.abs(self.basis.matrix)

    def residuals(self, model: LinearModel) -> Floats:
        """Those of the rows of `bags`, under a model in the user's units."""
        return _residuals(self.problem, self.objective, self.candidates, model, self.frame.label_unit)

    def variant(self, candidates: Candidates | None = None, basis: Basis | None = None, **frame: Any) -> "Presolved":
        """The same objective on other candidates, or with other fields of the frame, in coordinates of its own."""
        candidates = self.candidates if candidates is None else candidates
        return _compile(self.problem, self.objective, self.options, candidates, self.frame._replace(**frame), basis)

    def restricted(self, kept: Ints, **frame: Any) -> "Presolved":
        """The variant on these rows of `bags` alone. Every bag must keep a row."""
        return self.variant(self.candidates.restricted(kept[kept < len(self.rows)]), **frame)


def presolve(problem: Problem, objective: Objective, options: Options, clock: Clock | None = None) -> Presolved:
    def check() -> None:
        if clock is not None and clock.stopped and clock.elapsed > GRACE:
            raise TimeoutError

    if problem.n_features > MOST_FEATURES:
        raise InputError(
            f"There are {problem.n_features:,} features, and the solver takes at most {MOST_FEATURES:,}. "
            "Choose fewer with --features or --ignore."
        )
    lower, upper = objective.coefficient_bounds(problem)
    coefficients, labels, unit = np.clip(0.0, lower, upper), problem.labels, problem.label_scale
    if coefficients.any():
        labels = labels - problem.features[problem.offsets[:-1]] @ coefficients
        unit = float(labels.std()) or unit
    # Costs must not overflow in the labels' units.
    largest_cost = max(objective.unmatched_cost or 0.0, 0.0 if problem.costs is None else problem.costs.max())
    unit = max(unit or 1.0, 1e-30 * largest_cost ** (1 / objective.power))
    centre = float(np.partition(labels, len(labels) // 2)[len(labels) // 2]) if objective.intercept else 0.0
    frame = Frame(LinearModel(coefficients, centre), unit, lower, upper)
    return _compile(problem, objective, options, find_candidates(problem, objective), frame, check=check)


def _compile(
    problem: Problem,
    objective: Objective,
    options: Options,
    candidates: Candidates,
    frame: Frame,
    basis: Basis | None = None,
    check: Check = never,
) -> Presolved:
    width, ridge, numbers, offsets = problem.n_features, objective.ridge, candidates.rows, candidates.offsets(problem)
    counted = (numbers != UNMATCHED) & np.repeat(candidates.weights > 0, np.diff(offsets))
    starts = offsets if counted.all() else np.append(0, counted.cumsum())[offsets]
    factors = candidates.weights ** (1 / objective.power) * (np.diff(starts) > 0)
    rows = TableRows(problem.features, numbers[counted], starts, factors, np.diff(starts) == np.diff(offsets), check)
    try:
        basis = basis or find_basis(rows, objective.intercept, ridge, frame.lower, frame.upper, frame.scaling)
        features, complete = basis.apply(rows), True
    except TimeoutError:
        basis = Basis(np.zeros(width), np.empty((width + 1, 0)), np.empty(0, int), np.empty(0), np.zeros(width), False)
        features, complete = np.empty((len(rows.numbers), 0)), False
    if not counted.all():
        features, counted_features = np.zeros((len(numbers), features.shape[1])), features
        features[counted] = counted_features
    costs, instances = np.zeros(len(numbers) + width * (ridge > 0)), candidates.instances
    if problem.costs is not None:
        weights = np.repeat(candidates.weights, np.diff(offsets))
        costs[: len(numbers)] = counted * weights * problem.costs[numbers] / frame.label_unit**objective.power
    if ridge:
        features = np.vstack([features, (ridge * problem.n_bags) ** 0.5 * basis.matrix[:-1]])
        offsets = offsets_from_sizes(np.append(np.diff(offsets), np.ones(width, np.int64)))
        instances = np.append(instances, instances.max() + 1 + np.arange(width)) if len(instances) else instances
    targets = _residuals(problem, objective, candidates, frame.origin, frame.label_unit)
    lower, upper = _bounds_on_beta(frame, basis)
    bags = Bags(
        features, targets, costs, offsets, instances, lower, upper, ENTRY_ROUNDING * basis.levels, objective.power
    )
    return Presolved(problem, objective, options, candidates, frame, basis, bags, complete)


def _residuals(
    problem: Problem, objective: Objective, candidates: Candidates, model: LinearModel, unit: float
) -> Floats:
    rows, sizes = candidates.rows, np.diff(candidates.offsets(problem))
    used = np.flatnonzero(model.coefficients)
    residuals = np.repeat(problem.labels - (0.0 if len(used) else model.intercept), sizes)
    for start in range(0, len(rows) if len(used) else 0, 2**14):
        part = slice(start, start + 2**14)
        features = problem.features[rows[part]][:, used]
        residuals[part] = accurate_residuals(residuals[part], features, model.coefficients[used], model.intercept)
    if objective.unmatched_cost is not None:
        residuals[rows == UNMATCHED] = objective.unmatched_cost ** (1 / objective.power)
    if (candidates.weights != 1).any():
        residuals *= np.repeat(candidates.weights ** (1 / objective.power), sizes)
    if objective.ridge:
        residuals = np.append(residuals, -((objective.ridge * problem.n_bags) ** 0.5) * model.coefficients)
    residuals /= unit
    return residuals.clip(-LARGEST_VALUE, LARGEST_VALUE, out=residuals)


def _bounds_on_beta(frame: Frame, basis: Basis) -> tuple[Floats, Floats]:
    """Rounded outwards. A bounded coefficient has a positive factor on its own axis, and none on any other."""
    units = np.abs(basis.matrix[basis.columns, np.arange(len(basis.columns))]) * frame.label_unit / (1 + 1e-15)
    origin = np.append(frame.origin.coefficients, 0.0)
    lower, upper = np.append(frame.lower, -np.inf) - origin, np.append(frame.upper, np.inf) - origin
    return lower[basis.columns] / units, upper[basis.columns] / units
