"""From a finished run to a Result. The objective is recomputed from the user's data, and decides the status."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mirsolve.base.arrays import Ints, bag_of_rows
from mirsolve.base.clock import Clock
from mirsolve.data.objective import UNMATCHED, Answer, Objective
from mirsolve.data.options import Options
from mirsolve.data.problem import PRIMARY, Problem
from mirsolve.engine.assignment import CrowdedBagsError
from mirsolve.engine.primaries import AssignmentTable
from mirsolve.engine.result import Result
from mirsolve.engine.run import Status, StopReason, judge
from mirsolve.linear.run import Run

NAMED = 20
# Columns are said to cancel if each one's effect is this many times the spread of the labels.
CANCELLING = 1e4


def conclude(
    run: Run, method: str, reason: StopReason, settle_ties: bool = True, alternatives: Sequence[Answer] = ()
) -> Result:
    """`reason` is why the method ended, should neither a proof nor the clock explain it."""
    problem, objective = run.design.problem, run.design.objective
    # Without injectivity, presolve drops a row wherever two are equal.
    may_tie = (
        objective.injective or problem.weights is not None or np.count_nonzero(run.design.rows >= 0) < problem.n_rows
    )
    answer = _with_ties_settled(problem, objective, run.answer) if settle_ties and may_tie else run.answer
    coefficients, intercept = answer.model
    predictions = problem.features @ coefficients + intercept
    assignment = AssignmentTable(problem, predictions, answer.primaries, objective, answer.residuals)
    verdict = judge(run, answer.objective, answer.exact, run.bound * run.loss_unit, reason)
    box = box_bound = None
    if run.box is not None and verdict.status is not Status.OPTIMAL:
        # Rounding may leave a coefficient a hair outside.
        radii = np.maximum(run.box.radii, np.abs(coefficients)).tolist()
        box = {name: [-radius, radius] for name, radius in zip(problem.feature_names, radii, strict=True)}
        inside = judge(run, answer.objective, answer.exact, max(run.box.bound, run.bound) * run.loss_unit, reason)
        box_bound = inside.lower_bound
        if inside.status is Status.OPTIMAL:
            stop = StopReason.INTERRUPT if run.clock.interrupted else StopReason.BOX_CLOSED
            verdict = verdict._replace(status=Status.OPTIMAL_IN_BOX, stop_reason=stop.value)
        elif inside.stop_reason == StopReason.CONTRADICTED:
            verdict = inside
    message = " ".join(filter(None, [verdict.message, _cancelling_columns(problem, answer)])) or None
    return _result(
        *(problem, objective, run.options, run.clock),
        **verdict._replace(message=message)._asdict(),
        method=method,
        nodes=run.nodes,
        box=box,
        box_bound=box_bound,
        **_model_fields(problem, answer),
        alternatives=[{"objective": other.objective} | _model_fields(problem, other) for other in alternatives],
        trace=[progress._asdict() for progress in run.trace],
        assignment=assignment,
    )


def conclude_unknown(run: Run, method: str, reason: StopReason, message: str) -> Result:
    """For a run that found no solution, and no proof that there is none."""
    if run.clock.stopped:
        reason = StopReason.INTERRUPT if run.clock.interrupted else StopReason.TIME_LIMIT
    outcome = {"method": method, "status": Status.UNKNOWN, "stop_reason": reason.value, "message": message}
    return _result(run.design.problem, run.design.objective, run.options, run.clock, **outcome)


def conclude_infeasible(
    problem: Problem, objective: Objective, options: Options, clock: Clock, method: str, error: CrowdedBagsError
) -> Result:
    crowded = problem.bag_ids[error.bags]
    bags = f"{len(crowded):,} bags ({_listed(crowded)})"
    instances = f"{error.held:,} instance{'s' * (error.held > 1)}"
    if not error.held:
        message = f"The known links rule out every instance of {bags if len(crowded) > 1 else f'bag {crowded[0]!r}'}."
    elif problem.known is not None:
        message = f"No injective assignment exists: the known links leave {bags} only {instances} between them."
    else:
        message = f"No injective assignment exists: {bags} hold only {instances} between them."
    if objective.unmatched_cost is None and not _all_known(problem, error.bags):
        message += " With --unmatched-cost, a bag may go without a primary."
    else:
        message += " Correct the links: even with --unmatched-cost, a bag must take its known primary."
    outcome = {"status": Status.INFEASIBLE, "stop_reason": StopReason.NO_ASSIGNMENT.value, "message": message}
    return _result(problem, objective, options, clock, method=method, crowded_bags=crowded.tolist(), **outcome)


def _all_known(problem: Problem, bags: Ints) -> bool:
    known = problem.known
    return known is not None and bool(np.logical_or.reduceat(known == PRIMARY, problem.offsets[:-1])[bags].all())


def _result(problem: Problem, objective: Objective, options: Options, clock: Clock, /, **outcome: Any) -> Result:
    return Result(
        **Result.fields_of(objective, problem),
        gap_limit=float(options.gap),
        seed=int(options.seed),
        seconds=clock.elapsed,
        levels={column: list(levels) for column, levels in problem.levels.items()},
        read_options=dict(problem.read_options),
        left_out=dict(problem.left_out),
        id_types=dict(problem.id_types),
        **outcome,
    )


def _model_fields(problem: Problem, answer: Answer) -> dict[str, Any]:
    coefficients = dict(zip(problem.feature_names, answer.model.coefficients.tolist(), strict=True))
    return {"intercept": answer.model.intercept, "coefficients": coefficients}


def _with_ties_settled(problem: Problem, objective: Objective, answer: Answer) -> Answer:
    """Of a bag's equal rows, take the one whose id sorts first, so that the order of the rows decides nothing.

    A bag of weight 0 takes its best row. Under injectivity, either needs an instance that is not in use.
    """
    weightless = np.zeros(problem.n_bags, bool) if problem.weights is None else problem.weights == 0
    if problem.instance_ids is None and not weightless.any():
        return answer
    losses, primaries = objective.row_losses(problem, answer.model), answer.primaries.copy()
    allowed, open_bags = objective.allowed(problem)
    own = np.where(primaries == UNMATCHED, objective.unmatched_cost or 0.0, losses[primaries])
    owners = bag_of_rows(problem.offsets)
    rivals = np.flatnonzero(allowed & ((losses == own[owners]) | weightless[owners]))
    rivals = rivals[rivals != primaries[owners[rivals]]]
    held = primaries[owners[rivals]]
    equal = (held != UNMATCHED) & (problem.features[rivals] == problem.features[held]).all(axis=1)
    names = problem.instance_names()
    used = set(names[primaries[primaries != UNMATCHED]]) if objective.injective and len(rivals) else set()
    for row in rivals[equal | weightless[owners[rivals]]].tolist():
        bag = owners[row]
        name = "" if primaries[bag] == UNMATCHED else names[primaries[bag]]
        if names[row] not in used and (losses[row] < own[bag] or (losses[row] == own[bag] and names[row] < name)):
            primaries[bag], own[bag] = row, losses[row]
            if objective.injective:
                used.discard(name)
                used.add(names[row])
    primaries[weightless & open_bags & (own > (objective.unmatched_cost or 0.0))] = UNMATCHED
    return answer if (primaries == answer.primaries).all() else objective.evaluate(problem, answer.model, primaries)


def _cancelling_columns(problem: Problem, answer: Answer) -> str | None:
    rows = answer.primaries[answer.primaries != UNMATCHED][:: problem.n_bags // 1000 + 1]
    effects = (problem.features[rows] * answer.model.coefficients).std(axis=0) if len(rows) else np.zeros(1)
    large = np.flatnonzero(effects > CANCELLING * (problem.label_scale or np.inf))
    if len(large) < 2:
        return None
    return (
        f"The columns {_listed(np.array(problem.feature_names, object)[large])} nearly reproduce each other, so their "
        "coefficients are large and cancel. If they hold the same quantity, leave one out with --ignore."
    )


def _listed(names: np.ndarray) -> str:
    return ", ".join(map(repr, names[:NAMED])) + (f" and {len(names) - NAMED:,} more" if len(names) > NAMED else "")
