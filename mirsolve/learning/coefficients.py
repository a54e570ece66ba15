"""A linear model as a regression table has it: against base levels, in the user's units, with intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import stdtrit

from mirsolve.base.arrays import Floats
from mirsolve.data.objective import Objective, base_features
from mirsolve.data.problem import Problem
from mirsolve.learning.inference import Sandwich
from mirsolve.learning.ridge import Terms
from mirsolve.learning.scaling import CONSTANT_SCALE, StandardUnits

CONFIDENCE = 0.95
# A coefficient is not identified if a change that no prediction sees moves it by this share of that change.
IDENTIFIED = 1e-6


def base_levels(problem: Problem, base: Mapping[str, Any] | None) -> dict[str, str]:
    """For each categorical column, the level whose coefficient is 0: the given one, or else the last."""
    given = Objective(base=base or {}).base
    base_features(problem, given)
    return {column: levels[-1] for column, levels in problem.levels.items()} | dict(given)


def rebasing(problem: Problem, scaling: StandardUnits, base: Mapping[str, str]) -> Floats:
    """The matrix that turns standard parameters into ones with the same predictions, and 0 for each base level."""
    matrix, places = np.eye(problem.n_features + 1), {name: k for k, name in enumerate(problem.feature_names)}
    for column, level in base.items():
        members = np.array([places[f"{column}={each}"] for each in problem.levels[column]])
        members = members[scaling.scales[members] < CONSTANT_SCALE]
        if (chosen := places[f"{column}={level}"]) in members:
            # The levels add up to 1, so these parameters predict 0 for every row.
            idle = np.zeros(len(matrix))
            idle[members], idle[-1] = scaling.scales[members], scaling.centres[members].sum() - 1
            matrix[:, chosen] -= idle / idle[chosen]
    return matrix


def uncertainty(
    problem: Problem,
    scaling: StandardUnits,
    rebase: Floats,
    terms: Terms,
    parameters: Floats,
    sandwich: Sandwich,
    count: float,
) -> dict[str, Any]:
    """The model's fields for its errors and intervals. `parameters` are rebased, and `count` bags are matched."""
    basis, idle = (rebase @ directions for directions in terms.bases())
    intercept = np.append(-scaling.centres / scaling.scales, 1.0)
    basis[-1], idle[-1], parameters = (
        intercept @ basis,
        intercept @ idle,
        np.append(parameters[:-1], intercept @ parameters),
    )
    units = scaling.label_scale / np.append(scaling.scales, 1.0)
    values = parameters * units + np.append(np.zeros(problem.n_features), scaling.label_centre)
    errors = np.sqrt(np.vecdot(basis @ sandwich.covariance, basis).clip(0)) * units
    # An interval lies around the coefficient without its penalty, and is widened if need be to hold it with.
    centres, reach = values + basis @ sandwich.correction * units, stdtrit(count - terms.rank, 0.5 + CONFIDENCE / 2)
    ends = np.stack([np.minimum(centres - reach * errors, values), np.maximum(centres + reach * errors, values)], 1)
    leeway = np.append(terms.scales[:-1], np.linalg.norm(intercept * terms.scales))
    known = (np.linalg.norm(idle, axis=1) <= IDENTIFIED * leeway) & np.isfinite(ends).all(axis=1)
    *errors_shown, intercept_error = np.where(known, errors, np.array(None)).tolist()
    *intervals, intercept_interval = (pair if shown else None for pair, shown in zip(ends.tolist(), known, strict=True))
    return {
        "standard_errors": dict(zip(problem.feature_names, errors_shown, strict=True)),
        "intervals": dict(zip(problem.feature_names, intervals, strict=True)),
        "intercept_standard_error": intercept_error,
        "intercept_interval": intercept_interval,
    }
