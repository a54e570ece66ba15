"""The instances that can still be primary in a box, laid out so that eight bags are handled at once.

In homogeneous coordinates v = (u, t), an instance's residual is a . v / t. A pack is a list of blocks. A block has
one lane for each of eight bags, and one slot for each of their instances. A slot is a run of lane values: the
entries of a, then the instance's rounding allowance, then its price, and last its cost if there are any.
A cost counts t ** p times, as a squared or absolute residual does. Absent instances are priced out.

Packs form a stack. Each serves a box and all boxes inside it, and comes with the settled part of the loss: that of
the bags which it no longer holds.
"""

from typing import Any, NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import Extent, inner, kernel
from mirsolve.base.simd import LANES, aligned, greater, if_less, lesser, load, multiply_add, root, splat, store

ABSENT = 1e150
MOST_LEVELS = 64
# Columns of CandidateBlocks.levels. Each level starts where the one before it ends.
POOL_END, BLOCK_END, PRICED = 0, 1, 2
# A box is its centre, its half-widths, and a row that holds how often the allowances count, t ** p at its two ends,
# and the one of these at which open bags pay their costs.
SIZES = 2
REACH, LEAST_SCALE, MOST_SCALE, COST_SCALE = range(4)


class CandidateBlocks(NamedTuple):
    pool: Floats
    slot_counts: Ints  # One for each block.
    levels: Ints  # Row 0 is the empty start; pack number p is described by rows p - 1 and p.
    settled: Floats  # (levels, axes + 1, axes): the matrix of L2, or in row 0 the linear form of L1; then a row
    # that holds the sums of the prices, of allowance ** power and of the costs.
    slots: Floats  # Scratch: up to five lane values for each slot of a block.
    nearest: Floats  # Scratch: a lane value for each entry of a slot, and one more.
    entries: int  # Lane values in a slot.
    axes: Extent

    @classmethod
    def with_room(cls, slots: int, largest_bag: int, extent: Extent, costed: bool) -> "CandidateBlocks":
        axes = len(extent)
        entries = axes + 2 + costed
        return cls(
            pool=aligned(slots * entries * LANES),
            slot_counts=np.empty(slots, np.int64),
            levels=np.zeros((MOST_LEVELS, 3), np.int64),
            settled=np.zeros((MOST_LEVELS, axes + 1, max(axes, 3))),
            slots=aligned(5 * largest_bag * LANES),
            nearest=aligned((entries + 1) * LANES),
            entries=entries,
            axes=extent,
        )


@kernel
def pack_rows(
    packs: CandidateBlocks, level: int, rows: Floats, offsets: Ints, order: Ints, prices: Floats, paid: float
) -> None:
    """Make pack `level` from all instances. `rows` holds a, the allowance and the cost.

    `order` has the largest bags first. `prices` has one for each row, and `paid` is their sum over the instances.
    """
    pool, axes, entries = packs.pool, rows.shape[1] - 2, packs.entries
    place, block = packs.levels[level - 1, POOL_END], packs.levels[level - 1, BLOCK_END]
    for first in range(0, len(order), LANES):
        count = offsets[order[first] + 1] - offsets[order[first]]
        clear_block(packs, place, count)
        for lane in range(min(LANES, len(order) - first)):
            bag = order[first + lane]
            for slot in range(offsets[bag + 1] - offsets[bag]):
                row, target = offsets[bag] + slot, place + slot * entries * LANES + lane
                for k in range(axes + 1):
                    pool[target + k * LANES] = rows[row, k]
                pool[target + (axes + 1) * LANES] = prices[row]
                if entries > axes + 2:
                    pool[target + (axes + 2) * LANES] = rows[row, axes + 1]
        packs.slot_counts[block] = count
        place += count * entries * LANES
        block += 1
    packs.levels[level, POOL_END], packs.levels[level, BLOCK_END] = place, block
    packs.levels[level, PRICED] = paid > 0.0
    for k in range(axes + 1):
        for column in range(packs.settled.shape[2]):
            packs.settled[level, k, column] = 0.0
    packs.settled[level, axes, 0] = -paid


@inner
def clear_block(packs: CandidateBlocks, place: int, count: int) -> None:
    """A lane that stays empty keeps one instance of all zeros, and so adds nothing."""
    for slot in range(count):
        for k in range(packs.entries):
            value = ABSENT if slot and k == len(packs.axes) + 1 else 0.0
            store(packs.pool, place + (slot * packs.entries + k) * LANES, splat(value))


@inner
def is_curved(packs: CandidateBlocks, level: int, power: int) -> bool:
    return power == 2 and (packs.levels[level, PRICED] != 0 or packs.entries > len(packs.axes) + 2)


@inner
def find_nearest(packs: CandidateBlocks, place: int, count: int, box: Floats, curved: bool) -> tuple[Any, Any]:
    """Linearise each instance's distance at the centre, and return the least distance and its slot.

    The distance is |residual| + price or, if `curved`, sqrt(residual ** 2 + price), so that its p-th power is the
    priced loss. The price includes the cost.
    Both are convex, so the tangent lies below them everywhere. Its gradient is a times a factor.
    `packs.slots` gets the distance, that factor and the residual; `packs.nearest` the gradient of the nearest.
    """
    pool, slots, centre, axes = packs.pool, packs.slots, box[0], len(packs.axes)
    stride = packs.entries * LANES
    zero, one = splat(0.0), splat(1.0)
    least, best = splat(np.inf), zero
    for slot in range(count):
        start = place + slot * stride
        residual = zero
        for k in range(axes):
            residual = multiply_add(load(pool, start + k * LANES), splat(centre[k]), residual)
        price = load(pool, start + (axes + 1) * LANES)
        if packs.entries > axes + 2:
            price = multiply_add(load(pool, start + (axes + 2) * LANES), splat(box[SIZES, COST_SCALE]), price)
        if curved:
            distance = root(multiply_add(residual, residual, price + splat(1e-300)))
            factor = residual / distance
        else:
            distance = abs(residual) + price
            factor = if_less(residual, zero, splat(-1.0), one)
        store(slots, 4 * slot * LANES, distance)
        store(slots, (4 * slot + 1) * LANES, factor)
        store(slots, (4 * slot + 2) * LANES, residual)
        best = if_less(distance, least, splat(float(slot)), best)
        least = lesser(distance, least)
    for k in range(axes):
        store(packs.nearest, k * LANES, zero)
    for slot in range(count):
        factor = if_less(abs(best - splat(float(slot))), one, load(slots, (4 * slot + 1) * LANES), zero)
        for k in range(axes):
            entry = load(pool, place + slot * stride + k * LANES)
            store(packs.nearest, k * LANES, multiply_add(factor, entry, load(packs.nearest, k * LANES)))
    return least, best


@inner
def _mark_survivors(
    packs: CandidateBlocks, place: int, count: int, box: Floats, power: int, curved: bool, marks: Floats, at: int
) -> Any:
    """Mark with 1 the instances that may be their bag's cheapest somewhere in the box, and return how many.

    A rival is dropped if the instance that is cheapest at the centre is cheaper throughout. Their losses differ
    by (r - r0)(r + r0) for L2, and by at least the lesser of the two factors for L1; both factors are linear.
    """
    pool, slots, half, axes = packs.pool, packs.slots, box[1], len(packs.axes)
    stride = packs.entries * LANES
    zero, one, reach = splat(0.0), splat(1.0), splat(box[SIZES, REACH])
    _, best = find_nearest(packs, place, count, box, curved)
    # The nearest instance's entries, allowance, price and cost, then its residual.
    nearest = packs.nearest
    for slot in range(count):
        away = abs(best - splat(float(slot)))
        for k in range(packs.entries + 1):
            value = (
                load(pool, place + slot * stride + k * LANES)
                if k < packs.entries
                else load(slots, (4 * slot + 2) * LANES)
            )
            store(nearest, k * LANES, if_less(away, one, value, load(nearest, k * LANES)))
    base = load(nearest, stride)
    survivors = zero
    for slot in range(count):
        start = place + slot * stride
        residual = load(slots, (4 * slot + 2) * LANES)
        sign = if_less(residual, zero, splat(-1.0), one)
        minus = plus = (load(pool, start + axes * LANES) + load(nearest, axes * LANES)) * reach
        for k in range(axes):
            entry, other = sign * load(pool, start + k * LANES), load(nearest, k * LANES)
            minus = multiply_add(abs(entry - other), splat(half[k]), minus)
            plus = multiply_add(abs(entry + other), splat(half[k]), plus)
        low, other_low = abs(residual) - base - minus, abs(residual) + base - plus
        if power == 2:
            high, other_high = abs(residual) - base + minus, abs(residual) + base + plus
            excess = lesser(low * other_low, lesser(low * other_high, high * other_low))
        else:
            excess = lesser(low, other_low)
        excess = excess + (load(pool, start + (axes + 1) * LANES) - load(nearest, (axes + 1) * LANES))
        if packs.entries > axes + 2:
            dearer = load(pool, start + (axes + 2) * LANES) - load(nearest, (axes + 2) * LANES)
            excess = excess + lesser(dearer * splat(box[SIZES, LEAST_SCALE]), dearer * splat(box[SIZES, MOST_SCALE]))
        mark = if_less(zero, excess, zero, one)
        mark = greater(mark, if_less(abs(best - splat(float(slot))), one, one, zero))
        store(marks, at + slot * LANES, mark)
        survivors = survivors + mark
    return survivors


@inner
def _settle(packs: CandidateBlocks, source: int, box: Floats, power: int, settled: Floats) -> bool:
    """Move a bag's last instance into the settled part, unless (for L1) the sign of its residual is still open."""
    pool, axes = packs.pool, len(packs.axes)
    allowance = pool[source + axes * LANES]
    if power == 2:
        for k in range(axes):
            for column in range(k + 1):
                settled[k, column] += pool[source + k * LANES] * pool[source + column * LANES]
    else:
        residual = radius = 0.0
        for k in range(axes):
            residual += pool[source + k * LANES] * box[0, k]
            radius += abs(pool[source + k * LANES]) * box[1, k]
        if abs(residual) < radius:
            return False
        for k in range(axes):
            settled[0, k] += pool[source + k * LANES] if residual > 0.0 else -pool[source + k * LANES]
    settled[axes, 0] += pool[source + (axes + 1) * LANES]
    settled[axes, 1] += allowance * allowance if power == 2 else allowance
    if packs.entries > axes + 2:
        settled[axes, 2] += pool[source + (axes + 2) * LANES]
    return True


@inner
def repack(
    packs: CandidateBlocks, level: int, box: Floats, power: int, marks: Floats, notes: Ints, tally: Ints
) -> None:
    """Make pack `level + 1` from the survivors of pack `level` in the box, with bags of like size side by side.

    The last three arrays are scratch.
    """
    pool, axes = packs.pool, len(packs.axes)
    stride = packs.entries * LANES
    settled = packs.settled[level + 1]
    for k in range(axes + 1):
        for column in range(settled.shape[1]):
            settled[k, column] = packs.settled[level, k, column]
    first_block, first_place = packs.levels[level - 1, BLOCK_END], packs.levels[level - 1, POOL_END]
    most = packs.slot_counts[first_block]
    for survivors in range(most + 1):
        tally[survivors] = 0

    # For each open bag, notes holds its place in the pool, its place in marks, and its survivors.
    curved = is_curved(packs, level, power)
    place, at, open_bags = first_place, 0, 0
    for block in range(first_block, packs.levels[level, BLOCK_END]):
        count = packs.slot_counts[block]
        store(packs.nearest, 0, _mark_survivors(packs, place, count, box, power, curved, marks, at))
        for lane in range(LANES):
            survivors, slot = int(packs.nearest[lane]), 0
            if survivors == 1:
                while not marks[at + slot * LANES + lane]:
                    slot += 1
                if _settle(packs, place + slot * stride + lane, box, power, settled):
                    continue
            notes[0, open_bags], notes[1, open_bags], notes[2, open_bags] = place + lane, at + lane, survivors
            tally[survivors] += 1
            open_bags += 1
        place += count * stride
        at += count * LANES

    position = 0
    for survivors in range(most, 0, -1):
        position, tally[survivors] = position + tally[survivors], position
    for bag in range(open_bags):
        notes[3, tally[notes[2, bag]]] = bag
        tally[notes[2, bag]] += 1

    block, lane, count = packs.levels[level, BLOCK_END], LANES, 0
    for position in range(open_bags):
        bag = notes[3, position]
        # Singletons get blocks of their own, where the relaxation knows both sides of their loss.
        if lane == LANES or (notes[2, bag] == 1 and count > 1):
            place += count * stride
            lane, count = 0, notes[2, bag]
            packs.slot_counts[block] = count
            block += 1
            clear_block(packs, place, count)
        slot = 0
        for survivor in range(notes[2, bag]):
            while not marks[notes[1, bag] + slot * LANES]:
                slot += 1
            for k in range(packs.entries):
                pool[place + survivor * stride + k * LANES + lane] = pool[notes[0, bag] + slot * stride + k * LANES]
            slot += 1
        lane += 1
    packs.levels[level + 1, POOL_END], packs.levels[level + 1, BLOCK_END] = place + count * stride, block
    packs.levels[level + 1, PRICED] = packs.levels[level, PRICED]
