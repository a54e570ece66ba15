"""The result that a given model earns: its best primaries, with no refit, and their objective."""

import numpy as np

from mirsolve.base.arrays import LARGEST_VALUE, Ints, bag_of_rows, offsets_from_sizes
from mirsolve.base.errors import InputError
from mirsolve.data.objective import UNMATCHED, LinearModel, Objective, bag_shares
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.assignment import assign
from mirsolve.engine.primaries import AssignmentTable
from mirsolve.engine.result import Result
from mirsolve.engine.run import Status, StopReason, relative_gap


def result_of(
    model: LinearModel, problem: Problem, objective: Objective, options: Options, method: str, seconds: float
) -> Result:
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
        assignment=AssignmentTable(problem, predictions, answer.primaries, objective, answer.residuals).entries(),
    )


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
