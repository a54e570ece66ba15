"""One call of a user's function. Only the model is taken from it: the primaries and the loss are our own."""

import pickle
import reprlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from mirsolve.base.arrays import LARGEST_VALUE, Floats, Ints, bag_of_rows, offsets_from_sizes
from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.data.objective import UNMATCHED, LinearModel, Objective, bag_shares, base_features
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.assignment import assign
from mirsolve.engine.primaries import AssignmentTable
from mirsolve.engine.result import Result
from mirsolve.engine.run import Status, StopReason, relative_gap


def call(
    function: Callable[..., Any], problem: Problem, options: Options, deadline: AbstractContextManager[None]
) -> tuple[LinearModel, float]:
    """The model that it returns, and the seconds that it took."""
    copy = pickle.loads(pickle.dumps(problem))  # It may change its problem, but not the one that it is scored on.
    with deadline:
        clock = Clock(options.time_limit)
        returned = function(copy, time_limit=options.time_limit, seed=options.seed)
        seconds = clock.elapsed
    return _model(returned, problem), seconds


def _model(returned: Any, problem: Problem) -> LinearModel:
    """From a pair, or from a Result or a linear Model."""
    has_fields = hasattr(returned, "coefficients") and hasattr(returned, "intercept")
    pair = (returned.coefficients, returned.intercept) if has_fields else returned
    if not (isinstance(pair, tuple | list) and len(pair) == 2) or pair[0] is None:
        raise InputError(
            f"It returned {reprlib.repr(returned)}. Return (coefficients, intercept), or a Result that holds a model."
        )
    coefficients, intercept = pair
    if hasattr(coefficients, "keys"):
        coefficients = _in_feature_order(dict(coefficients), problem)
    return LinearModel(
        _numbers(coefficients, problem.n_features, "coefficients"), _numbers(intercept, 1, "intercept").item()
    )


def _in_feature_order(named: dict[Any, Any], problem: Problem) -> list[Any]:
    if list(named) == list(range(len(named))):  # A Series whose index only counts.
        return list(named.values())
    if strays := set(named) ^ set(problem.feature_names):
        raise InputError(f"Its coefficients and the problem differ in the feature {min(map(str, strays))!r}.")
    return [named[name] for name in problem.feature_names]


def _numbers(values: Any, count: int, name: str) -> Floats:
    try:
        numbers = np.atleast_1d(np.squeeze(values))
    except ValueError:  # Lists of unequal lengths.
        numbers = np.empty(0)
    if numbers.dtype.kind not in "fiu" or numbers.shape != (count,) or not (abs(numbers) <= LARGEST_VALUE).all():
        expected = f"{count:,} finite number{'s' * (count > 1)}"
        raise InputError(f"It returned the {name} {reprlib.repr(values)}. Return {expected}.")
    return numbers.astype(np.float64)


def result_of(
    model: LinearModel, problem: Problem, objective: Objective, options: Options, method: str, seconds: float
) -> Result:
    """What the model earns: its best primaries, with no refit, and their objective."""
    model = _rebased(model, problem, objective)
    predictions = problem.features @ model.coefficients + model.intercept
    if not (np.abs(predictions) < LARGEST_VALUE).all():
        raise InputError("Its model gives predictions that are far too large.")
    answer = objective.evaluate(problem, model, _best_primaries(model, problem, objective))
    gap = relative_gap(answer.objective, 0.0, answer.exact)
    return Result(
        **Result.fields_of(objective, problem),
        method=method,
        gap_limit=options.gap,
        seed=options.seed,
        status=Status.FEASIBLE if gap else Status.OPTIMAL,
        stop_reason=StopReason.HEURISTIC_FINISHED.value,
        objective=answer.objective,
        gap=gap,
        seconds=seconds,
        intercept=model.intercept,
        coefficients=dict(zip(problem.feature_names, model.coefficients.tolist(), strict=True)),
        levels={column: list(levels) for column, levels in problem.levels.items()},
        read_options=dict(problem.read_options),
        left_out=dict(problem.left_out),
        assignment=AssignmentTable(problem, predictions, answer.primaries, objective, answer.residuals).entries(),
    )


def _rebased(model: LinearModel, problem: Problem, objective: Objective) -> LinearModel:
    """The same predictions with each base level's coefficient at 0. The function is not told which levels those are."""
    coefficients, intercept = model.coefficients.copy(), model.intercept
    if objective.intercept:
        for column, base in zip(objective.base, base_features(problem, objective.base), strict=True):
            shift = float(coefficients[problem.feature_names.index(base)])
            coefficients[np.isin(problem.feature_names, [f"{column}={word}" for word in problem.levels[column]])] -= (
                shift
            )
            intercept += shift
    return LinearModel(coefficients, intercept)


def _best_primaries(model: LinearModel, problem: Problem, objective: Objective) -> Ints:
    """Going unmatched is one more candidate of each bag that may, with an instance of its own."""
    rows, open_bags = map(np.flatnonzero, objective.allowed(problem))
    owners = np.append(bag_of_rows(problem.offsets)[rows], open_bags)
    order, sizes = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=problem.n_bags)
    if not sizes.all():
        raise InputError(f"The known links rule out every instance of bag {problem.bag_ids[sizes.argmin()]!r}.")
    candidates = np.append(rows, np.full(len(open_bags), UNMATCHED))[order]
    unmatched = candidates == UNMATCHED
    losses = np.where(unmatched, objective.unmatched_cost or 0.0, objective.row_losses(problem, model)[candidates])
    instances = np.empty(0, np.int64)
    if objective.injective:
        instances = np.where(unmatched, problem.n_rows + owners[order], problem.instance_codes()[candidates])
        losses *= bag_shares(problem)[owners[order]]
    return candidates[assign(losses, offsets_from_sizes(sizes), instances)]
