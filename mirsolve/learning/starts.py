"""Other starts for linear EM, for when there are too few bags for EM to find its own way."""

from typing import Any

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.data.problem import Problem, as_texts, numbered_features
from mirsolve.engine.result import coefficients_for
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.preparation import Prepared
from mirsolve.learning.scaling import CONSTANT_SCALE

# Bags for each feature: with fewer, any labels can be fitted; with more, EM does not miss a sharp optimum.
BAGS_A_FEATURE = (2, 12)
MOST_SECONDS = 3.0


def given_start(start: Any, prepared: Prepared, _: LinkedBags) -> Floats:
    """Those of a result or a linear model."""
    scaling, coefficients = prepared.scaling, coefficients_for(prepared.problem, getattr(start, "coefficients", None))
    parameters = np.where(scaling.scales < CONSTANT_SCALE, scaling.scales, 0.0) * coefficients
    return (
        np.append(parameters, start.intercept + coefficients @ scaling.centres - scaling.label_centre)
        / scaling.label_scale
    )


def least_loss_start(bags: LinkedBags, clock: Clock, threads: int | None, seed: int) -> Floats | None:
    count, width = len(bags.labels), bags.features.shape[1]
    if bags.pooling or bags.clues.size or not bags.ambiguous or clock.stopped:
        return None
    if not BAGS_A_FEATURE[0] * width <= count <= BAGS_A_FEATURE[1] * width:
        return None
    from mirsolve.linear.solve import solve

    problem = Problem(
        bags.features[:, :-1], bags.offsets, bags.labels, numbered_features(width - 1), as_texts(range(count))
    )
    result = solve(
        problem, method="search", time_limit=min(MOST_SECONDS, clock.remaining / 2), threads=threads, seed=seed
    )
    clock.interrupted |= result.interrupted
    return None if result.coefficients is None else np.append(result.coefficients_for(problem), result.intercept or 0.0)
