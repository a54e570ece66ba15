"""The planes that the checker will lay under the bags in one box.

The checker lays one under every bag in every leaf. Here a bag whose plane can no longer change is *settled*: it is
summed once, for the box and all boxes inside it.
"""

from typing import Any, NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.jit import inner
from mirsolve.base.simd import (
    LANES,
    aligned,
    greater,
    if_less,
    largest,
    lesser,
    load,
    multiply_add,
    root,
    splat,
    store,
    total,
)
from mirsolve.linear.certificates.coordinates import TINY
from mirsolve.linear.certificates.survivors import (
    CENTRE,
    COST,
    DISTANCE,
    ENTRIES,
    HALF,
    HIGH,
    SHARE,
    SIZE,
    TERMS,
    Block,
    find_survivors,
    gather,
)

# A plane is these lane values, and then its slopes times the box's half-widths. FEWEST is its least multiplier.
HEIGHT, SPAN, MAGNITUDE, FEWEST, SLOPES = range(5)
# Rows of Planes.vectors.
SCORES, STEP, POINT, GRADIENT = range(4)
# These constants affect speed alone.
WILD_SPAN = 100.0  # A plane that ranges over more than this comes from a wild value, which no split soon tames.
KINK_SLACK = 0.3  # The share of its slope that a plane which reaches 0 in the box adds to an axis's slack.


class Planes(NamedTuple):
    planes: Floats
    vectors: Floats
    curvature: Floats
    sums: Floats  # Scratch: a lane value for each axis, and then for each pair of axes.

    @classmethod
    def with_room(cls, bags: int, axes: int) -> "Planes":
        planes, sums = aligned((bags + LANES) * (SLOPES + axes)), aligned((axes + 2) * axes * LANES)
        return cls(planes, np.zeros((4, axes)), np.zeros((axes, axes)), sums)


@inner
def _tangent(block: Block, slots: Floats, at: int) -> tuple[Any, Any]:
    """The slopes of a row's distance at the centre are a factor times its entries, and on t a slant besides."""
    cost = load(slots, at + COST * LANES)
    if block.power == 1:
        return splat(1.0), cost
    inverse = splat(1.0) / load(slots, at + DISTANCE * LANES)
    return load(slots, at + SIZE * LANES) * inverse, cost * splat(block.box[CENTRE, 0]) * inverse


@inner
def _lay_blend(block: Block, count: int, planes: Floats, plane: int) -> tuple[Any, Any]:
    """Turn the rows into their tangents, and write a blend of those. Returns its height, and the size of its terms."""
    slots, box, axes, length = block.slots, block.box, block.a.shape[1], len(block.nearest)
    zero, shares, terms = splat(0.0), splat(0.0), splat(0.0)
    for k in range(axes):
        store(planes, plane + (SLOPES + k) * LANES, zero)
    for at in range(0, count * length, length):
        share, cost = load(slots, at + SHARE * LANES), load(slots, at + COST * LANES)
        factor, slant = _tangent(block, slots, at)
        reach = root(cost) if block.power == 2 else cost
        own_terms = multiply_add(reach, splat(box[HIGH, 0]), load(slots, at + TERMS * LANES))
        terms, share = if_less(share, zero, terms, greater(terms, own_terms)), greater(share, zero)
        shares = shares + share
        for k in range(axes):
            tangent = multiply_add(factor, load(slots, at + (ENTRIES + k) * LANES), zero if k else slant)
            store(slots, at + (ENTRIES + k) * LANES, tangent)
            slope = plane + (SLOPES + k) * LANES
            store(planes, slope, multiply_add(share, tangent, load(planes, slope)))
    shares, height = splat(1.0) / shares, splat(np.inf)
    for k in range(axes):
        store(planes, plane + (SLOPES + k) * LANES, load(planes, plane + (SLOPES + k) * LANES) * shares)
    for at in range(0, count * length, length):
        drop = zero
        for k in range(axes):
            difference = load(slots, at + (ENTRIES + k) * LANES) - load(planes, plane + (SLOPES + k) * LANES)
            drop = multiply_add(abs(difference), splat(box[HALF, k]), drop)
        own = load(slots, at + DISTANCE * LANES) - drop
        height = if_less(load(slots, at + SHARE * LANES), zero, height, lesser(height, own))
    return height, terms


@inner
def _settle(block: Block, settling: Any, sums: Floats) -> None:
    """Add the nearest rows of the lanes where `settling` is 1 to the sums for the pairs of axes."""
    axes, nearest = block.a.shape[1], block.nearest
    for k in range(axes):
        entry = settling * load(nearest, (ENTRIES + k) * LANES)
        for column in range(k + 1 if block.power == 2 else 2):
            at = ((column + 1) * axes + k) * LANES
            if block.power == 2:
                store(sums, at, multiply_add(entry, load(nearest, (ENTRIES + column) * LANES), load(sums, at)))
            else:
                store(sums, at, (abs(entry) if column else entry) + load(sums, at))


@inner
def lay_planes(
    block: Block, planes: Planes, lists: np.ndarray, start: int, end: int, free: int, settled: Floats
) -> tuple[int, float, float]:
    """Lay planes under the bags lists[start:end], and score each axis by the slack that it causes.

    The bags that stay open are listed from `free` on. The others are added to `settled`, which holds the sum of a a'
    (L2), or the sums of the signed a and of |a| (L1), and in its last row the costs.
    Returns the end of that list, the open bags' loss at the centre, and the costs of their lone survivors.
    """
    nearest, box, power, axes = block.nearest, block.box, block.power, block.a.shape[1]
    table, sums, zero, one, two = planes.planes, planes.sums, splat(0.0), splat(1.0), splat(2.0)
    for at in range(0, len(sums), LANES):
        store(sums, at, zero)
    loss = lone_costs = settled_costs = zero
    for first in range(start, end, LANES):
        count, plane = gather(block, lists, first, end), (first - start) * (SLOPES + axes)
        survivors = find_survivors(block, count)
        height, terms = _lay_blend(block, count, table, plane)
        lone, span = if_less(survivors, two, one, zero), splat(TINY)
        for k in range(axes):
            at = plane + (SLOPES + k) * LANES
            store(table, at, if_less(zero, lone, load(nearest, (ENTRIES + k) * LANES), load(table, at)))
            span = multiply_add(abs(load(table, at)), splat(box[HALF, k]), span)
        height = if_less(zero, lone, load(nearest, SIZE * LANES), height)
        distance = if_less(zero, lone, height, load(nearest, DISTANCE * LANES))
        settling = lone if power == 2 else if_less(height + splat(TINY), span, zero, lone)
        if largest(settling) > 0.0:
            _settle(block, settling, sums)
        staying, cost = one - settling, load(nearest, COST * LANES)
        settled_costs, lone_costs = settled_costs + settling * cost, lone_costs + staying * lone * cost
        loss = multiply_add(staying * distance, distance if power == 2 else one, loss)

        weight = if_less(span, splat(WILD_SPAN), staying * (distance if power == 2 else one), zero)
        factor, slant = _tangent(block, nearest, 0)
        kinked = if_less(height, span, weight * splat(KINK_SLACK), zero)
        for k in range(axes):
            at = plane + (SLOPES + k) * LANES
            slope = load(table, at)
            own = multiply_add(factor, load(nearest, (ENTRIES + k) * LANES), zero if k else slant)
            score = multiply_add(abs(slope), kinked, load(sums, k * LANES))
            store(sums, k * LANES, multiply_add(abs(slope - own), weight * (one - lone), score))
            store(table, at, slope * staying * splat(box[HALF, k]))
        store(table, plane + HEIGHT * LANES, height * staying)
        store(table, plane + SPAN * LANES, span)
        store(table, plane + MAGNITUDE * LANES, terms * staying)
        store(table, plane + FEWEST * LANES, zero - lone)
        store(nearest, 0, staying)
        for lane in range(min(LANES, end - first)):
            lists[free] = lists[first + lane]
            free += nearest[lane] > 0.0

    settled[-1, 0] += total(settled_costs)
    for k in range(axes):
        planes.vectors[SCORES, k] = total(load(sums, k * LANES)) * box[HALF, k]
        for column in range(k + 1 if power == 2 else 2):
            settled[column, k] += total(load(sums, ((column + 1) * axes + k) * LANES))
            if power == 2:
                settled[k, column] = settled[column, k]
    return free, total(loss), total(lone_costs)
