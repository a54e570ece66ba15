"""A convex lower bound on the loss over one box. formulations/branch-and-bound.md derives it.

Points of the box are centre + half * step, with each entry of the step in [-1, 1].
"""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.jit import Extent, inner
from mirsolve.base.simd import LANES, aligned, greater, if_less, lesser, load, multiply_add, splat, store, total
from mirsolve.linear.exact.coefficients.candidates import (
    BLOCK_END,
    POOL_END,
    REACH,
    SIZES,
    CandidateBlocks,
    find_nearest,
    is_curved,
)

# Rows of Relaxation.vectors.
SCORES, LINEAR, STEP, SLOPES, MINORANT = range(5)
# These constants affect speed alone.
NEWTON_STEPS, SWEEPS = 3, 2
WILD_SPAN = 100.0  # A plane that ranges over more than this comes from a wild value, which no split soon tames.
KINK_SLACK = 0.3  # The share of its slope that a plane which reaches 0 in the box adds to an axis's slack.
SHARPNESS = 6.0  # An L1 multiplier moves by 1 while its plane rises by its range in the box over this.
IDLE_CURVATURE = 0.3  # What a plane that is below 0 at the centre adds to Newton's model, of the 2 that others add.


class Relaxation(NamedTuple):
    planes: Floats  # For each block, lane values: a slope for each axis, the height, the least multiplier, its rate.
    vectors: Floats  # (5, axes)
    quadratic: Floats  # (axes, axes): the settled part in terms of the step.
    curvature: Floats  # (axes, axes): of the model that chooses the next step.
    sums: Floats  # Scratch: a lane value for each pair of axes.
    axes: Extent

    @classmethod
    def with_room(cls, blocks: int, extent: Extent) -> "Relaxation":
        axes = len(extent)
        planes, sums = aligned(blocks * (axes + 3) * LANES), aligned(axes * (axes + 3) // 2 * LANES)
        return cls(planes, np.zeros((5, axes)), np.zeros((axes, axes)), np.zeros((axes, axes)), sums, extent)


@inner
def lay_planes(
    packs: CandidateBlocks, level: int, box: Floats, power: int, relaxation: Relaxation
) -> tuple[float, float, float]:
    """Lay a plane under each bag's distance, and score each axis by the slack that it causes.

    Returns the open bags' loss at the centre, about how many instances a new pack would keep, and a constant to
    add to the relaxation.
    """
    pool, slots, nearest, planes, sums = packs.pool, packs.slots, packs.nearest, relaxation.planes, relaxation.sums
    half, axes = box[1], len(relaxation.axes)
    stride = packs.entries * LANES
    zero, one, reach = splat(0.0), splat(1.0), splat(box[SIZES, REACH])
    curved = is_curved(packs, level, power)
    for k in range(axes):
        store(sums, k * LANES, zero)
    place, plane = packs.levels[level - 1, POOL_END], 0
    loss = contenders = lone_part = zero
    for block in range(packs.levels[level - 1, BLOCK_END], packs.levels[level, BLOCK_END]):
        count = packs.slot_counts[block]
        least, _ = find_nearest(packs, place, count, box, curved)
        loss = loss + (least * least if power == 2 else least)

        # The plane's slope is a blend of the instances' slopes. A rival counts as far as it can overtake the
        # nearest instance; for two instances this is the blend that gives the highest plane.
        for k in range(axes):
            store(planes, plane + k * LANES, zero)
        shares = rivals = zero
        for slot in range(count):
            start, factor = place + slot * stride, load(slots, (4 * slot + 1) * LANES)
            spread = splat(1e-300)
            for k in range(axes):
                difference = multiply_add(factor, load(pool, start + k * LANES), zero - load(nearest, k * LANES))
                spread = multiply_add(abs(difference), splat(half[k]), spread)
            lead = load(slots, 4 * slot * LANES) - least
            share = greater(spread - lead, zero) / (spread + lead)
            shares = shares + share
            rivals = rivals + if_less(zero, share, one, zero)
            share = share * factor
            for k in range(axes):
                entry = load(pool, start + k * LANES)
                store(planes, plane + k * LANES, multiply_add(share, entry, load(planes, plane + k * LANES)))
        shares = one / shares
        for k in range(axes):
            store(planes, plane + k * LANES, load(planes, plane + k * LANES) * shares)

        # Whatever the slope, the plane is valid once it is lowered below each instance's tangent at every corner.
        height = splat(np.inf)
        for slot in range(count):
            start, factor = place + slot * stride, zero - load(slots, (4 * slot + 1) * LANES)
            drop = load(pool, start + axes * LANES) * reach
            for k in range(axes):
                difference = multiply_add(factor, load(pool, start + k * LANES), load(planes, plane + k * LANES))
                drop = multiply_add(abs(difference), splat(half[k]), drop)
            height = lesser(height, load(slots, 4 * slot * LANES) - drop)

        span = splat(1e-300)
        for k in range(axes):
            span = multiply_add(abs(load(planes, plane + k * LANES)), splat(half[k]), span)
        weight = if_less(span, splat(WILD_SPAN), least if power == 2 else one, zero)
        kinked = if_less(height, span, weight * splat(KINK_SLACK), zero)
        contenders = contenders + if_less(one, rivals, rivals, if_less(height, span, one, zero))
        for k in range(axes):
            slope = load(planes, plane + k * LANES)
            score = multiply_add(abs(slope), kinked, load(sums, k * LANES))
            store(sums, k * LANES, multiply_add(abs(slope - load(nearest, k * LANES)), weight, score))
            store(planes, plane + k * LANES, slope * splat(half[k]))
        store(planes, plane + axes * LANES, height)
        store(planes, plane + (axes + 1) * LANES, zero)
        store(planes, plane + (axes + 2) * LANES, splat(2.0) if power == 2 else splat(SHARPNESS) / span)
        if count == 1 and power == 1:
            # Apart from its price and allowance, a lone instance's loss is the size of its plane, of either sign.
            residual = abs(load(slots, 2 * LANES))
            lone_part = lone_part + (height - residual)
            store(planes, plane + axes * LANES, residual)
            store(planes, plane + (axes + 1) * LANES, splat(-1.0))
        place += count * stride
        plane += (axes + 3) * LANES
    for k in range(axes):
        relaxation.vectors[SCORES, k] = total(load(sums, k * LANES)) * half[k]
    return total(loss), total(contenders), total(lone_part)


@inner
def expand_settled(settled: Floats, box: Floats, power: int, relaxation: Relaxation) -> tuple[float, float]:
    """Write the settled part in terms of the step. Returns its value at the centre, and its rounding allowance."""
    centre, half, axes = box[0], box[1], len(relaxation.axes)
    linear, quadratic = relaxation.vectors[LINEAR], relaxation.quadratic
    value, size = settled[axes, 0], 0.0
    for k in range(axes):
        slope = settled[0, k]
        if power == 2:
            slope = 0.0
            for column in range(axes):
                entry = settled[max(k, column), min(k, column)]
                slope += entry * centre[column]
                quadratic[k, column] = entry * half[k] * half[column]
            size += np.sqrt(settled[k, k]) * (abs(centre[k]) + half[k])
        value += slope * centre[k]
        linear[k] = power * slope * half[k]
    return value, box[SIZES, REACH] * (2.0 * size * np.sqrt(settled[axes, 1]) if power == 2 else settled[axes, 1])


@inner
def _tangent(relaxation: Relaxation, blocks: int, power: int, with_curvature: bool) -> tuple[float, float]:
    """Write to SLOPES a plane under the relaxation, taken at STEP. Returns the relaxation and the plane there.

    For any multiplier m >= 0, max(l, 0) ** 2 >= m l - m ** 2 / 4, and for any m in [0, 1], max(l, 0) >= m l.
    So the plane is valid wherever the step is. The constant of the settled part is left out.
    """
    planes, sums, vectors = relaxation.planes, relaxation.sums, relaxation.vectors
    axes = len(relaxation.axes)
    zero = splat(0.0)
    most = splat(np.inf if power == 2 else 1.0)
    for k in range(axes * (axes + 3) // 2 if with_curvature else axes):
        store(sums, k * LANES, zero)
    value = touch = zero
    for plane in range(0, blocks * (axes + 3) * LANES, (axes + 3) * LANES):
        height = load(planes, plane + axes * LANES)
        for k in range(axes):
            height = multiply_add(load(planes, plane + k * LANES), splat(vectors[STEP, k]), height)
        fewest, rate = load(planes, plane + (axes + 1) * LANES), load(planes, plane + (axes + 2) * LANES)
        wanted = height * rate
        multiplier = lesser(greater(wanted, fewest), most)
        touch = multiply_add(multiplier, height, touch)
        value = value + greater(height, fewest * height)
        for k in range(axes):
            store(sums, k * LANES, multiply_add(multiplier, load(planes, plane + k * LANES), load(sums, k * LANES)))
        if with_curvature:
            outside = abs(wanted - multiplier)
            if power == 2:
                weight = if_less(zero, outside, splat(IDLE_CURVATURE), rate)
            else:
                weight = rate / multiply_add(outside, outside * splat(0.25), splat(1.0))
            pair = axes * LANES
            for k in range(axes):
                scaled = weight * load(planes, plane + k * LANES)
                for column in range(k + 1):
                    store(sums, pair, multiply_add(scaled, load(planes, plane + column * LANES), load(sums, pair)))
                    pair += LANES

    settled, pair = 0.0, axes * LANES
    for k in range(axes):
        bend = 0.0
        for column in range(axes if power == 2 else 0):
            bend += relaxation.quadratic[k, column] * vectors[STEP, column]
        settled += (vectors[LINEAR, k] + bend) * vectors[STEP, k]
        vectors[SLOPES, k] = total(load(sums, k * LANES)) + vectors[LINEAR, k] + 2.0 * bend
        if with_curvature:
            for column in range(k + 1):
                entry = total(load(sums, pair)) + 2.0 * relaxation.quadratic[k, column]
                relaxation.curvature[k, column] = relaxation.curvature[column, k] = entry
                pair += LANES
    if power == 2:
        return settled + 0.5 * total(touch), settled + 0.5 * total(touch)
    return settled + total(value), settled + total(touch)


@inner
def minimise(relaxation: Relaxation, blocks: int, power: int, constant: float) -> tuple[float, float]:
    """Seek a plane that shows the relaxation plus `constant` to be at least 0, by projected Newton steps.

    Returns the least value over the box of the best plane found, whose slopes are left in MINORANT, and how far
    the relaxation falls from the centre to its lowest point found.
    """
    vectors, curvature = relaxation.vectors, relaxation.curvature
    axes = len(relaxation.axes)
    for k in range(axes):
        vectors[STEP, k] = 0.0
    best, lowest, central = -np.inf, np.inf, 0.0
    for iteration in range(NEWTON_STEPS + 1):
        value, floor = _tangent(relaxation, blocks, power, iteration == 0)
        central = value if iteration == 0 else central
        lowest = min(lowest, value)
        floor += constant
        for k in range(axes):
            floor -= abs(vectors[SLOPES, k]) + vectors[SLOPES, k] * vectors[STEP, k]
        if floor > best:
            best = floor
            for k in range(axes):
                vectors[MINORANT, k] = vectors[SLOPES, k]
        if best >= 0.0 or iteration == NEWTON_STEPS or (lowest + constant < 0.0 and iteration > 0):
            break
        for _ in range(SWEEPS):
            for k in range(axes):
                moved = vectors[STEP, k] - vectors[SLOPES, k] / (curvature[k, k] + 1e-300)
                change = min(max(moved, -1.0), 1.0) - vectors[STEP, k]
                if change != 0.0:
                    vectors[STEP, k] += change
                    for column in range(axes):
                        vectors[SLOPES, column] += change * curvature[k, column]
    return best, central - lowest
