"""A start for linear EM from the least loss, for when there are too few bags for EM to find its own way."""

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.data.problem import Problem, as_texts, numbered_features
from mirsolve.learning.links.bags import LinkedBags

# Bags for each feature: with fewer, any labels can be fitted; with more, EM does not miss a sharp optimum.
BAGS_A_FEATURE = (2, 20)
MOST_SECONDS = 3.0


def least_loss_weights(bags: LinkedBags, clock: Clock, threads: int | None, seed: int) -> Floats | None:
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
    clock.interrupted |= result.stop_reason == "interrupt"
    return None if result.coefficients is None else np.append(result.coefficients_for(problem), result.intercept or 0.0)
