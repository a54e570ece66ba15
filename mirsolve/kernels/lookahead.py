"""What the open bags must add to a least-squares fit, eight bags at a time.

Let the fit's loss exceed its least by s ** 2. Then an instance's residual r has moved by at most s * sqrt(h), where
h is its leverage. So one more instance raises the least loss by r ** 2 / (1 + h).
"""

from typing import NamedTuple

import numpy as np

from mirsolve.arrays import Floats, Ints
from mirsolve.kernels.jit import inner
from mirsolve.kernels.lanes import (
    LANES,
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

# A bag with a score below this is good enough to branch on.
GOOD_SCORE = 0.3


class Outlook(NamedTuple):
    """Bag j is lane j % 8 of group j // 8. Its i-th instance is in the group's i-th slot, at the place slot * 8 + lane."""

    slots: Floats  # (slots, width + 2, lanes): the features, the label, and the square of a negligible entry.
    slot_starts: Ints  # For each group, and one more.
    # The rest is one thread's scratch.
    squares: Floats  # For each place, the squared residual,
    leverages: Floats  # and the leverage.
    distances: Floats  # For each bag that was weighed, the least size of a residual,
    rates: Floats  # and how fast that can fall as s grows.
    entries: Floats  # (width + 1) lane values.


@inner
def _weigh_slot(outlook: Outlook, slot: int, factor: Floats) -> None:
    """The same elimination as in `absorb`. An instance that opens a new direction has infinite leverage."""
    slots, entries, width = outlook.slots, outlook.entries, len(factor)
    start, leverage, entry = slot * (width + 2) * LANES, splat(0.0), splat(0.0)
    for k in range(width + 1):
        entry = load(slots, start + k * LANES)
        for earlier in range(k):
            entry = multiply_add(load(entries, earlier * LANES), splat(factor[earlier, k]), entry)
        store(entries, k * LANES, splat(0.0) - entry)
        if k < width and factor[k, k] > 0.0:
            leverage = multiply_add(entry * entry, splat(1.0 / factor[k, k]), leverage)
        elif k < width:
            leverage = if_less(load(slots, start + (width + 1) * LANES), entry * entry, splat(np.inf), leverage)
    store(outlook.squares, slot * LANES, entry * entry)
    store(outlook.leverages, slot * LANES, leverage)


@inner
def _joint_rise(outlook: Outlook, count: int) -> float:
    """A lower bound on the least s ** 2 + sum of max(distance - rate * s, 0) ** 2, which all open bags add together.

    For any m >= 0 a term is at least 2 m (distance - rate * s) - m ** 2, and the sum of those has a closed minimum.
    """
    zero, move, rise = splat(0.0), 0.0, 0.0
    for _ in range(3):
        value = pull = bend = zero
        for at in range(0, count * LANES, LANES):
            distance, rate = load(outlook.distances, at), load(outlook.rates, at)
            multiplier = greater(distance - rate * splat(move), zero)
            value = multiply_add(multiplier, distance + distance - multiplier, value)
            pull = multiply_add(multiplier, rate, pull)
            bend = multiply_add(if_less(zero, multiplier, rate, zero), rate, bend)
        rise = max(rise, total(value) - total(pull) ** 2)
        move += (total(pull) - move) / (1.0 + total(bend))
    return rise


@inner
def choose_bag(
    outlook: Outlook, factor: Floats, taken: Floats, barred: Floats, room: float, first_group: int, hasty: bool
) -> tuple[int, float, int]:
    """The open bag to branch on, or -1 if the open bags must add `room` or more. Also its score, and the slots weighed.

    A bag's score stands for the size of its subtree. If `hasty`, only the first open group is weighed.
    """
    zero, one, infinite = splat(0.0), splat(1.0), splat(np.inf)
    bag, least, weighed, groups = -1, np.inf, 0, 0
    nearest_sum = zero
    for group in range(first_group, len(outlook.slot_starts) - 1):
        scores = load(taken, group * LANES)
        if largest(zero - scores) < 0.0:
            continue
        nearest, sensitivity = infinite, zero
        for slot in range(outlook.slot_starts[group], outlook.slot_starts[group + 1]):
            _weigh_slot(outlook, slot, factor)
            square, leverage = load(outlook.squares, slot * LANES), load(outlook.leverages, slot * LANES)
            left = greater(one - square / multiply_add(leverage, splat(room), splat(room)), zero)
            left = if_less(zero, load(barred, slot * LANES), zero, left)
            scores = multiply_add(left, left, scores)
            nearest = if_less(zero, left, lesser(square, nearest), nearest)
            sensitivity = if_less(zero, left, greater(leverage / (square + splat(1e-100)), sensitivity), sensitivity)
            weighed += 1
        score = -largest(zero - scores)
        if score == 0.0:
            return -1, 0.0, weighed
        if score < least:
            store(outlook.entries, 0, scores)
            least, bag = score, group * LANES
            while outlook.entries[bag % LANES] != score:
                bag += 1
        if least < GOOD_SCORE or hasty:
            return bag, least, weighed
        # No residual of the bag loses a greater share of itself than s * sqrt(sensitivity).
        nearest = if_less(sensitivity + scores, splat(1e200), nearest, zero)
        nearest_sum = nearest_sum + nearest
        store(outlook.distances, groups * LANES, root(nearest))
        store(outlook.rates, groups * LANES, root(nearest * lesser(sensitivity, splat(1e200))))
        groups += 1
    if total(nearest_sum) > room and _joint_rise(outlook, groups) >= room:
        bag = -1
    return bag, least, weighed
