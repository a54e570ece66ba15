"""Rechecking a target result against the data, with no solver."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.data.problem import Problem
from mirsolve.engine.verification import ROUNDING, claim_faults, entries_by_bag
from mirsolve.targets.model import PointFit, evaluate, is_exact

if TYPE_CHECKING:
    from mirsolve.targets.result import TargetResult


def verify_target(problem: Problem, result: "TargetResult") -> list[str]:
    """This checks the point, its assignment, and a claim of consistency. Only solving can check a refutation."""
    if strays := set(result.point) ^ set(problem.feature_names):
        return [f"The result and the data differ in the feature {min(strays)!r}."]
    point, metric = result.geometry(problem.feature_names)
    with np.errstate(all="ignore"):
        fit = evaluate(problem, result.labels_at, point, metric)
        if not np.isfinite([fit.distances.max(), fit.loss]).all():
            return ["The result's point, weights and link function give distances or labels that are not finite."]
    predictions = result.labels_at(fit.distances)
    slack = ROUNDING * (np.abs(problem.labels) + np.abs(predictions))
    slack += np.abs(result.labels_at(fit.distances * (1 + ROUNDING)) - predictions)
    return [
        *_assignment_faults(problem, result, fit, slack),
        *_error_faults(problem, result, np.abs(fit.residuals), slack),
        *claim_faults(result, is_exact(problem, result.labels_at, fit, metric)),
    ]


def _assignment_faults(problem: Problem, result: "TargetResult", fit: PointFit, slack: Floats) -> Iterator[str]:
    entries, names = entries_by_bag(problem, result), problem.instance_names().astype(str)
    stated = np.repeat([str(entry.get("instance")) for entry in entries], problem.sizes)
    named = np.minimum.reduceat(np.where(names == stated, result.distances(problem), np.inf), problem.offsets[:-1])
    for bag in np.flatnonzero(named > fit.distances * (1 + ROUNDING))[:1]:
        yield f"Instance {entries[bag].get('instance')!r} is not the nearest of bag {problem.bag_ids[bag]!r}."
    columns = {
        "distance": (fit.distances, ROUNDING * fit.distances),
        "prediction": (result.labels_at(fit.distances), slack),
        "residual": (fit.residuals, slack),
    }
    for name, (actual, allowed) in columns.items():
        values = np.array([entry[name] if isinstance(entry.get(name), int | float) else np.nan for entry in entries])
        for bag in np.flatnonzero(~(np.abs(values - actual) <= allowed))[:1]:
            yield (
                f"The {name} is wrong in bag {problem.bag_ids[bag]!r}: it is stated as {values[bag]:.12g}, but the "
                f"nearest instance gives {actual[bag]:.12g}."
            )


def _error_faults(problem: Problem, result: "TargetResult", errors: Floats, slack: Floats) -> Iterator[str]:
    least, most = np.maximum(errors - slack, 0.0), errors + slack
    if not np.mean(least**2) <= (result.objective or 0.0) <= np.mean(most**2):
        yield f"The objective is stated as {result.objective}, but the data give {np.mean(errors**2):.15g}."
    if not least.max() <= result.largest_error <= most.max():
        yield f"The largest error is stated as {result.largest_error:.12g}, but the data give {errors.max():.12g}."
    if result.consistent and not least.max() <= result.tolerance:
        yield (
            f"The result says consistent, but misses the label of bag {problem.bag_ids[least.argmax()]!r} by "
            f"{errors[least.argmax()]:.6g}. The tolerance is {result.tolerance:.6g}."
        )
    if result.consistent is False and most.max() < result.tolerance:
        yield "The result says inconsistent, but its own point reproduces every label within the tolerance."
