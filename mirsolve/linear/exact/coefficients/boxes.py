"""Depth-first branch-and-bound over boxes of homogeneous coordinates v = (u, t), whose last axis is t >= 0.

With g(v) the sum over bags of the least |a . v| ** p + cost * t ** p, the loss is g(v) / t ** p. A box is closed once
g(v) - cutoff * t ** p >= 0 is shown throughout it.
"""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints
from mirsolve.base.jit import inner, lean_kernel
from mirsolve.base.simd import LANES
from mirsolve.linear.exact.coefficients.candidates import (
    BLOCK_END,
    LEAST_SCALE,
    MOST_SCALE,
    POOL_END,
    REACH,
    SIZES,
    CandidateBlocks,
    repack,
)
from mirsolve.linear.exact.coefficients.coordinates import Coordinates
from mirsolve.linear.exact.coefficients.relaxation import (
    LINEAR,
    MINORANT,
    SCORES,
    STEP,
    Relaxation,
    expand_settled,
    lay_planes,
    least_losses,
    minimise,
)

# A box is a row: lower corner, upper corner, then these, counted from the end.
BOUND, LEVEL, SPLITS_SINCE_PRICING = -3, -2, -1
# Why `explore` returned. For the last three, the box in question lies just above the top of the stack.
PAUSED, LOW_CENTRE, FLAT, UNRESOLVED = range(4)
# Instances this close to a subspace, for their size, count as lying in it. That affects speed alone.
IN_SPAN = 1e-3
SPLITS_BETWEEN_PRICINGS = 2
# This share of the slack is put down to the axes by their widths alone, so that none is left long for ever.
SLACK_BY_WIDTH = 0.3
# The share of the cutoff that open bags are taken to pay in costs, when choosing the axis to split.
COST_SLACK = 0.5
# A new pack pays once it would be this share of the size of the old one.
REPACK_BELOW = 0.7


class Explorer(NamedTuple):
    """One thread's search. The first five fields are those of its Coordinates."""

    rows: Floats
    ranges: Floats
    grain: float
    least_cost: float
    capped: bool  # Whether bags can go unmatched.
    offsets: Ints
    power: int
    injective: bool
    stack: Floats
    box: Floats
    marks: Floats  # The next three are scratch for `repack`.
    notes: Ints
    tally: Ints
    survivors: Flags  # After FLAT, the rows that can be primary in the box,
    span: Floats  # and orthonormal rows that span their features, followed by zeros.

    @classmethod
    def of(cls, coordinates: Coordinates, slots: int, blocks: int) -> "Explorer":
        bags = coordinates.bags
        axes = bags.width + 1
        return cls(
            *(coordinates.rows, coordinates.ranges, coordinates.grain, coordinates.least_cost, coordinates.capped),
            *(bags.offsets, bags.power, bags.injective),
            stack=np.empty((80 * axes, 2 * axes + 3)),
            box=np.zeros((3, max(axes, 3))),
            marks=np.empty(slots * LANES),
            notes=np.empty((4, blocks * LANES), np.int64),
            tally=np.empty(bags.sizes.max() + 1, np.int64),
            survivors=np.empty(len(bags.features), bool),
            span=np.zeros((bags.width, bags.width)),
        )


@inner
def _set_box(explorer: Explorer, entry: Floats) -> bool:
    """Cut the entry to the bounds on the coefficients, and make it the current box. False if nothing is left."""
    box, t = explorer.box, len(explorer.span)
    t_low, t_high = entry[t], entry[2 * t + 1]
    box[SIZES, REACH] = explorer.grain * t_high
    box[SIZES, LEAST_SCALE] = t_low * t_low if explorer.power == 2 else t_low
    box[SIZES, MOST_SCALE] = t_high * t_high if explorer.power == 2 else t_high
    for k in range(t + 1):
        low, high = entry[k], entry[t + 1 + k]
        if k < t:
            # The origin is within the bounds, so their ranges of u are widest at the greatest t.
            low = entry[k] = max(low, explorer.ranges[0, k] * t_high)
            high = entry[t + 1 + k] = min(high, explorer.ranges[1, k] * t_high)
            box[SIZES, REACH] = max(box[SIZES, REACH], -low, high)
        if low > high:
            return False
        box[0, k], box[1, k] = 0.5 * (low + high), 0.5 * (high - low)
    return True


@inner
def _is_flat(explorer: Explorer, cutoff: float) -> bool:
    """Whether some rows cannot be primary in the box, and the others nearly fail to span the features.

    A row cannot be if its own loss exceeds the cutoff, or (unless injective) that of another in its bag.
    """
    box, span, rows, offsets = explorer.box, explorer.span, explorer.rows, explorer.offsets
    width, rank, excluded = len(span), 0, False
    root = 1.0 / explorer.power
    for bag in range(len(offsets) - 1):
        limit = (cutoff * box[SIZES, MOST_SCALE]) ** root
        for sweep in range(2):
            for row in range(offsets[bag], offsets[bag + 1]):
                residual, radius = 0.0, rows[row, width + 1] * box[SIZES, REACH]
                for k in range(width + 1):
                    residual += rows[row, k] * box[0, k]
                    radius += abs(rows[row, k]) * box[1, k]
                if sweep == 0:
                    if not explorer.injective:
                        cost = rows[row, width + 2] * box[SIZES, MOST_SCALE]
                        limit = min(limit, abs(residual) + radius + (cost**root if cost else 0.0))
                    continue
                explorer.survivors[row] = abs(residual) - radius <= limit
                excluded |= not explorer.survivors[row]
                if explorer.survivors[row] and _extends_span(rows[row], span, rank):
                    rank += 1
                    if rank == width:
                        return False
    for unused in range(rank, width):
        for k in range(width):
            span[unused, k] = 0.0
    return excluded


@inner
def _extends_span(row: Floats, span: Floats, rank: int) -> bool:
    """Write the row's direction outside the first `rank` rows of `span` to the next, if it has one worth the name."""
    width, size, rest = len(span), 0.0, 0.0
    for k in range(width):
        span[rank, k] = row[k]
        size += row[k] * row[k]
    for earlier in range(rank):
        overlap = 0.0
        for k in range(width):
            overlap += span[earlier, k] * span[rank, k]
        for k in range(width):
            span[rank, k] -= overlap * span[earlier, k]
    for k in range(width):
        rest += span[rank, k] * span[rank, k]
    for k in range(width):
        span[rank, k] /= np.sqrt(rest)
    return rest > IN_SPAN * IN_SPAN * size


@lean_kernel
def explore(
    explorer: Explorer, packs: CandidateBlocks, relaxation: Relaxation, cutoff: float, depth: int, budget: float
) -> tuple[int, int, int]:
    """Work on the top `depth` boxes of the stack for about `budget` operations.

    Returns why it stopped, the new depth, and the boxes bounded. After LOW_CENTRE, the box's two halves are on top.
    """
    stack, box, vectors = explorer.stack, explorer.box, relaxation.vectors
    t, power, nodes = len(explorer.span), explorer.power, 0
    axes = t + 1
    while depth > 0 and budget > 0.0:
        depth -= 1
        entry = stack[depth]
        if entry[BOUND] >= cutoff or not _set_box(explorer, entry):
            continue
        level = int(entry[LEVEL])
        size = packs.levels[level, POOL_END] - packs.levels[level - 1, POOL_END]
        budget -= size + 1000.0
        nodes += 1
        # Costs that are certain count t ** p times, as the cutoff does.
        paid, room = packs.settled[level, axes, 0], cutoff - explorer.least_cost - packs.settled[level, axes, 2]
        if room <= 0.0 <= paid:
            continue
        t_low, t_high, t_half = entry[t], entry[axes + t], box[1, t]
        least_scale, most_scale = box[SIZES, LEAST_SCALE], box[SIZES, MOST_SCALE]
        if explorer.capped:
            # The bound is concave in t ** p, so its two ends decide.
            lowest, highest = least_losses(packs, level, box, power)
            if lowest + paid >= room * least_scale and highest + paid >= room * most_scale:
                continue
        open_loss, contenders, lone_part = lay_planes(packs, level, box, power, relaxation)
        settled, allowance = expand_settled(packs.settled[level], box, power, relaxation)

        # The chord of t ** p over the box lies above it, and the tangent at the centre below.
        t_power = box[0, t] * box[0, t] if power == 2 else box[0, t]
        chord_gap = t_half * t_half if power == 2 and room > 0.0 else 0.0
        vectors[LINEAR, t] -= room * t_half * (t_low + t_high if power == 2 else 1.0)
        blocks = packs.levels[level, BLOCK_END] - packs.levels[level - 1, BLOCK_END]
        constant = settled + lone_part - allowance - room * (t_power + chord_gap)
        floor, fall = minimise(relaxation, blocks, power, constant)
        if floor >= 0.0:
            continue
        if least_scale > 0.0:
            entry[BOUND] = max(entry[BOUND], cutoff + floor / least_scale)
        if t_low < 1.0 and _is_flat(explorer, cutoff):
            return FLAT, depth, nodes
        excess = open_loss + settled - room * t_power
        if packs.entries > axes + 2 and t_half > 0.0:
            # Open bags pay their costs at the least t. That makes the centre seem lower than it is.
            understated = (1.0 - least_scale / t_power) * open_loss
            excess += understated if least_scale > 0.0 else np.inf
            vectors[SCORES, t] += COST_SLACK * (1.0 - least_scale / most_scale) * abs(room) * t_power
        if t_low > 0.0 and excess < allowance and floor > -3.0 * allowance:
            return UNRESOLVED, depth, nodes  # Only the rounding allowance keeps the box open, and splitting leaves it.
        if explorer.injective:
            excess = excess - fall if entry[SPLITS_SINCE_PRICING] >= SPLITS_BETWEEN_PRICINGS else np.inf

        # Trim the parts where the plane has already risen to 0, and split the axis that causes most slack.
        vectors[SCORES, t] += room * chord_gap
        slack = extent = 0.0
        for k in range(axes):
            slack += vectors[SCORES, k]
            extent += box[1, k]
        axis, top_score = -1, 0.0
        for k in range(axes):
            rise = 2.0 * abs(vectors[MINORANT, k])
            kept = min(-floor / rise * (1.0 + 1e-9), 1.0)
            if kept < 1.0 and vectors[MINORANT, k] > 0.0:
                entry[axes + k] = entry[k] + 2.0 * box[1, k] * kept
            elif kept < 1.0:
                entry[k] = entry[axes + k] - 2.0 * box[1, k] * kept
            score = kept * (vectors[SCORES, k] + (SLACK_BY_WIDTH * slack + 1e-200) * box[1, k] / extent)
            if score > top_score and box[1, k] > 1e-14 * box[SIZES, REACH]:
                axis, top_score = k, score
        if axis < 0 or depth + 3 > len(stack):
            return UNRESOLVED, depth, nodes

        _set_box(explorer, entry)
        fits = packs.levels[level, POOL_END] + 2 * size <= len(packs.pool) and level + 2 < len(packs.levels)
        if fits and blocks > 0 and (contenders + LANES) * packs.entries < REPACK_BELOW * size:
            repack(packs, level, box, power, explorer.marks, explorer.notes, explorer.tally)
            budget -= 2.0 * size
            entry[LEVEL] = level + 1
        entry[SPLITS_SINCE_PRICING] += 1.0
        for k in range(stack.shape[1]):
            stack[depth + 1, k] = stack[depth + 2, k] = entry[k]
        # The half that holds the relaxation's lowest point goes on top.
        lower_half = depth + 1 if vectors[STEP, axis] < 0.0 else depth
        stack[lower_half, axes + axis] = stack[2 * depth + 1 - lower_half, axis] = box[0, axis]
        depth += 2
        if excess < 0.0:
            return LOW_CENTRE, depth, nodes
    return PAUSED, depth, nodes
