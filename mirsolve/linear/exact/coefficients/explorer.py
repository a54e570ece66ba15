"""One thread's stack of boxes, and how a box is cut down and split."""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints
from mirsolve.base.jit import inner
from mirsolve.base.simd import LANES
from mirsolve.linear.exact.coefficients.candidates import (
    LEAST_SCALE,
    MOST_SCALE,
    REACH,
    SIZES,
)
from mirsolve.linear.exact.coefficients.coordinates import Coordinates
from mirsolve.linear.exact.coefficients.relaxation import (
    MINORANT,
    SCORES,
)

# A box is a row: lower corner, upper corner, then these, counted from the end. SPLITS are those since the box was
# last priced or, without injectivity, had planes laid. While they are negative, it uses the thinned pack.
BOUND, LEVEL, SPLITS = -3, -2, -1
# A cut keeps this share of the half-width away from the incumbent.
CLEARANCE = 0.42
# This share of the slack is put down to the axes by their widths alone, so that none is left long for ever.
SLACK_BY_WIDTH = 0.3


class Explorer(NamedTuple):
    """One thread's search. The first six fields are those of its Coordinates."""

    rows: Floats
    ranges: Floats
    scales: Floats
    grain: float
    least_cost: float
    capped: bool
    offsets: Ints
    power: int
    injective: bool
    seeks_fit: bool  # Whether it is enough to exclude the least-squares fits of their own primaries.
    focus: Floats  # The incumbent's u.
    stack: Floats
    box: Floats
    marks: Floats  # The next three are scratch for `repack`.
    notes: Ints
    tally: Ints
    survivors: Flags  # After FLAT, the rows that can be primary in the box,
    span: Floats  # and orthonormal rows that span their features, followed by zeros.

    @classmethod
    def of(cls, coordinates: Coordinates, slots: int, blocks: int, seeks_optimum: bool) -> "Explorer":
        bags = coordinates.bags
        axes, seeks_fit = bags.width + 1, seeks_optimum and bags.power == 2 and not (bags.bounded or bags.injective)
        return cls(
            *(coordinates.rows, coordinates.ranges, coordinates.scales, coordinates.grain, coordinates.least_cost),
            *(coordinates.capped, bags.offsets, bags.power, bags.injective),
            seeks_fit=seeks_fit,
            focus=np.zeros(axes),
            stack=np.empty((80 * axes, 2 * axes + 3)),
            box=np.zeros((3, max(axes, 4))),
            marks=np.empty(slots * LANES),
            notes=np.empty((4, blocks * LANES), np.int64),
            tally=np.empty(bags.sizes.max() + 1, np.int64),
            survivors=np.empty(len(bags.features), bool),
            span=np.zeros((bags.width, bags.width)),
        )


@inner
def set_box(explorer: Explorer, entry: Floats) -> bool:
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
def trim(explorer: Explorer, entry: Floats, vectors: Floats, floor: float) -> int:
    """Cut off the parts where the plane has risen to 0. Returns the axis that causes most slack, or -1."""
    box, axes = explorer.box, len(explorer.span) + 1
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
    return axis


@inner
def longest_axis(explorer: Explorer) -> int:
    axis = 0
    for k in range(len(explorer.scales)):
        axis = k if explorer.box[1, k] * explorer.scales[k] > explorer.box[1, axis] * explorer.scales[axis] else axis
    return axis


@inner
def split(explorer: Explorer, depth: int, axis: int, lower_first: bool) -> None:
    """Replace the box at this depth with its two parts. A cut near the incumbent would leave both parts hard."""
    stack, box, axes = explorer.stack, explorer.box, len(explorer.span) + 1
    cut, clearance = box[0, axis], CLEARANCE * box[1, axis]
    if box[SIZES, LEAST_SCALE] == 1.0 and abs(explorer.focus[axis] - cut) < clearance:
        cut = explorer.focus[axis] + (clearance if explorer.focus[axis] < cut else -clearance)
    stack[depth, SPLITS] += 1.0
    for k in range(stack.shape[1]):
        stack[depth + 1, k] = stack[depth + 2, k] = stack[depth, k]
    lower_part = depth + 1 if lower_first else depth
    stack[lower_part, axes + axis] = stack[2 * depth + 1 - lower_part, axis] = cut
