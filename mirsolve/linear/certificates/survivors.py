"""Eight bags at a time, one in each lane: which of their rows can be the cheapest somewhere in a box."""

from typing import Any, NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import inner
from mirsolve.base.simd import LANES, aligned, greater, if_less, lesser, load, multiply_add, root, splat, store
from mirsolve.linear.certificates.coordinates import TINY, CertifiedCoordinates

# Rows of Block.box, each with an entry for each axis. Axis 0 is t.
LOW, HIGH, CENTRE, HALF, REACH = range(5)
# A slot holds a row of each bag: these lane values, and then one for each axis. A row that is beaten has a share of -1.
COST, ABSENT, SIZE, TERMS, DISTANCE, SHARE, ENTRIES = range(7)


class Block(NamedTuple):
    a: Floats
    costs: Floats  # With the prices in force, less the least in the bag.
    offsets: Ints
    power: int
    error: float
    box: Floats
    slots: Floats
    nearest: Floats  # A slot for the row of each bag that is nearest at the centre.

    @classmethod
    def of(cls, coordinates: CertifiedCoordinates) -> "Block":
        a, offsets, length = coordinates.a, coordinates.offsets, (ENTRIES + coordinates.axes) * LANES
        scratch = np.zeros((5, coordinates.axes)), aligned(np.diff(offsets).max() * length), aligned(length)
        return cls(a, np.zeros(len(a)), offsets, coordinates.power, coordinates.error, *scratch)


@inner
def gather(block: Block, bags: np.ndarray, start: int, end: int) -> int:
    """Load bags[start:end], at most eight with the largest first, and return their slots. Spare lanes hold zeros."""
    a, slots, length, axes = block.a, block.slots, np.uint64(len(block.nearest)), np.uint64(block.a.shape[1])
    count = block.offsets[bags[start] + 1] - block.offsets[bags[start]]
    for slot in range(count):
        for k in range(ENTRIES + block.a.shape[1]):
            store(slots, slot * len(block.nearest) + k * LANES, splat(np.inf if slot and k == ABSENT else 0.0))
    # Unsigned indices spare numba its test for negative ones.
    for lane in range(min(LANES, end - start)):
        bag, at = np.uint64(bags[start + lane]), np.uint64(lane)
        for row in range(np.uint64(block.offsets[bag]), np.uint64(block.offsets[bag + np.uint64(1)])):
            slots[at], slots[at + np.uint64(ABSENT * LANES)] = block.costs[row], 0.0
            for k in range(axes):
                slots[at + (np.uint64(ENTRIES) + k) * np.uint64(LANES)] = a[row, k]
            at += length
    return count


@inner
def find_survivors(block: Block, count: int) -> Any:
    """Sign each row so that its residual at the centre is positive, fill in its slot, and count the survivors."""
    slots, nearest, box, axes, length = block.slots, block.nearest, block.box, block.a.shape[1], len(block.nearest)
    zero, one, t = splat(0.0), splat(1.0), splat(box[CENTRE, 0])
    least, best = splat(np.inf), zero
    for slot in range(count):
        at, residual, terms = slot * length, zero, splat(TINY)
        for k in range(axes):
            entry = load(slots, at + (ENTRIES + k) * LANES)
            residual = multiply_add(entry, splat(box[CENTRE, k]), residual)
            terms = multiply_add(abs(entry), splat(box[REACH, k]), terms)
        sign, cost = if_less(residual, zero, zero - one, one), load(slots, at + COST * LANES)
        distance = multiply_add(cost, t, abs(residual))
        if block.power == 2:
            distance = root(multiply_add(residual, residual, multiply_add(cost, t * t, splat(TINY**3))))
        store(slots, at + SIZE * LANES, abs(residual))
        store(slots, at + TERMS * LANES, terms)
        store(slots, at + DISTANCE * LANES, distance)
        distance = distance + load(slots, at + ABSENT * LANES)
        for k in range(ENTRIES + axes):
            value = load(slots, at + k * LANES) * (sign if k >= ENTRIES else one)
            store(slots, at + k * LANES, value)
            store(nearest, k * LANES, if_less(distance, least, value, load(nearest, k * LANES)))
        best, least = if_less(distance, least, splat(float(slot)), best), lesser(distance, least)

    survivors, base, error = zero, load(nearest, SIZE * LANES), splat(block.error)
    first, last = splat(box[LOW, 0] ** block.power), splat(box[HIGH, 0] ** block.power)
    for slot in range(count):
        at = slot * length
        minus = plus = error * (load(slots, at + TERMS * LANES) + load(nearest, TERMS * LANES))
        for k in range(axes):
            entry, other = load(slots, at + (ENTRIES + k) * LANES), load(nearest, (ENTRIES + k) * LANES)
            minus = multiply_add(abs(entry - other), splat(box[HALF, k]), minus)
            plus = multiply_add(abs(entry + other), splat(box[HALF, k]), plus)
        size = load(slots, at + SIZE * LANES)
        low, other_low = size - base - minus, size + base - plus
        high, other_high = size - base + minus, size + base + plus
        lead = greater(lesser(low, other_low), zero - greater(high, other_high))
        if block.power == 2:
            lead = lesser(low * other_low, lesser(low * other_high, high * other_low))
        dearer = load(slots, at + COST * LANES) * (one - error) - load(nearest, COST * LANES) * (one + error)
        lead = lead + lesser(dearer * first, dearer * last) + load(slots, at + ABSENT * LANES)
        behind = load(slots, at + DISTANCE * LANES) - least
        share = if_less(splat(TINY**2), lead, zero - one, greater(minus - behind, zero) / (minus + behind))
        share = if_less(abs(best - splat(float(slot))), one, one, share)
        store(slots, at + SHARE * LANES, share)
        survivors = survivors + if_less(share, zero, zero, one)
    return survivors
