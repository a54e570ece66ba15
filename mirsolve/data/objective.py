"""What `solve` minimises, and its value for a solution, in plain NumPy on the user's own data."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import LARGEST_VALUE, Flags, Floats, Ints
from mirsolve.base.checks import require_choice, require_number
from mirsolve.base.errors import InputError
from mirsolve.base.products import accurate_residuals
from mirsolve.data.options import POWERS
from mirsolve.data.precision import is_exact_fit
from mirsolve.data.problem import NOT_PRIMARY, PRIMARY, Problem

# In place of a row: the bag has no primary.
UNMATCHED = -1
# Residuals are computed again in twice the precision where their terms are this many times as large as they are.
CANCELLATION = 1e5
Bounds = Mapping[str, Sequence[float | None]]


class LinearModel(NamedTuple):
    coefficients: Floats
    intercept: float


class Answer(NamedTuple):
    """A solution in the user's units. `Objective.evaluate` makes it."""

    objective: float
    model: LinearModel
    primaries: Ints  # For each bag, a row of the problem or UNMATCHED.
    residuals: Floats  # 0 for an unmatched bag.
    exact: bool  # Whether the objective is 0 to the precision of the data.


@dataclass(frozen=True)
class Objective:
    """The weighted mean over bags of |residual|^p + the primary's cost, or the unmatched cost, plus the ridge term.

    Costs, weights and known links are columns of the problem.
    """

    loss: str = "l2"
    injective: bool = False
    intercept: bool = True
    coef_bound: float | None = None
    bounds: Bounds = field(default_factory=dict)
    base: Mapping[str, str] = field(default_factory=dict)
    ridge: float = 0.0
    unmatched_cost: float | None = None

    def __post_init__(self) -> None:
        require_choice("loss", self.loss, POWERS)
        require_number(0, LARGEST_VALUE, optional=True, coef_bound=self.coef_bound, unmatched_cost=self.unmatched_cost)
        require_number(0, LARGEST_VALUE, ridge=self.ridge)
        if self.ridge and self.loss != "l2":
            raise InputError("ridge (--ridge) goes with the squared loss only. Use --loss l2, or --bound instead.")
        if not isinstance(self.bounds, Mapping | None) or not isinstance(self.base, Mapping | None):
            raise InputError('bounds and base take a dict, as in bounds={"area": (0, None)}, base={"city": "Oslo"}.')
        bounds = {str(name): _checked_bound(name, ends) for name, ends in (self.bounds or {}).items()}
        object.__setattr__(self, "bounds", bounds)
        object.__setattr__(self, "base", {str(column): str(level) for column, level in (self.base or {}).items()})

    @property
    def power(self) -> int:
        return POWERS[self.loss]

    def terms(self, problem: Problem) -> set[str]:
        """The columns and options in use that a method may be unable to honour."""
        used = {"unmatched-cost": self.unmatched_cost is not None, "ridge": self.ridge > 0}
        return set(problem.extra_columns) | {name for name in used if used[name]}

    def coefficient_bounds(self, problem: Problem) -> tuple[Floats, Floats]:
        """The least and the greatest value of each coefficient. They may be infinite."""
        upper = np.full(problem.n_features, math.inf if self.coef_bound is None else float(self.coef_bound))
        lower = -upper
        fixed = [(name, (0.0, 0.0)) for name in base_features(problem, self.base)]
        for name, (low, high) in [*self.bounds.items(), *fixed]:
            require_choice("feature in --bound", name, problem.feature_names)
            k = problem.feature_names.index(name)
            lower[k] = lower[k] if low is None else max(lower[k], low)
            upper[k] = upper[k] if high is None else min(upper[k], high)
            if lower[k] > upper[k]:
                raise InputError(f"--bound, --coef-bound and --base together leave {name!r} no value. Widen one.")
        return lower, upper

    def allowed(self, problem: Problem) -> tuple[Flags, Flags]:
        """Which rows may be primary, and which bags may go unmatched, given the known links."""
        rows, open_bags = np.ones(problem.n_rows, bool), np.ones(problem.n_bags, bool)
        if problem.known is not None:
            open_bags = ~np.logical_or.reduceat(problem.known == PRIMARY, problem.offsets[:-1])
            rows = np.where(np.repeat(open_bags, problem.sizes), problem.known != NOT_PRIMARY, problem.known == PRIMARY)
        return rows, open_bags & (self.unmatched_cost is not None)

    def evaluate(self, problem: Problem, model: LinearModel, primaries: Ints) -> Answer:
        """The objective of this model with these primaries. `violations` says whether they are allowed."""
        matched, features = primaries != UNMATCHED, problem.features[primaries]
        shares = bag_shares(problem)
        residuals, terms = residuals_of(problem.labels, features, model, shares * matched)
        residuals[~matched] = 0.0
        costs = np.where(matched, 0.0 if problem.costs is None else problem.costs[primaries], self.unmatched_cost or 0)
        penalty = shares @ costs + (self.ridge and self.ridge * model.coefficients @ model.coefficients)
        exact, counted = False, matched & (shares > 0)
        if not penalty:
            table, factors = np.column_stack([features, problem.labels])[counted], np.append(model.coefficients, 1.0)
            exact = is_exact_fit(residuals[counted], terms[counted], table, factors, problem.label_scale)
        return Answer(float(shares @ np.abs(residuals) ** self.power + penalty), model, primaries, residuals, exact)

    def row_losses(self, problem: Problem, model: LinearModel) -> Floats:
        """What each row would cost its bag as the primary, before weighting."""
        residuals = np.repeat(problem.labels, problem.sizes) - (problem.features @ model.coefficients + model.intercept)
        return np.abs(residuals) ** self.power + (0.0 if problem.costs is None else problem.costs)

    def violations(self, problem: Problem, model: LinearModel, primaries: Ints) -> Iterator[str]:
        """A sentence for each constraint that the solution breaks."""
        lower, upper = self.coefficient_bounds(problem)
        for k in np.flatnonzero(~((lower <= model.coefficients) & (model.coefficients <= upper)))[:1]:
            yield f"The coefficient of {problem.feature_names[k]!r} exceeds the bound [{lower[k]:g}, {upper[k]:g}]."
        if not self.intercept and model.intercept != 0:
            yield f"The model should have no intercept, but has {model.intercept:g}."
        rows, bags = self.allowed(problem)
        matched = primaries != UNMATCHED
        for bag in problem.bag_ids[~matched & ~bags][:1]:
            yield f"Bag {bag!r} has no primary, but must have one."
        for bag in problem.bag_ids[matched & ~rows[primaries]][:1]:
            yield f"The primary of bag {bag!r} goes against the known links."
        if self.injective and matched.any():
            codes = problem.instance_codes()[primaries[matched]]
            if (uses := np.bincount(codes)[codes]).max() > 1:
                name = problem.instance_names()[primaries[matched][uses.argmax()]]
                yield f"Instance {name!r} is primary in {uses.max()} bags."


def bag_shares(problem: Problem) -> Floats:
    """The bags' weights, scaled to a sum of 1."""
    weights = np.ones(problem.n_bags) if problem.weights is None else problem.weights
    return weights / weights.sum()


def residuals_of(
    labels: Floats, features: Floats, model: LinearModel, shares: Floats | float = 1.0
) -> tuple[Floats, Floats]:
    """The residual of each row, and the summed sizes of its terms. `shares` says how much each row counts."""
    residuals = labels - (features @ model.coefficients + model.intercept)
    terms = np.abs(labels) + np.abs(features) @ np.abs(model.coefficients) + abs(model.intercept)
    if (shares * terms).sum() > CANCELLATION * (shares * np.abs(residuals)).sum():
        residuals = accurate_residuals(labels, features, *model)
    return residuals, terms


def base_features(problem: Problem, base: Mapping[str, str]) -> list[str]:
    """The features whose coefficient is 0, for a base level of each of these categorical columns."""
    for column, level in base.items():
        if not problem.levels:
            raise InputError(f"--base names {column!r}, but no column is categorical. Make it so with --categorical.")
        require_choice("categorical column in --base", column, problem.levels)
        require_choice(f"level of {column}", level, problem.levels[column])
    return [f"{column}={level}" for column, level in base.items()]


def _checked_bound(name: object, ends: Sequence[float | None]) -> tuple[float | None, float | None]:
    """The two ends, with None for one that is infinite."""
    if not (
        isinstance(ends, tuple | list | np.ndarray)
        and len(ends) == 2
        and all(end is None or isinstance(end, Real) for end in ends)
    ):
        raise InputError(f"The bound on {name!r} is {ends!r}. Give (low, high), with None for an open side.")
    low = None if ends[0] is None or ends[0] == -math.inf else float(ends[0])
    high = None if ends[1] is None or ends[1] == math.inf else float(ends[1])
    if not all(end is None or abs(end) <= LARGEST_VALUE for end in (low, high)):
        raise InputError(f"The bound on {name!r} is {ends!r}. Each end must be at most {LARGEST_VALUE:g} in size.")
    if low is not None and high is not None and low > high:
        raise InputError(f"The bound on {name!r} runs from {low:g} down to {high:g}. Put the lower end first.")
    return low, high
