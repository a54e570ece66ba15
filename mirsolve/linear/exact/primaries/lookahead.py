"""Looking ahead at the open bags: either they cannot be fitted within the cutoff, or one is chosen to branch on.

One more instance, of residual r and leverage h, raises the least sum of squares by r ** 2 / (1 + h), and its cost.
"""

from typing import Any

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.jit import inner
from mirsolve.base.simd import (
    LANES,
    greater,
    if_less,
    largest,
    lesser,
    load,
    multiply_add,
    splat,
    store,
    total,
)
from mirsolve.linear.exact.primaries.joint_bound import joint_rise_reaches
from mirsolve.linear.exact.primaries.open_bags import OpenBags, cost_place, weigh_slots

# These constants affect speed alone. A bag with a score below the first is good enough to branch on.
GOOD_SCORE = 0.3
# From this many primaries for each weight, the open bags are bounded jointly, and later, near ties are put off.
JOINT_DEPTH, PATIENT_DEPTH = 3, 6
# A rival counts half once it costs this many times the open bags' mean share of the room.
CLEAR_LEAD = 5.0
# A bag with a row of greater leverage is left out of the joint bound, whose coordinates are inexact for it.
MOST_LEVERAGE = 1e10


@inner
def _score_group(ahead: OpenBags, group: int, factor: Floats, barred: Floats, room: float, scale: float) -> Any:
    """Each bag's score, which stands for the size of its subtree. It is 0 only if no instance fits within `room`.

    A positive `scale` discounts the rivals that lie well behind their bag's nearest instance.
    """
    zero, one = splat(0.0), splat(1.0)
    nearest, left_out = splat(1e100), zero
    first, end = ahead.slot_starts[group], ahead.slot_starts[group + 1]
    for slot in range(first, end, 2):
        weigh_slots(ahead, slot, min(slot + 1, end - 1), factor)
    for slot in range(first, end):
        residual, leverage = load(ahead.residuals, slot * LANES), load(ahead.leverages, slot * LANES)
        # Should both overflow, `greater` turns the NaN into no rise.
        used = greater(residual * residual / multiply_add(leverage, splat(room), splat(room)), zero)
        used = multiply_add(load(ahead.slots, cost_place(ahead, slot)), splat(1.0 / room), used)
        left = if_less(zero, load(barred, slot * LANES), zero, greater(one - used, zero))
        store(ahead.shares, slot * LANES, left)
        nearest = if_less(zero, left, lesser(abs(residual), nearest), nearest)
        left_out = if_less(zero, left, if_less(leverage, splat(MOST_LEVERAGE), left_out, one), left_out)
    store(ahead.distances, group * LANES, if_less(zero, left_out, zero, nearest))
    scores = zero
    for slot in range(first, end):
        left = load(ahead.shares, slot * LANES)
        if scale > 0.0:
            lead = lesser(greater(abs(load(ahead.residuals, slot * LANES)) - nearest, zero), splat(1e6))
            scores = scores + left * left / multiply_add(lead * (lead + nearest), splat(scale), one)
        else:
            scores = multiply_add(left, left, scores)
    return scores


@inner
def choose_bag(
    ahead: OpenBags,
    factor: Floats,
    taken: Floats,
    barred: Floats,
    room: float,
    depth: int,
    first_group: int,
    hasty: bool,
) -> tuple[int, float, int]:
    """The open bag to branch on, or -1 if the open bags must add `room` or more; its score; and the groups weighed.

    If `hasty`, only the first open group is weighed.
    """
    zero, width = splat(0.0), len(factor)
    scale = (len(taken) - depth) / (CLEAR_LEAD * room) if depth > PATIENT_DEPTH * width else 0.0
    for k in range(width):
        ahead.scales[k] = 1.0 / factor[k, k] if factor[k, k] > 0.0 else 0.0
    bag, least, weighed, squares = -1, np.inf, 0, zero
    for group in range(first_group, len(ahead.slot_starts) - 1):
        closed = load(taken, group * LANES)
        if largest(zero - closed) < 0.0:
            continue
        scores = closed + _score_group(ahead, group, factor, barred, room, scale)
        ahead.groups[weighed] = group
        weighed += 1
        score = -largest(zero - scores)
        if score == 0.0:
            return -1, 0.0, weighed
        if score < least:
            store(ahead.sums, 0, scores)
            least, bag = score, group * LANES
            while ahead.sums[bag % LANES] != score:
                bag += 1
        if least < GOOD_SCORE or hasty:
            return bag, least, weighed
        distances = if_less(zero, closed, zero, load(ahead.distances, group * LANES))
        store(ahead.distances, group * LANES, distances)
        squares = multiply_add(distances, distances, squares)
    if (
        depth > JOINT_DEPTH * width
        and total(squares) > room
        and joint_rise_reaches(ahead, factor, weighed, room, depth)
    ):
        bag = -1
    return bag, least, weighed
