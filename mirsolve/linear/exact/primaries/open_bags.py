"""The instances of the open bags as seen from a least-squares fit, eight bags at a time."""

from typing import Any, NamedTuple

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
    scales: Floats  # The reciprocals of the factor's diagonal; in the joint bound, their roots.
    triangle: Floats
    variances: Floats  # For each depth; see `joint_rise_reaches`.


@inner
def cost_place(ahead: OpenBags, slot: int) -> int:
    """Where the slot's costs start in `slots`, counted flat."""
    return ((slot + 1) * ahead.slots.shape[1] - 1) * LANES


@inner
def weigh_slots(ahead: OpenBags, slot: int, other: int, factor: Floats) -> None:
    """The elimination of `givens_update`, for two slots at once, which may be the same.

    An instance that opens a new direction has infinite leverage. `scales` holds the reciprocals of the diagonal.
    """
    slots, entries, width = ahead.slots, ahead.entries, len(factor)
    start, own, leverage = slot * (width + 2) * LANES, slot * width * LANES, splat(0.0)
    other_start, other_own, other_leverage = other * (width + 2) * LANES, other * width * LANES, splat(0.0)
    for k in range(width + 1):
        entry, other_entry = load(slots, start + k * LANES), load(slots, other_start + k * LANES)
        for earlier in range(k):
            multiplier = splat(factor[np.uint64(earlier), np.uint64(k)])
            entry = multiply_add(load(entries, own + earlier * LANES), multiplier, entry)
            other_entry = multiply_add(load(entries, other_own + earlier * LANES), multiplier, other_entry)
        if k == width:
            store(ahead.residuals, slot * LANES, entry)
            store(ahead.residuals, other * LANES, other_entry)
            break
        store(entries, own + k * LANES, splat(0.0) - entry)
        store(entries, other_own + k * LANES, splat(0.0) - other_entry)
        leverage = _add_leverage(ahead, k, entry, leverage)
        other_leverage = _add_leverage(ahead, k, other_entry, other_leverage)
    store(ahead.leverages, slot * LANES, leverage)
    store(ahead.leverages, other * LANES, other_leverage)


@inner
def _add_leverage(ahead: OpenBags, k: int, entry: Any, leverage: Any) -> Any:
    if ahead.scales[k] > 0.0:
        return multiply_add(entry * entry, splat(ahead.scales[k]), leverage)
    return if_less(splat(ahead.resolution[k]), abs(entry), splat(np.inf), leverage)
