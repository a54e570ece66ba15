"""What all open bags must add to a least-squares fit together. formulations/branch-and-bound.md derives it.

Let the fit's loss exceed its least by |u| ** 2. Each open bag lies above a quadratic in u that bends downwards, and
the fit's own curvature pays for all of them at once.
"""

from typing import Any

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.jit import inner
from mirsolve.base.simd import LANES, greater, if_less, load, multiply_add, root, splat, store, total
from mirsolve.linear.exact.primaries.open_bags import OpenBags

# The mean share of the fit's curvature to spend. The largest share, in any direction, must stay below 1.
SPENDING = 0.3
# One near tie alone takes at most 1 / (2 * sqrt(CAUTION)) of the curvature in its direction.
CAUTION = 6.0
LEAST_PIVOT = 1e-3


@inner
def _shape_group(ahead: OpenBags, group: int, variance: float) -> tuple[Any, Any]:
    """Choose each bag's quadratic. Returns their values at u = 0 and the traces of their curvatures.

    The first slot's entries become the gradient of the nearest residual's size, and the others' become the rivals'
    differences from it. `shares` gets the bag's multiplier, then each rival's curvature; `offsets` its offset.
    """
    entries, scales, width = ahead.entries, ahead.scales, len(ahead.scales)
    first, end = ahead.slot_starts[group], ahead.slot_starts[group + 1]
    zero, half = splat(0.0), splat(0.5)
    nearest = splat(np.inf)
    for slot in range(first, end):
        residual = load(ahead.residuals, slot * LANES)
        distance = if_less(zero, load(ahead.shares, slot * LANES), abs(residual), splat(1e100))
        sign = if_less(residual, zero, splat(1.0), splat(-1.0))
        for k in range(width):
            own = load(entries, (slot * width + k) * LANES) * (sign * splat(scales[k]))
            best = load(entries, (first * width + k) * LANES)
            store(entries, (slot * width + k) * LANES, if_less(distance, nearest, best, own))
            store(entries, (first * width + k) * LANES, if_less(distance, nearest, own, best))
        store(ahead.offsets, slot * LANES, greater(distance, nearest))
        nearest = if_less(distance, nearest, distance, nearest)

    height, shortfall, demand = nearest, zero, zero
    focus = nearest * nearest * splat(CAUTION)
    for slot in range(first + 1, end):
        size = zero
        for k in range(width):
            difference = load(entries, (slot * width + k) * LANES) - load(entries, (first * width + k) * LANES)
            store(entries, (slot * width + k) * LANES, difference)
            size = multiply_add(difference, difference, size)
        lead = load(ahead.offsets, slot * LANES) - nearest
        # max(x - lead, 0) <= (x + offset) ** 2 / (4 * (lead + offset)) for any positive offset.
        blur = multiply_add(size, multiply_add(size, focus, splat(variance)), splat(1e-100))
        offset = blur / (root(multiply_add(lead, lead, blur)) + lead)
        curvature = half / (lead + offset)
        store(ahead.offsets, slot * LANES, offset)
        store(ahead.shares, slot * LANES, curvature)
        height = height - half * offset
        shortfall = multiply_add(curvature * offset, offset, shortfall)
        demand = multiply_add(curvature, size, demand)
    multiplier = if_less(zero, load(ahead.distances, group * LANES), greater(height, zero), zero)
    store(ahead.shares, first * LANES, multiplier)
    return multiplier * (nearest + nearest - shortfall - multiplier), multiplier * demand


@inner
def _accumulate_group(ahead: OpenBags, group: int) -> None:
    """Add the group's slopes and curvatures to `sums`, which holds row k of the lower triangle, then slope k."""
    entries, sums, width = ahead.entries, ahead.sums, len(ahead.scales)
    first = ahead.slot_starts[group]
    multiplier = load(ahead.shares, first * LANES)
    for slot in range(first + 1, ahead.slot_starts[group + 1]):
        weight, offset, at = multiplier * load(ahead.shares, slot * LANES), load(ahead.offsets, slot * LANES), 0
        for k in range(width):
            scaled = weight * load(entries, (slot * width + k) * LANES)
            for column in range(k + 1):
                store(sums, at, multiply_add(scaled, load(entries, (slot * width + column) * LANES), load(sums, at)))
                at += LANES
            store(sums, at, multiply_add(scaled, offset, load(sums, at)))
            at += LANES
    for k in range(width):
        at = (k * (k + 5) // 2 + 1) * LANES
        store(sums, at, multiply_add(multiplier, load(entries, (first * width + k) * LANES), load(sums, at)))


@inner
def joint_rise_reaches(ahead: OpenBags, factor: Floats, count: int, room: float, depth: int) -> bool:
    """Whether the bags of the `count` groups just weighed are shown to add `room` or more."""
    width, triangle = len(factor), ahead.triangle
    for k in range(width):
        ahead.scales[k] = np.sqrt(ahead.scales[k])
    # The variance of u that the quadratics are shaped for. Any is valid; each depth's is steered towards SPENDING.
    variance = ahead.variances[depth] or ahead.variances[depth - 1] or 0.1 * room / width
    values = demands = splat(0.0)
    for place in range(count):
        value, demand = _shape_group(ahead, ahead.groups[place], variance)
        values, demands = values + value, demands + demand
    rise, spending = total(values), total(demands) / width
    ahead.variances[depth] = max(variance * min(max(spending / SPENDING, 0.5), 2.0) ** 2, 1e-9 * room)
    if rise < room or spending >= 1.0:
        return False

    for at in range(width * (width + 3) // 2):
        store(ahead.sums, at * LANES, splat(0.0))
    for place in range(count):
        _accumulate_group(ahead, ahead.groups[place])
    # Minimise rise - 2 slope . u + u' (I - curvature) u by Cholesky's method. The last column holds the slopes.
    at = 0
    for k in range(width):
        for column in range(k + 2):
            entry = (1.0 if column == k else 0.0) - total(load(ahead.sums, at))
            at += LANES
            for earlier in range(min(column, k)):
                entry -= triangle[k, earlier] * (triangle[column, earlier] if column <= k else triangle[earlier, width])
            if column < k:
                triangle[k, column] = entry / triangle[column, column]
            elif column > k:
                triangle[k, width] = entry / triangle[k, k]
            elif entry > LEAST_PIVOT:
                triangle[k, k] = np.sqrt(entry)
            else:
                return False
        rise -= triangle[k, width] ** 2
    return rise >= room
