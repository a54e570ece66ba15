"""From a finished run to a Result. The objective is recomputed from the user's data, and decides the status."""

from typing import Any

import numpy as np

from mirsolve.base.arrays import Ints
from mirsolve.engine.result import Result, Status, describe_assignment, relative_gap
from mirsolve.engine.run import StopReason
from mirsolve.linear.run import Run

NAMED_BAGS = 20


def conclude(run: Run, method: str, reason: StopReason) -> Result:
    """`reason` is why the method ended, should neither a proof nor the clock explain it."""
    design, options, problem = run.design, run.options, run.design.problem
    coefficients, intercept = design.restore(run.incumbent.beta)
    predictions = problem.features @ coefficients + intercept
    primaries = design.rows[run.incumbent.primaries]
    objective = float(np.mean(np.abs(problem.labels - predictions[primaries]) ** options.power))

    allowed = options.allowed_gap(objective, problem.label_scale)
    bound = _checked(run.bound * design.loss_unit, objective, allowed)
    status = Status.OPTIMAL if objective - bound <= allowed else Status.FEASIBLE
    box = box_bound = None
    if run.box is not None and status is not Status.OPTIMAL:
        # Rounding may leave a coefficient a hair outside.
        radii = np.maximum(run.box.radii, np.abs(coefficients)).tolist()
        box = {name: [-radius, radius] for name, radius in zip(problem.feature_names, radii, strict=True)}
        box_bound = max(_checked(run.box.bound * design.loss_unit, objective, allowed), bound)
        status = Status.OPTIMAL_IN_BOX if objective - box_bound <= allowed else status
    if run.clock.interrupted:
        reason = StopReason.INTERRUPT
    elif status is Status.OPTIMAL:
        reason = StopReason.GAP_CLOSED
    elif status is Status.OPTIMAL_IN_BOX:
        reason = StopReason.BOX_CLOSED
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
        box=box,
        box_bound=box_bound,
        intercept=intercept,
        coefficients=dict(zip(problem.feature_names, coefficients.tolist(), strict=True)),
        assignment=describe_assignment(problem, predictions, primaries),
    )


def _checked(bound: float, objective: float, allowed: float) -> float:
    """Rounding may lift a bound a hair above the objective. Any more, and the bound is not to be trusted."""
    return float(min(bound, objective)) if bound <= objective + allowed else 0.0


def conclude_unknown(run: Run, method: str, reason: StopReason, message: str) -> Result:
    """For a run that found no solution, and no proof that there is none."""
    if run.clock.stopped:
        reason = StopReason.INTERRUPT if run.clock.interrupted else StopReason.TIME_LIMIT
    return _result(run, method=method, status=Status.UNKNOWN, stop_reason=reason.value, message=message)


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
