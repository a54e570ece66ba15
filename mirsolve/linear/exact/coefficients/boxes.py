"""Depth-first branch-and-bound over boxes of homogeneous coordinates v = (u, t), whose last axis is t >= 0.

With g(v) the sum over bags of the least |a . v| ** p, the loss is g(v) / t ** p. A box is closed once
g(v) - cutoff * t ** p >= 0 is shown throughout it.
"""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints
from mirsolve.base.jit import inner, lean_kernel
from mirsolve.base.simd import LANES
from mirsolve.linear.exact.coefficients.candidates import BLOCK_END, POOL_END, CandidateBlocks, repack
from mirsolve.linear.exact.coefficients.relaxation import (
    LINEAR,
    MINORANT,
    SCORES,
    STEP,
    Relaxation,
    expand_settled,
    lay_planes,
    minimise,
)

# A box is a row: lower corner, upper corner, then these, counted from the end.
BOUND, LEVEL, SPLITS_SINCE_PRICING = -3, -2, -1
# Why `explore` returned. For the last three, the box in question lies just above the top of the stack.
PAUSED, LOW_CENTRE, FLAT, UNRESOLVED = range(4)
# Instances this close to a subspace, for their size, count as lying in it. That affects speed alone.
IN_SPAN = 1e-7
# Boxes that reach this close to t = 0 are tested for flatness: the rounding allowance may keep them open.
NEARLY_INFINITE = 1e-6
SPLITS_BETWEEN_PRICINGS = 2
# This share of the slack is put down to the axes by their widths alone, so that none is left long for ever.
SLACK_BY_WIDTH = 0.3
# A new pack pays once it would be this share of the size of the old one.
REPACK_BELOW = 0.7


class Explorer(NamedTuple):
    stack: Floats
    box: Floats  # (3, axes): the current centre, the half-widths, and the largest coordinate.
    marks: Floats  # The next three are scratch for `repack`.
    notes: Ints
    tally: Ints
    survivors: Flags  # After FLAT, the rows that can be primary in the box,
    span: Floats  # and orthonormal rows that span their features, followed by zeros.


@inner
def _set_box(entry: Floats, box: Floats) -> None:
    axes = box.shape[1]
    box[2, 0] = 1.0
    for k in range(axes):
        box[0, k], box[1, k] = 0.5 * (entry[k] + entry[axes + k]), 0.5 * (entry[axes + k] - entry[k])
        box[2, 0] = max(box[2, 0], abs(box[0, k]) + box[1, k])


@inner
def _is_flat(explorer: Explorer, rows: Floats, offsets: Ints, farthest: float, injective: bool) -> bool:
    """Whether the instances that can be primary in the box fail to span the features.

    An instance cannot be if its residual exceeds `farthest`, or (unless injective) that of another in its bag.
    """
    box, span = explorer.box, explorer.span
    width, rank = len(span), 0
    for bag in range(len(offsets) - 1):
        limit = farthest
        for sweep in range(2):
            for row in range(offsets[bag], offsets[bag + 1]):
                residual, radius = 0.0, rows[row, width + 1] * box[2, 0]
                for k in range(width + 1):
                    residual += rows[row, k] * box[0, k]
                    radius += abs(rows[row, k]) * box[1, k]
                if not injective:
                    limit = min(limit, abs(residual) + radius)
                explorer.survivors[row] = abs(residual) - radius <= limit
                if sweep == 0 or not explorer.survivors[row]:
                    continue
                size = rest = 0.0
                for k in range(width):
                    span[rank, k] = rows[row, k]
                    size += rows[row, k] * rows[row, k]
                for earlier in range(rank):
                    overlap = 0.0
                    for k in range(width):
                        overlap += span[earlier, k] * span[rank, k]
                    for k in range(width):
                        span[rank, k] -= overlap * span[earlier, k]
                for k in range(width):
                    rest += span[rank, k] * span[rank, k]
                if rest > IN_SPAN * IN_SPAN * size:
                    for k in range(width):
                        span[rank, k] /= np.sqrt(rest)
                    rank += 1
                    if rank == width:
                        return False
    for unused in range(rank, width):
        for k in range(width):
            span[unused, k] = 0.0
    return True


@lean_kernel
def explore(
    explorer: Explorer,
    packs: CandidateBlocks,
    relaxation: Relaxation,
    rows: Floats,
    offsets: Ints,
    power: int,
    injective: bool,
    cutoff: float,
    depth: int,
    budget: float,
) -> tuple[int, int]:
    """Work on the top `depth` boxes of the stack for about `budget` operations.

    Returns why it stopped and the new depth. After LOW_CENTRE, the box's two halves are on top.
    """
    stack, box, vectors = explorer.stack, explorer.box, relaxation.vectors
    axes = box.shape[1]
    t = axes - 1
    while depth > 0 and budget > 0.0:
        depth -= 1
        entry = stack[depth]
        if entry[BOUND] >= cutoff:
            continue
        level = int(entry[LEVEL])
        size = packs.levels[level, POOL_END] - packs.levels[level - 1, POOL_END]
        budget -= size + 1000.0
        _set_box(entry, box)
        open_loss, contenders, lone_part = lay_planes(packs, level, box, power, relaxation)
        settled, allowance = expand_settled(packs.settled[level], box, power, relaxation)

        # The chord of t ** p over the box lies above it.
        t_low, t_high, t_half = entry[t], entry[axes + t], box[1, t]
        t_power = box[0, t] * box[0, t] if power == 2 else box[0, t]
        chord_gap = t_half * t_half if power == 2 else 0.0
        vectors[LINEAR, t] -= cutoff * t_half * (t_low + t_high if power == 2 else 1.0)
        blocks = packs.levels[level, BLOCK_END] - packs.levels[level - 1, BLOCK_END]
        constant = settled + lone_part - allowance - cutoff * (t_power + chord_gap)
        floor, fall = minimise(relaxation, blocks, power, constant)
        if floor >= 0.0:
            continue
        if t_low > 0.0:
            entry[BOUND] = max(entry[BOUND], cutoff + floor / (t_low * t_low if power == 2 else t_low))
        if t_low <= NEARLY_INFINITE and t_high <= 0.25:
            farthest = (np.sqrt(cutoff) if power == 2 else cutoff) * t_high
            if _is_flat(explorer, rows, offsets, farthest, injective):
                return FLAT, depth
        excess = open_loss + settled - cutoff * t_power
        if t_low > 0.0 and excess < allowance and floor > -3.0 * allowance:
            return UNRESOLVED, depth  # Only the rounding allowance keeps the box open, and splitting leaves that.
        if injective:
            excess = excess - fall if entry[SPLITS_SINCE_PRICING] >= SPLITS_BETWEEN_PRICINGS else np.inf

        # Trim the parts where the plane has already risen to 0, and split the axis that causes most slack.
        vectors[SCORES, t] += cutoff * chord_gap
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
            if score > top_score and box[1, k] > 1e-14 * box[2, 0]:
                axis, top_score = k, score
        if axis < 0 or depth + 3 > len(stack):
            return UNRESOLVED, depth

        _set_box(entry, box)
        room = packs.levels[level, POOL_END] + 2 * size <= len(packs.pool) and level + 2 < len(packs.levels)
        if room and blocks > 0 and (contenders + LANES) * (axes + 2) < REPACK_BELOW * size:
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
            return LOW_CENTRE, depth
    return PAUSED, depth
