"""The instances of the open bags as seen from a least-squares fit, eight bags at a time."""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import inner
from mirsolve.base.simd import LANES, if_less, load, multiply_add, splat, store


class OpenBags(NamedTuple):
    """Bag j is lane j % 8 of group j // 8. Its i-th instance is in the group's i-th slot, at place slot * 8 + lane."""

    slots: Floats  # (slots, width + 2, lanes): the features, the target, and the cost as a square.
    resolution: Floats
    slot_starts: Ints  # For each group, and one more.
    # The rest is one thread's scratch.
    entries: Floats  # (slots, width, lanes): the features in the factor's coordinates, negated.
    residuals: Floats  # For each place, as are the next three.
    leverages: Floats
    shares: Floats  # Positive while the instance can be primary.
    offsets: Floats
    distances: Floats  # For each bag: the least size of a residual, or 0 if the bag is to be left out.
    sums: Floats  # Lane values for a lower triangle and a vector.
    groups: Ints  # Those that were weighed.
    scales: Floats  # From the factor's coordinates to u.
    triangle: Floats
    variances: Floats  # For each depth; see `joint_rise_reaches`.


@inner
def cost_place(ahead: OpenBags, slot: int) -> int:
    """Where the slot's costs start in `slots`, counted flat."""
    return ((slot + 1) * ahead.slots.shape[1] - 1) * LANES


@inner
def weigh_slot(ahead: OpenBags, slot: int, factor: Floats) -> None:
    """The same elimination as in `givens_update`. An instance that opens a new direction has infinite leverage."""
    slots, entries, width = ahead.slots, ahead.entries, len(factor)
    start, own, leverage = slot * (width + 2) * LANES, slot * width * LANES, splat(0.0)
    for k in range(width + 1):
        entry = load(slots, start + k * LANES)
        for earlier in range(k):
            entry = multiply_add(load(entries, own + earlier * LANES), splat(factor[earlier, k]), entry)
        if k == width:
            store(ahead.residuals, slot * LANES, entry)
            break
        store(entries, own + k * LANES, splat(0.0) - entry)
        if factor[k, k] > 0.0:
            leverage = multiply_add(entry * entry, splat(1.0 / factor[k, k]), leverage)
        else:
            leverage = if_less(splat(ahead.resolution[k]), abs(entry), splat(np.inf), leverage)
    store(ahead.leverages, slot * LANES, leverage)
