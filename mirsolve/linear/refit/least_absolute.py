"""Least absolute deviations on given primaries, by a simplex method with long steps (Barrodale and Roberts, 1973).

A vertex is held by `width` constraints: a row with zero residual, a weight on its limit, or a weight that has not
moved yet. Edge p releases constraint p and keeps the others. Coefficients that the rows do not determine never move.
"""

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import inner, kernel
from mirsolve.engine.bags import Bags, predict_row
from mirsolve.linear.refit.least_squares import DEPENDENT

# In `holders`, a row is its place in the list, and a limit on weight k is ON_LIMIT - k.
UNMOVED, ON_LIMIT = -1, -2
FLAT_SLOPE = 1e-11


@inner
def _weighted_quantile(steps: Floats, masses: Floats, order: Ints, count: int, needed: float) -> int:
    """Partition `order` around the first step at which the masses so far reach `needed`, and return its place."""
    low, high = 0, count - 1
    while low < high:
        middle = (low + high) // 2
        order[middle], order[high] = order[high], order[middle]
        pivot, place, below = order[high], low, 0.0
        for index in range(low, high):
            item = order[index]
            if steps[item] < steps[pivot] or (steps[item] == steps[pivot] and item < pivot):
                order[index], order[place] = order[place], item
                below += abs(masses[item])
                place += 1
        order[high], order[place] = order[place], pivot
        if below >= needed:
            high = place - 1
        elif below + abs(masses[pivot]) >= needed or place == high:
            return place
        else:
            needed -= below + abs(masses[pivot])
            low = place + 1
    return low


@inner
def _set_sign(features: Floats, row: int, signs: Floats, item: int, sign: float, pull: Floats) -> None:
    for k in range(len(pull)):
        pull[k] += (sign - signs[item]) * features[row, k]
    signs[item] = sign


@inner
def minimise_deviations(
    bags: Bags, members: Ints, rows: Ints, count: int, beta: Floats, edges: Floats, numbers: Floats, places: Ints
) -> float:
    """Move `beta` to the L1 fit of the first `count` (bag, row) pairs, and return a lower bound on its loss.

    The bound is the value of a dual solution. It equals the loss up to rounding, or is 0 if the method stalls.
    Scratch: `edges` is (width + 2, width), `numbers` is (4, count) and `places` is (2, max(count, width)).
    """
    features, limits, width = bags.features, bags.limits, len(beta)
    pull, edge = edges[width], edges[width + 1]
    residuals, signs, rates, steps = numbers[0], numbers[1], numbers[2], numbers[3]
    holders, order = places[0], places[1]
    for p in range(width):
        beta[p] = min(max(beta[p], -limits[p]), limits[p])
        holders[p], pull[p] = UNMOVED, 0.0
        for k in range(width):
            edges[p, k] = 1.0 if k == p else 0.0
    for item in range(count):
        # The nudge breaks ties, which would stall the method. The final bound is computed without it.
        nudge = 1e-14 * ((item * 0.6180339887498949) % 1.0 - 0.47)
        residuals[item] = bags.labels[members[item]] - predict_row(features, rows[item], beta) + nudge
        signs[item] = 0.0
        _set_sign(features, rows[item], signs, item, 1.0 if residuals[item] >= 0.0 else -1.0, pull)

    for _ in range(60 * width + 200):
        leaving, steepest, gain, direction, length, largest_dual = -1, 0.0, 0.0, 0.0, 0.0, 1.0
        for p in range(width):
            dual, norm = predict_row(edges, p, pull), np.sqrt(predict_row(edges, p, edges[p]))
            excess = abs(dual)
            if holders[p] >= 0:
                largest_dual = max(largest_dual, excess)
                excess -= 1.0
            elif holders[p] <= ON_LIMIT and dual * beta[ON_LIMIT - holders[p]] >= 0.0:
                continue
            if excess > FLAT_SLOPE * norm and excess > steepest * norm:
                leaving, steepest, gain, direction, length = p, excess / norm, excess, np.sign(dual), norm
        if leaving < 0:
            bound = 0.0
            for item in range(count):
                residual = bags.labels[members[item]] - predict_row(features, rows[item], beta)
                bound += signs[item] * residual if signs[item] else -abs(residual)
            return max(bound / largest_dual, 0.0)

        for k in range(width):
            edge[k] = direction * edges[leaving, k]
        crossings = 0
        for item in range(count):
            rates[item] = predict_row(features, rows[item], edge)
            if signs[item] * rates[item] > DEPENDENT * length:
                steps[item] = max(residuals[item] / rates[item], 0.0)
                order[crossings] = item
                crossings += 1
        step, entering, passed = np.inf, UNMOVED, 0
        if crossings:
            # Each residual that changes sign adds twice its rate to the slope.
            passed = _weighted_quantile(steps, rates, order, crossings, 0.5 * gain)
            entering = order[passed]
            step = steps[entering]
        for k in range(width):
            if abs(edge[k]) > DEPENDENT * length:
                room = max(limits[k] - np.sign(edge[k]) * beta[k], 0.0) / abs(edge[k])
                if room < step:
                    step, entering = room, ON_LIMIT - k
        if entering == UNMOVED:
            break

        for place in range(passed):
            item = order[place]
            if steps[item] <= step:
                _set_sign(features, rows[item], signs, item, -signs[item], pull)
        if holders[leaving] >= 0:
            _set_sign(features, rows[holders[leaving]], signs, holders[leaving], -direction, pull)
        for item in range(count):
            residuals[item] -= step * rates[item]
        for k in range(width):
            beta[k] = min(max(beta[k] + step * edge[k], -limits[k]), limits[k])
        if entering >= 0:
            _set_sign(features, rows[entering], signs, entering, 0.0, pull)
        holders[leaving] = entering
        pivot = rates[entering] if entering >= 0 else edge[ON_LIMIT - entering]
        for p in range(width):
            overlap = (
                predict_row(features, rows[entering], edges[p]) if entering >= 0 else edges[p, ON_LIMIT - entering]
            )
            for k in range(width):
                edges[p, k] = edge[k] / pivot if p == leaving else edges[p, k] - overlap / pivot * edge[k]
    return 0.0


@kernel
def fit_deviations(bags: Bags, primaries: Ints, beta: Floats) -> float:
    """Move `beta` to the L1 fit of the primaries, and return a lower bound on its loss."""
    count, width = len(primaries), len(beta)
    places = np.zeros((3, max(count, width)), np.int64)
    for bag in range(count):
        places[2, bag] = bag
    edges, numbers = np.zeros((width + 2, width)), np.zeros((4, count))
    return minimise_deviations(bags, places[2], primaries, count, beta, edges, numbers, places)
