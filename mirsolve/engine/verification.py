"""Rechecking a result against the data, in plain NumPy and with no solver."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.result import Result, Status, relative_gap

# A prediction may differ by this share of the terms that it sums, since the order of summing is not fixed.
ROUNDING = 1e-14


class _MismatchError(Exception):
    """The result does not describe this problem, so nothing more can be checked."""


def verify(problem: Problem, result: Result) -> list[str]:
    """What is wrong with the result; an empty list if it holds.

    This checks the solution, and that the status follows from the stated bound. Only solving can check the bound.
    """
    try:
        if result.status == Status.INFEASIBLE:
            return list(_check_infeasible(problem, result))
        return list(_check_solution(problem, result))
    except _MismatchError as error:
        return [str(error)]


def _check_infeasible(problem: Problem, result: Result) -> Iterator[str]:
    named = set(result.crowded_bags)
    crowded = np.array([bag in named for bag in problem.bag_ids])
    held = len(np.unique(problem.instance_codes()[np.repeat(crowded, problem.sizes)])) if result.injective else np.inf
    if held >= crowded.sum():
        yield "The result says infeasible, but names no set of bags with too few instances between them."


def _check_solution(problem: Problem, result: Result) -> Iterator[str]:
    if result.objective is None or result.intercept is None or result.coefficients is None:
        raise _MismatchError(f"The result is {result.status} and holds no solution to check.")
    if strays := set(result.coefficients) ^ set(problem.feature_names):
        raise _MismatchError(f"The result and the data differ in the feature {min(strays)!r}.")
    options = Options(result.loss, gap=result.gap_limit)
    coefficients = result.coefficients_for(problem)
    entries = _entries_by_bag(problem, result.assignment)
    stated = {name: _numbers(entries, name) for name in ("prediction", "residual")}

    with np.errstate(all="ignore"):
        predictions = problem.features @ coefficients + result.intercept
        primaries = _primary_rows(problem, entries, predictions, stated["prediction"])
        residuals = problem.labels - predictions[primaries]
        terms = np.abs(problem.features[primaries]) @ np.abs(coefficients) + abs(result.intercept)
        slack = ROUNDING * (terms + np.abs(problem.labels))
        objective = np.mean(np.abs(residuals) ** options.power)
        objective_slack = np.mean((np.abs(residuals) + slack) ** options.power) - objective + ROUNDING * objective

    # Comparisons are written so that NaN fails them.
    for name, actual in (("prediction", predictions[primaries]), ("residual", residuals)):
        if len(wrong := np.flatnonzero(~(np.abs(stated[name] - actual) <= slack))):
            bag = wrong[0]
            yield (
                f"The {name} is wrong in {len(wrong):,} of the bags. Bag {problem.bag_ids[bag]!r} states "
                f"{stated[name][bag]:.12g}, but its primary gives {actual[bag]:.12g}."
            )
    if not abs(result.objective - objective) <= objective_slack < np.inf:
        yield f"The objective is stated as {result.objective:.15g}, but the data give {objective:.15g}."
    if result.injective:
        codes = problem.instance_codes()[primaries]
        if (uses := np.bincount(codes)[codes]).max() > 1:
            yield f"Instance {entries[uses.argmax()]['instance']!r} is primary in {uses.max()} bags."
    if result.coef_bound is not None and not np.abs(coefficients).max() <= result.coef_bound:
        yield f"A coefficient exceeds the bound {result.coef_bound:g}."
    if not result.fit_intercept and result.intercept != 0:
        yield f"The model should have no intercept, but has {result.intercept:g}."
    yield from _check_claims(result, result.objective, options, problem.label_scale)
    if result.status == Status.OPTIMAL_IN_BOX or result.box is not None:
        yield from _check_box(result, result.objective, options.allowed_gap(result.objective, problem.label_scale))


def _check_claims(result: Result, objective: float, options: Options, label_scale: float) -> Iterator[str]:
    if not 0 <= result.lower_bound <= objective:
        yield f"The lower bound {result.lower_bound:.12g} is not between 0 and the objective."
        return
    gap = relative_gap(objective, result.lower_bound, options.allowed_gap(0.0, label_scale))
    if result.gap is None or not abs(result.gap - gap) <= 1e-12:
        yield f"The gap is stated as {result.gap}, but the objective and the bound give {gap:.12g}."
    if result.status == Status.OPTIMAL and objective - result.lower_bound > options.allowed_gap(objective, label_scale):
        yield f"The status is optimal, but the gap {gap:.3g} exceeds the limit {result.gap_limit:g}."


def _check_box(result: Result, objective: float, allowed_gap: float) -> Iterator[str]:
    box, coefficients = result.box or {}, result.coefficients or {}
    if result.box_bound is None or any(len(box.get(name, ())) != 2 for name in coefficients):
        yield "A proof in a box needs a box_bound, and a box with a range for each coefficient."
        return
    if outside := [name for name, value in coefficients.items() if not box[name][0] <= value <= box[name][1]]:
        yield f"The coefficient of {outside[0]!r} lies outside the box."
    if not 0 <= result.box_bound <= objective:
        yield f"The box bound {result.box_bound:.12g} is not between 0 and the objective."
    elif result.status == Status.OPTIMAL_IN_BOX and objective - result.box_bound > allowed_gap:
        yield f"The status is optimal_in_box, but the box bound {result.box_bound:.12g} does not meet the objective."


def _entries_by_bag(problem: Problem, assignment: list[dict[str, Any]]) -> list[dict[str, Any]]:
    listed = Counter(str(entry.get("bag")) for entry in assignment)
    listed.subtract(problem.bag_ids)
    for bag, surplus in listed.items():
        if surplus:
            raise _MismatchError(f"The assignment must list each bag of the data once, but differs in bag {bag!r}.")
    entries = {str(entry.get("bag")): entry for entry in assignment}
    return [entries[bag] for bag in problem.bag_ids]


def _numbers(entries: list[dict[str, Any]], name: str) -> Floats:
    values = (entry.get(name) for entry in entries)
    return np.array([value if isinstance(value, int | float) else np.nan for value in values], np.float64)


def _primary_rows(problem: Problem, entries: list[dict[str, Any]], predictions: Floats, stated: Floats) -> Ints:
    names = list(map(str, problem.instance_names().tolist()))
    primaries = np.empty(problem.n_bags, np.int64)
    for bag, entry in enumerate(entries):
        name = str(entry.get("instance"))
        rows = [row for row in range(problem.offsets[bag], problem.offsets[bag + 1]) if names[row] == name]
        if not rows:
            raise _MismatchError(f"Bag {problem.bag_ids[bag]!r} has no instance {name!r}.")
        # One id may stand twice in a bag; the stated prediction tells the rows apart.
        primaries[bag] = rows[0] if len(rows) == 1 else rows[np.argmin(np.abs(predictions[rows] - stated[bag]))]
    return primaries
