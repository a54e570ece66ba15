"""From a finished run to a Result. The objective is recomputed from the user's data, and decides the status."""

from typing import Any

import numpy as np

from mirsolve.arrays import Ints
from mirsolve.result import Result, Status, describe_assignment, relative_gap
from mirsolve.run import Run, StopReason

NAMED_BAGS = 20


def conclude(run: Run, method: str, reason: StopReason) -> Result:
    """`reason` is why the method ended, should neither a proof nor the clock explain it."""
    design, options, problem = run.design, run.options, run.design.problem
    coefficients, intercept = design.restore(run.incumbent.weights)
    predictions = problem.features @ coefficients + intercept
    primaries = design.rows[run.incumbent.primaries]
    objective = float(np.mean(np.abs(problem.labels - predictions[primaries]) ** options.power))

    allowed = options.allowed_gap(objective, problem.label_scale)
    bound = run.bound * design.loss_unit
    # Rounding may lift the bound a hair above the objective. Any more, and the bound is not to be trusted.
    bound = min(bound, objective) if bound <= objective + allowed else 0.0
    status = Status.OPTIMAL if objective - bound <= allowed else Status.FEASIBLE
    if run.clock.interrupted:
        reason = StopReason.INTERRUPT
    elif status is Status.OPTIMAL:
        reason = StopReason.GAP_CLOSED
    elif run.proved:
        reason = StopReason.PRECISION
    elif run.clock.stopped:
        reason = StopReason.TIME_LIMIT
    return _result(
        run,
        method=method,
        status=status,
        stop_reason=reason.value,
        objective=objective,
        lower_bound=bound,
        gap=relative_gap(objective, bound, options.allowed_gap(0.0, problem.label_scale)),
        intercept=intercept,
        coefficients=dict(zip(problem.feature_names, coefficients.tolist(), strict=True)),
        assignment=describe_assignment(problem, predictions, primaries),
    )


def conclude_infeasible(run: Run, method: str, crowded: Ints) -> Result:
    names = ", ".join(map(repr, run.design.problem.bag_ids[crowded[:NAMED_BAGS]]))
    if len(crowded) > NAMED_BAGS:
        names += f" and {len(crowded) - NAMED_BAGS:,} more"
    instances = f"{len(crowded) - 1:,} instance{'s' * (len(crowded) > 2)}"
    return _result(
        run,
        method=method,
        status=Status.INFEASIBLE,
        stop_reason=StopReason.NO_ASSIGNMENT.value,
        message=f"No injective assignment exists: {len(crowded):,} bags ({names}) hold only {instances} between them.",
        crowded_bags=run.design.problem.bag_ids[crowded].tolist(),
    )


def _result(run: Run, **outcome: Any) -> Result:
    options, problem = run.options, run.design.problem
    return Result(
        loss=options.loss,
        injective=bool(options.injective),
        fit_intercept=bool(options.intercept),
        coef_bound=None if options.coef_bound is None else float(options.coef_bound),
        gap_limit=float(options.gap),
        seed=int(options.seed),
        seconds=run.clock.elapsed,
        levels={column: list(levels) for column, levels in problem.levels.items()},
        read_options=dict(problem.read_options),
        trace=[progress._asdict() for progress in run.trace],
        **outcome,
    )
