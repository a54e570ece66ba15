"""Least absolute deviations on given primaries, by a simplex method with long steps (Barrodale and Roberts, 1973).

A vertex is held by `width` constraints: a row with zero residual, a coefficient on its bound, or one that has not
moved yet. Edge p releases constraint p and keeps the others. Coefficients that the rows do not determine never move.
"""

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import inner, kernel
from mirsolve.engine.bags import Bags, predict_row

# In `holders`, a row is its place in the list, and a bound on coefficient k is ON_BOUND - k.
UNMOVED, ON_BOUND = -1, -2
# A sum over the rows is trusted to this share of its terms' sizes, column by column.
SUM_ROUNDING = 1e-14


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
def _doubt(edge: Floats, doubts: Floats) -> float:
    """How far rounding can move the loss's slope along an edge."""
    doubt = 0.0
    for k in range(len(edge)):
        doubt += abs(edge[k]) * doubts[k]
    return doubt


@inner
def _dual_bound(
    bags: Bags, rows: Ints, count: int, beta: Floats, edges: Floats, multipliers: Floats, holders: Ints
) -> float:
    """The value of a dual solution, or 0 if rounding has spoilt it. On entry, `multipliers` are the residuals' signs.

    For multipliers m in [-1, 1], any model's loss is at least m . residuals. That is the same for all models if m
    cancels the features, and it is least at a bound that m pushes against.
    """
    width = len(beta)
    pull, doubts = edges[width], edges[width + 2]
    for sweep in range(3):
        for k in range(width):
            pull[k] = 0.0
        for item in range(count):
            for k in range(width):
                pull[k] += multipliers[item] * bags.features[rows[item], k]
        cancelled = True
        for k in range(width):
            blocked = beta[k] >= bags.upper[k] if pull[k] > 0.0 else beta[k] <= bags.lower[k]
            cancelled &= blocked or abs(pull[k]) <= 4.0 * doubts[k]
        if cancelled:
            bound, largest = 0.0, 1.0
            for item in range(count):
                bound += multipliers[item] * (bags.targets[rows[item]] - predict_row(bags.features, rows[item], beta))
                largest = max(largest, abs(multipliers[item]))
            return max(bound / largest, 0.0)
        for p in range(width if sweep < 2 else 0):
            if holders[p] >= 0:
                multipliers[holders[p]] -= predict_row(edges, p, pull)
    return 0.0


@inner
def minimise_deviations(
    bags: Bags, rows: Ints, count: int, beta: Floats, edges: Floats, numbers: Floats, places: Ints
) -> float:
    """Move `beta` to the L1 fit of the first `count` rows, and return a lower bound on its residuals' sum.

    The bound is the value of a dual solution. It equals that sum up to rounding, or is 0 if the method stalls.
    Scratch: `edges` is (width + 3, width), `numbers` is (4, count) and `places` is (2, max(count, width)).
    """
    features, lower, upper, width = bags.features, bags.lower, bags.upper, len(beta)
    pull, edge, doubts = edges[width], edges[width + 1], edges[width + 2]
    residuals, signs, rates, steps = numbers[0], numbers[1], numbers[2], numbers[3]
    holders, order = places[0], places[1]
    for p in range(width):
        beta[p] = min(max(beta[p], lower[p]), upper[p])
        holders[p], pull[p], doubts[p] = UNMOVED, 0.0, count * bags.resolution[p]
        for k in range(width):
            edges[p, k] = 1.0 if k == p else 0.0
    size = 0.0
    for item in range(count):
        size += min(abs(bags.targets[rows[item]]), 1.0) / count
        for k in range(width):
            doubts[k] += SUM_ROUNDING * abs(features[rows[item], k])
    for item in range(count):
        # The nudge breaks ties, which would stall the method. The final bound is computed without it.
        nudge = 1e-14 * size * ((item * 0.6180339887498949) % 1.0 - 0.47)
        residuals[item] = bags.targets[rows[item]] - predict_row(features, rows[item], beta) + nudge
        signs[item] = 0.0
        _set_sign(features, rows[item], signs, item, 1.0 if residuals[item] >= 0.0 else -1.0, pull)

    for _ in range(60 * width + 200):
        leaving, steepest, gain, direction, doubt = -1, 1.0, 0.0, 0.0, 0.0
        for p in range(width):
            dual, norm = predict_row(edges, p, pull), _doubt(edges[p], doubts)
            excess = abs(dual)
            if holders[p] >= 0:
                excess -= 1.0
            elif holders[p] <= ON_BOUND and (dual > 0.0) == (
                beta[ON_BOUND - holders[p]] >= upper[ON_BOUND - holders[p]]
            ):
                continue
            if excess > steepest * norm:
                leaving, steepest, gain, direction, doubt = p, excess / norm, excess, np.sign(dual), norm
        if leaving < 0:
            for p in range(width):
                if holders[p] >= 0:
                    signs[holders[p]] = -predict_row(edges, p, pull)
            return _dual_bound(bags, rows, count, beta, edges, signs, holders)

        for k in range(width):
            edge[k] = direction * edges[leaving, k]
        crossings = 0
        for item in range(count):
            rates[item] = predict_row(features, rows[item], edge)
            if signs[item] * rates[item] > doubt / count:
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
            if abs(edge[k]) * doubts[k] > SUM_ROUNDING * doubt:
                room = ((upper[k] if edge[k] > 0.0 else lower[k]) - beta[k]) / edge[k]
                if room < step:
                    step, entering = room, ON_BOUND - k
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
            beta[k] = min(max(beta[k] + step * edge[k], lower[k]), upper[k])
        if entering >= 0:
            _set_sign(features, rows[entering], signs, entering, 0.0, pull)
        else:
            k = ON_BOUND - entering
            beta[k] = upper[k] if edge[k] > 0.0 else lower[k]
        holders[leaving] = entering
        pivot = rates[entering] if entering >= 0 else edge[ON_BOUND - entering]
        for p in range(width):
            overlap = (
                predict_row(features, rows[entering], edges[p]) if entering >= 0 else edges[p, ON_BOUND - entering]
            )
            for k in range(width):
                edges[p, k] = edge[k] / pivot if p == leaving else edges[p, k] - overlap / pivot * edge[k]
            if entering < 0 and p != leaving:
                edges[p, ON_BOUND - entering] = 0.0
    return 0.0


@kernel
def fit_deviations(bags: Bags, primaries: Ints, beta: Floats) -> float:
    """Move `beta` to the L1 fit of the primaries, and return a lower bound on its residuals' sum."""
    count, width = len(primaries), len(beta)
    places = np.zeros((2, max(count, width)), np.int64)
    edges, numbers = np.zeros((width + 3, width)), np.zeros((4, count))
    return minimise_deviations(bags, primaries, count, beta, edges, numbers, places)
