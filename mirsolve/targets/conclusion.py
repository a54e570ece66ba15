"""From a finished run to a TargetResult. The objective and the verdict are recomputed from the user's data."""

from dataclasses import replace

import numpy as np

from mirsolve.engine.primaries import describe_assignment
from mirsolve.engine.run import Status, StopReason, judge
from mirsolve.targets.model import evaluate, is_exact, squared_distances
from mirsolve.targets.result import TargetResult
from mirsolve.targets.run import TargetRun


def conclude(run: TargetRun, method: str) -> TargetResult:
    problem, options, best = run.problem, run.options, run.incumbent
    fit = evaluate(problem, run.link, (run.witness or best).point, run.metric)
    # Where no point is consistent, every point has an error above the tolerance.
    bound = max(run.bound, run.tolerance * run.tolerance / problem.n_bags if run.refuted else 0.0)
    reason = StopReason.DECIDED if run.decided and run.reason is StopReason.HEURISTIC_FINISHED else run.reason
    # The bound is judged by the least loss, and then by the point that is returned.
    verdict = judge(run, best.loss, run.exact, bound, reason)
    if best.loss < fit.loss and verdict.stop_reason != StopReason.CONTRADICTED:
        verdict = judge(run, fit.loss, is_exact(problem, run.link, fit), bound, reason)
        if verdict.status is Status.FEASIBLE:
            message = (
                f"Another point has the lower objective {best.loss:.8g}, but misses a label by more than the tolerance."
            )
            stop = verdict.stop_reason if run.clock.stopped else StopReason.DECIDED.value
            verdict = verdict._replace(stop_reason=stop, message=message)

    refuted = run.refuted and verdict.stop_reason != StopReason.CONTRADICTED
    consistent = True if fit.largest_error <= run.tolerance else False if refuted else None

    # With labels of 0 and distances for predictions, the runner-up is the second nearest instance.
    distances = np.sqrt(squared_distances(problem.features, fit.point, run.metric))
    assignment = describe_assignment(replace(problem, labels=np.zeros(problem.n_bags)), distances, fit.primaries)
    for entry, prediction, residual in zip(
        assignment, run.link(fit.distances).tolist(), fit.residuals.tolist(), strict=True
    ):
        entry.update(distance=entry["prediction"], prediction=prediction, residual=residual)
    return TargetResult(
        method=method,
        gap_limit=float(options.gap),
        seed=int(options.seed),
        **verdict._asdict(),
        consistent=consistent,
        tolerance=run.tolerance,
        largest_error=fit.largest_error,
        point=dict(zip(problem.feature_names, fit.point.tolist(), strict=True)),
        link=run.link.name,
        link_scale=run.link.scale,
        link_knots=list(run.link.knots),
        weights=None if run.metric is None else dict(zip(problem.feature_names, run.metric.tolist(), strict=True)),
        seconds=run.clock.elapsed,
        levels={column: list(levels) for column, levels in problem.levels.items()},
        read_options=dict(problem.read_options),
        left_out=dict(problem.left_out),
        id_types=dict(problem.id_types),
        trace=[progress._asdict() for progress in run.trace],
        assignment=assignment,
    )
