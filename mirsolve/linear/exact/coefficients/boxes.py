"""Depth-first branch-and-bound over boxes of homogeneous coordinates v = (u, t), whose last axis is t >= 0.

With g(v) the sum over bags of the least |a . v| ** p + cost * t ** p, the loss is g(v) / t ** p. A box is closed once
g(v) - cutoff * t ** p >= 0 is shown throughout it.
"""

import numpy as np

from mirsolve.base.jit import lean_kernel
from mirsolve.base.simd import LANES
from mirsolve.linear.exact.coefficients.balls import CLOSED, TOO_LARGE, Balls, bound_by_balls
from mirsolve.linear.exact.coefficients.candidates import (
    BLOCK_END,
    COST_SCALE,
    LEAST_SCALE,
    MOST_SCALE,
    POOL_END,
    PRICED,
    SIZES,
    CandidateBlocks,
    repack,
)
from mirsolve.linear.exact.coefficients.explorer import (
    BOUND,
    LEVEL,
    SPLITS,
    Explorer,
    longest_axis,
    set_box,
    split,
    trim,
)
from mirsolve.linear.exact.coefficients.flatness import is_flat
from mirsolve.linear.exact.coefficients.relaxation import (
    LINEAR,
    SCORES,
    STEP,
    Relaxation,
    expand_settled,
    lay_planes,
    minimise,
)
from mirsolve.linear.exact.coefficients.thinning import thin_out

# Why `explore` returned. For the last three, the box in question lies just above the top of the stack.
PAUSED, LOW_CENTRE, FLAT, UNRESOLVED = range(4)
# One far box in this many is tested for flatness, and every one that lies this close to t = 0.
FLAT_TEST_PERIOD, NEARLY_INFINITE = 16, 0.02
SPLITS_BETWEEN_PRICINGS, SPLITS_BETWEEN_PLANES = 2, 4
# A centre is far from the optimum if its loss exceeds the cutoff by this multiple.
FAR_LOSS = 3.0
# A thinned pack serves for this many splits, and is made only from this many blocks.
THIN_SPLITS, THIN_BLOCKS = 7, 8
# The share of the cutoff that open bags are taken to pay in costs, when choosing the axis to split.
COST_SLACK = 0.5
# A new pack pays once it would be this share of the size of the old one.
REPACK_BELOW = 0.7


@lean_kernel
def explore(
    explorer: Explorer,
    stacked: CandidateBlocks,
    thinned: CandidateBlocks,
    relaxation: Relaxation,
    balls: Balls | None,
    cutoff: float,
    depth: int,
    budget: float,
) -> tuple[int, int, int]:
    """Work on the top `depth` boxes of the stack for about `budget` operations.

    `balls` is None where they would not pay, so that they are not compiled.
    Returns why it stopped, the new depth, and the boxes bounded. After LOW_CENTRE, the box's two parts are on top.
    """
    stack, box, vectors = explorer.stack, explorer.box, relaxation.vectors
    axes, power, nodes = len(stacked.axes), explorer.power, 0
    t = axes - 1
    while depth > 0 and budget > 0.0:
        depth -= 1
        entry = stack[depth]
        if entry[BOUND] >= cutoff or not set_box(explorer, entry):
            continue
        level, thin = int(entry[LEVEL]), entry[SPLITS] < 0.0
        packs = thinned if thin else stacked
        size = packs.levels[level, POOL_END] - packs.levels[level - 1, POOL_END]
        budget -= size + 1000.0
        nodes += 1
        # Costs that are certain count t ** p times, as the cutoff does.
        room = cutoff - explorer.least_cost - packs.settled[level, axes, 2]
        if room <= 0.0 <= packs.settled[level, axes, 0]:
            continue
        t_low, t_high, t_half = entry[t], entry[axes + t], box[1, t]
        least_scale, most_scale = box[SIZES, LEAST_SCALE], box[SIZES, MOST_SCALE]
        # Without prices, g is concave in the factor on the costs and at least 0, so its largest value decides for all.
        costed = packs.entries > axes + 2 and t_half > 0.0
        frozen = costed and not packs.levels[level, PRICED]
        box[SIZES, COST_SCALE] = most_scale if frozen else least_scale
        if balls is not None and (explorer.capped or (t_half == 0.0 and not thin)):
            verdict = bound_by_balls(explorer, packs, relaxation, balls, level, room)
            if verdict == CLOSED:
                continue
            if verdict == TOO_LARGE and entry[SPLITS] < SPLITS_BETWEEN_PLANES and depth + 3 <= len(stack):
                split(explorer, depth, longest_axis(explorer), True)
                depth += 2
                continue
        open_loss, contenders, lone_part = lay_planes(packs, level, box, power, relaxation)
        settled, allowance = expand_settled(packs.settled[level], box, power, relaxation)

        # The chord of t ** p over the box lies above it, and the tangent at the centre below.
        t_power = box[0, t] ** power
        t_gap = most_scale - t_power if frozen else t_half * t_half if power == 2 and room > 0.0 else 0.0
        vectors[LINEAR, t] -= 0.0 if frozen else room * t_half * (t_low + t_high if power == 2 else 1.0)
        blocks = packs.levels[level, BLOCK_END] - packs.levels[level - 1, BLOCK_END]
        floor, fall = minimise(relaxation, blocks, power, settled + lone_part - allowance - room * (t_power + t_gap))
        if floor >= 0.0:
            continue
        if least_scale > 0.0:
            entry[BOUND] = max(entry[BOUND], cutoff + floor / least_scale)
        if t_low < 1.0 and (nodes % FLAT_TEST_PERIOD == 1 or t_high < NEARLY_INFINITE) and is_flat(explorer, cutoff):
            return FLAT, depth, nodes
        excess = open_loss + settled - room * t_power
        vectors[SCORES, t] += room * t_gap
        if costed and not frozen:
            # Open bags pay their costs at the least t. That makes the centre seem lower than it is.
            excess += (1.0 - least_scale / t_power) * open_loss
            vectors[SCORES, t] += COST_SLACK * (1.0 - least_scale / most_scale) * abs(room) * t_power
        if not thin and t_low > 0.0 and excess < allowance and floor > -3.0 * allowance:
            return UNRESOLVED, depth, nodes  # Only the rounding allowance keeps the box open, and splitting leaves it.
        if thin:
            excess = np.inf
        elif level == 1 and blocks >= THIN_BLOCKS and excess > FAR_LOSS * room * t_power and not explorer.capped:
            thin_out(stacked, relaxation.planes, thinned)
            thin, entry[SPLITS] = True, -THIN_SPLITS
        elif not explorer.injective:
            entry[SPLITS] = 0.0
        elif entry[SPLITS] >= SPLITS_BETWEEN_PRICINGS and not (explorer.capped and t_low < 0.5 * t_high):
            excess -= fall
        else:
            excess = np.inf

        axis = trim(explorer, entry, vectors, floor)
        if axis < 0 or depth + 3 > len(stack):
            return UNRESOLVED, depth, nodes
        if not set_box(explorer, entry):
            continue
        fits = packs.levels[level, POOL_END] + 2 * size <= len(packs.pool) and level + 2 < len(packs.levels)
        if fits and not thin and blocks > 0 and (contenders + LANES) * packs.entries < REPACK_BELOW * size:
            repack(packs, level, box, power, explorer.marks, explorer.notes, explorer.tally)
            budget -= 2.0 * size
            entry[LEVEL] = level + 1
        # The part that holds the relaxation's lowest point goes on top.
        split(explorer, depth, axis, vectors[STEP, axis] < 0.0)
        depth += 2
        if excess < 0.0:
            return LOW_CENTRE, depth, nodes
    return PAUSED, depth, nodes
