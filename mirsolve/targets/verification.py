"""Rechecking a target result against the data, with no solver."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mirsolve.base.arrays import LARGEST_VALUE, Floats
from mirsolve.data.problem import Problem
from mirsolve.engine.verification import ROUNDING, linear_faults
from mirsolve.targets.result import TargetResult


def verify_target(problem: Problem, result: TargetResult) -> list[str]:
    """What is wrong with the result; an empty list if it holds.

    This checks the point, its assignment, and a claim of consistency. Only solving can check a bound or a refutation.
    """
    if strays := set(result.point) ^ set(problem.feature_names):
        return [f"The result and the data differ in the feature {min(strays)!r}."]
    with np.errstate(all="ignore"):
        distances = result.distances(problem)
        predictions = result.labels_at(distances).clip(-LARGEST_VALUE, LARGEST_VALUE)
    if not np.isfinite(distances).all() or np.isnan(predictions).any():
        return ["The result's point, weights and link give distances or labels that are not finite."]
    # Given each instance's prediction as its only feature, the result is a linear one with a coefficient of 1.
    linear = replace(problem, features=predictions[:, None], feature_names=("prediction",), levels={})
    faults = list(linear_faults(linear, replace(result, coefficients={"prediction": 1.0}, intercept=0.0)))
    return faults or list(_check_geometry(problem, result, distances))


def _check_geometry(problem: Problem, result: TargetResult, distances: Floats) -> Iterator[str]:
    least = np.minimum.reduceat(distances, problem.offsets[:-1])
    entries = {str(entry["bag"]): entry for entry in result.assignment}
    names = list(map(str, problem.instance_names().tolist()))
    for bag, start, end, nearest in zip(problem.bag_ids, problem.offsets, problem.offsets[1:], least, strict=False):
        instance, stated = str(entries[bag]["instance"]), entries[bag].get("distance")
        named = min(distances[row] for row in range(start, end) if names[row] == instance)
        if named > nearest * (1 + ROUNDING):
            yield f"Instance {instance!r} is not the nearest of bag {bag!r}: it is at {named:.12g}, not {nearest:.12g}."
            return
        if not (isinstance(stated, int | float) and abs(stated - nearest) <= ROUNDING * nearest):
            yield f"Bag {bag!r} states the distance {stated}, but its nearest instance is at {nearest:.12g}."
            return

    errors = np.abs(problem.labels - result.labels_at(least))
    worst, slack = errors.argmax(), ROUNDING * (np.abs(problem.labels).max() + errors.max())
    if not abs(result.largest_error - errors[worst]) <= slack:
        yield f"The largest error is stated as {result.largest_error:.12g}, but the data give {errors[worst]:.12g}."
    if result.consistent and not errors[worst] <= result.tolerance + slack:
        yield (
            f"The result says consistent, but misses the label of bag {problem.bag_ids[worst]!r} by "
            f"{errors[worst]:.6g}. The tolerance is {result.tolerance:.6g}."
        )
    if result.consistent is False and errors[worst] < result.tolerance - slack:
        yield "The result says inconsistent, but its own point reproduces every label within the tolerance."
