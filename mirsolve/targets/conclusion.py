"""From a finished run to a TargetResult. The objective and the verdict are recomputed from the user's data."""

from dataclasses import replace

import numpy as np

from mirsolve.engine.result import describe_assignment, relative_gap
from mirsolve.engine.run import Status, StopReason
from mirsolve.targets.model import evaluate, squared_distances
from mirsolve.targets.result import TargetResult
from mirsolve.targets.run import TargetRun


def conclude(run: TargetRun, method: str) -> TargetResult:
    problem, options, best = run.problem, run.options, run.incumbent
    fit = evaluate(problem, run.link, (run.witness or best).point, run.weights)
    # Where no point is consistent, every point has an error above the tolerance.
    bound = max(run.bound, run.tolerance * run.tolerance / problem.n_bags if run.refuted else 0.0)
    # A bound above a loss that was attained is not to be trusted, beyond rounding.
    bound = min(bound, fit.loss) if bound <= best.loss * (1 + 1e-9) else 0.0
    status = (
        Status.OPTIMAL if fit.loss - bound <= options.allowed_gap(fit.loss, problem.label_scale) else Status.FEASIBLE
    )
    consistent = True if fit.largest_error <= run.tolerance else False if run.refuted else None
    message = None
    if status is Status.FEASIBLE and best.loss < fit.loss:
        message = (
            f"Another point has the lower objective {best.loss:.8g}, but misses a label by more than the tolerance."
        )

    reason = run.reason
    if run.clock.interrupted:
        reason = StopReason.INTERRUPT
    elif status is Status.OPTIMAL:
        reason = StopReason.GAP_CLOSED
    elif run.clock.stopped:
        reason = StopReason.TIME_LIMIT
    elif message or (consistent is not None and reason == StopReason.HEURISTIC_FINISHED):
        reason = StopReason.DECIDED

    # With labels of 0 and distances for predictions, the runner-up is the second nearest instance.
    distances = np.sqrt(squared_distances(problem.features, fit.point, run.weights))
    assignment = describe_assignment(replace(problem, labels=np.zeros(problem.n_bags)), distances, fit.primaries)
    for entry, prediction, residual in zip(
        assignment, run.link(fit.distances).tolist(), fit.residuals.tolist(), strict=True
    ):
        entry.update(distance=entry["prediction"], prediction=prediction, residual=residual)
    return TargetResult(
        method=method,
        gap_limit=float(options.gap),
        seed=int(options.seed),
        status=status,
        stop_reason=reason.value,
        message=message,
        objective=fit.loss,
        lower_bound=bound,
        gap=relative_gap(fit.loss, bound, options.allowed_gap(0.0, problem.label_scale)),
        consistent=consistent,
        tolerance=run.tolerance,
        largest_error=fit.largest_error,
        point=dict(zip(problem.feature_names, fit.point.tolist(), strict=True)),
        link=run.link.name,
        link_scale=run.link.scale,
        link_knots=list(run.link.knots),
        weights=None if run.weights is None else dict(zip(problem.feature_names, run.weights.tolist(), strict=True)),
        seconds=run.clock.elapsed,
        levels={column: list(levels) for column, levels in problem.levels.items()},
        read_options=dict(problem.read_options),
        trace=[progress._asdict() for progress in run.trace],
        assignment=assignment,
    )
