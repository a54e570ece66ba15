"""Rechecking a result against the data, in plain NumPy and with no solver."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mirsolve.base.arrays import Floats, Ints, bag_of_rows
from mirsolve.base.checks import require_problem
from mirsolve.base.errors import InputError
from mirsolve.data.objective import UNMATCHED, LinearModel
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.run import Status, StopReason, relative_gap

if TYPE_CHECKING:
    from mirsolve.engine.result import Result

# A prediction may differ by this share of the terms that it sums, since the order of summing is not fixed.
ROUNDING = 1e-14


def verify(problem: Problem, result: Result, *, certificate: str | Path | None = None) -> list[str]:
    """What is wrong with the result; an empty list if it holds.

    This checks the solution, and that the status follows from the stated bound. The bound itself is checked only
    against a `certificate` from `solve`: an empty list then means that `lower_bound` is proved.
    """
    require_problem("verify", problem, Problem)
    if not hasattr(result, "faults"):
        raise InputError("verify takes a result of solve or target. Open a saved one with mirsolve.Result.load.")
    if certificate is not None and result.KIND != "result":
        raise InputError("Only the results of `solve` have certificates. Leave out --certificate.")
    try:
        faults = result.faults(problem)
    except InputError as error:  # The result does not describe this problem, so nothing more can be checked.
        return [str(error)]
    if certificate is not None:
        from mirsolve.engine.certificates import bound_faults

        faults += bound_faults(problem, result.minimised, result.lower_bound, certificate)
    return faults


def linear_faults(problem: Problem, result: Result) -> Iterator[str]:
    objective = result.minimised
    if differing := set(result.columns) ^ set(problem.extra_columns):
        raise InputError(f"Only one of the result and the data has a --{min(differing)} column.")
    if result.status == Status.INFEASIBLE:
        yield from _infeasibility_faults(problem, result)
        return
    if result.objective is None or result.intercept is None:
        raise InputError(f"The result is {result.status} and holds no solution to check.")
    model, entries = LinearModel(result.coefficients_for(problem), result.intercept), entries_by_bag(problem, result)
    stated = {name: _numbers(entries, name) for name in ("prediction", "residual")}
    with np.errstate(all="ignore"):
        predictions = problem.features @ model.coefficients + model.intercept
        primaries = _primary_rows(problem, result, entries, predictions, stated["prediction"])
        answer, matched = objective.evaluate(problem, model, primaries), primaries != UNMATCHED
        terms = np.abs(problem.features[primaries]) @ np.abs(model.coefficients) + abs(model.intercept)
        slack = ROUNDING * (terms + np.abs(problem.labels)) * matched
        sizes = np.abs(answer.residuals)
        objective_slack = np.average((sizes + slack) ** objective.power - sizes**objective.power, None, problem.weights)

    # Comparisons are written so that NaN fails them.
    for name, actual in (("prediction", predictions[primaries]), ("residual", answer.residuals)):
        if len(
            wrong := np.flatnonzero(~np.where(matched, np.abs(stated[name] - actual) <= slack, np.isnan(stated[name])))
        ):
            bag = wrong[0]
            yield (
                f"The {name} is wrong in {len(wrong):,} of the bags. Bag {problem.bag_ids[bag]!r} states "
                f"{stated[name][bag]:.12g}, but its primary gives {actual[bag] if matched[bag] else np.nan:.12g}."
            )
    if not abs(result.objective - answer.objective) <= objective_slack + 10 * ROUNDING * answer.objective < np.inf:
        yield f"The objective is stated as {result.objective:.15g}, but the data give {answer.objective:.15g}."
    yield from objective.violations(problem, model, primaries)
    yield from claim_faults(result, answer.exact)
    if result.status == Status.OPTIMAL_IN_BOX or result.box is not None:
        yield from _box_faults(result, result.objective, answer.exact)


def claim_faults(result: Result, exact: bool) -> Iterator[str]:
    """Whether the gap and the status follow from the stated bound. `exact` says that the solution is an exact fit."""
    if result.objective is None or not 0 <= result.lower_bound <= result.objective:
        yield f"The lower bound {result.lower_bound:.12g} is not between 0 and the objective."
        return
    gap = relative_gap(result.objective, result.lower_bound, exact)
    if result.gap is None or not abs(result.gap - gap) <= 1e-12:
        yield f"The gap is stated as {result.gap}, but the objective and the bound give {gap:.12g}."
    if result.status == Status.OPTIMAL and gap > Options(gap=result.gap_limit).closing_gap:
        yield f"The status is optimal, but the gap {gap:.3g} exceeds the limit {result.gap_limit:g}."


def entries_by_bag(problem: Problem, result: Result) -> list[dict[str, Any]]:
    """The assignment in the order of the problem's bags."""
    listed = Counter(str(entry.get("bag")) for entry in result.assignment)
    listed.subtract(problem.bag_ids)
    for bag, surplus in listed.items():
        if surplus:
            raise InputError(f"The assignment must list each bag of the data once, but differs in bag {bag!r}.")
    entries = {str(entry.get("bag")): entry for entry in result.assignment}
    return [entries[bag] for bag in problem.bag_ids]


def _infeasibility_faults(problem: Problem, result: Result) -> Iterator[str]:
    if result.stop_reason == StopReason.CONFLICT:
        raise InputError("The result rests on constraints that were added to a Pyomo model, so it cannot be checked.")
    named, (allowed, open_bags) = set(result.crowded_bags), result.minimised.allowed(problem)
    crowded = np.array([bag in named for bag in problem.bag_ids]) & ~open_bags
    owners = bag_of_rows(problem.offsets)
    instances = problem.instance_codes() if result.injective else owners
    if len(np.unique(instances[allowed & crowded[owners]])) >= crowded.sum():
        yield "The result says infeasible, but names no set of bags with too few instances between them."


def _box_faults(result: Result, objective: float, exact: bool) -> Iterator[str]:
    box, coefficients = result.box or {}, result.coefficients or {}
    if result.box_bound is None or any(len(box.get(name, ())) != 2 for name in coefficients):
        yield "A proof in a box needs a box_bound, and a box with a range for each coefficient."
        return
    if outside := [name for name, value in coefficients.items() if not box[name][0] <= value <= box[name][1]]:
        yield f"The coefficient of {outside[0]!r} lies outside the box."
    closed = relative_gap(objective, result.box_bound, exact) <= Options(gap=result.gap_limit).closing_gap
    if not 0 <= result.box_bound <= objective:
        yield f"The box bound {result.box_bound:.12g} is not between 0 and the objective."
    elif result.status == Status.OPTIMAL_IN_BOX and not closed:
        yield f"The status is optimal_in_box, but the box bound {result.box_bound:.12g} does not meet the objective."


def _numbers(entries: list[dict[str, Any]], name: str) -> Floats:
    values = (entry.get(name) for entry in entries)
    return np.array([value if isinstance(value, int | float) else np.nan for value in values], np.float64)


def _primary_rows(
    problem: Problem, result: Result, entries: list[dict[str, Any]], predictions: Floats, stated: Floats
) -> Ints:
    names, allowed = list(map(str, problem.instance_names().tolist())), result.minimised.allowed(problem)[0]
    costs = np.zeros(problem.n_rows) if problem.costs is None else problem.costs
    primaries = np.full(problem.n_bags, UNMATCHED)
    for bag, entry in enumerate(entries):
        if entry.get("instance") is None:
            continue
        name = str(entry["instance"])
        rows = [row for row in range(problem.offsets[bag], problem.offsets[bag + 1]) if names[row] == name]
        if not rows:
            raise InputError(f"Bag {problem.bag_ids[bag]!r} has no instance {name!r}.")
        # One id may stand twice in a bag; the stated prediction tells the rows apart.
        first = (
            0 if len(rows) == 1 else np.lexsort((costs[rows], ~allowed[rows], abs(predictions[rows] - stated[bag])))[0]
        )
        primaries[bag] = rows[first]
    return primaries
