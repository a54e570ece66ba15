"""Bounds on a box from the residuals at its centre alone. formulations/branch-and-bound.md derives them.

A step d from the centre moves a row's residual by x = a . d. Each bag gets a level s, and each row a curvature m such
that its loss is at least s - m x^2. The sum over all rows is one quadratic form in d, so the rows cannot each pick
their own worst corner of the box, as they do under planes. That gains the more, the more axes there are.
"""

from typing import Any, NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.jit import Extent, inner
from mirsolve.base.simd import (
    LANES,
    aligned,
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
from mirsolve.linear.exact.coefficients.candidates import (
    BLOCK_END,
    COST_SCALE,
    LEAST_SCALE,
    MOST_SCALE,
    POOL_END,
    REACH,
    SIZES,
    CandidateBlocks,
)
from mirsolve.linear.exact.coefficients.explorer import Explorer
from mirsolve.linear.exact.coefficients.relaxation import LINEAR, Relaxation, expand_settled

# The two kinds of curvature: for every model in the box, and for a least-squares fit of its own primaries.
ANY_MODEL, OPTIMUM = range(2)
# The form's largest value in a box is expected to be this many times its mean over the corners. It affects speed alone.
CORNER_EXCESS = 1.3
TILE = 24
CLOSED, UNDECIDED, TOO_LARGE = range(3)
# A centre is near the optimum if its loss exceeds the cutoff by less than this multiple.
NEAR_LOSS = 2.0


# What `_weigh_rows` notes of each slot.
RESIDUAL, COST, SPREAD, RADIUS, ALLOWANCE, NOTES = range(0, 6 * LANES, LANES)


class Balls(NamedTuple):
    curvatures: Floats  # For each slot of a pack, a lane value of each kind.
    tile: Floats  # Scratch: some slots' entries, times the roots of their curvatures.
    sums: Floats
    form: Floats  # (axes, axes)
    shares: Floats
    axes: Extent

    @classmethod
    def with_room(cls, slots: int, extent: Extent) -> "Balls":
        axes = len(extent)
        tile, sums = aligned(TILE * (axes + 3) * LANES), aligned(axes * (axes + 3) * LANES)
        return cls(aligned(2 * slots * LANES), tile, sums, np.zeros((axes, axes)), np.zeros(axes), extent)


@inner
def _weigh_rows(packs: CandidateBlocks, place: int, count: int, box: Floats, power: int) -> Any:
    """Note each row's residual at the centre, cost, mean squared move and largest move. Returns the least loss."""
    pool, slots, axes, zero = packs.pool, packs.slots, len(packs.axes), splat(0.0)
    nearest = splat(np.inf)
    for slot in range(count):
        start = place + slot * packs.entries * LANES
        residual = spread = radius = zero
        for k in range(axes):
            entry = load(pool, start + k * LANES)
            residual = multiply_add(entry, splat(box[0, k]), residual)
            move = entry * splat(box[1, k])
            spread, radius = multiply_add(move, move, spread), radius + abs(move)
        allowance = load(pool, start + axes * LANES) * splat(box[SIZES, REACH])
        residual, cost = greater(abs(residual) - allowance, zero), load(pool, start + (axes + 1) * LANES)
        if packs.entries > axes + 2:
            cost = multiply_add(load(pool, start + (axes + 2) * LANES), splat(box[SIZES, COST_SCALE]), cost)
        store(slots, slot * NOTES + RESIDUAL, residual)
        store(slots, slot * NOTES + COST, cost)
        store(slots, slot * NOTES + SPREAD, spread)
        store(slots, slot * NOTES + RADIUS, radius + allowance + allowance)
        store(slots, slot * NOTES + ALLOWANCE, allowance)
        nearest = lesser(multiply_add(residual, residual, cost) if power == 2 else residual + cost, nearest)
    return nearest


@inner
def _curve_any_model(slots: Floats, count: int, power: int, curvatures: Floats, at: int) -> tuple[Any, Any]:
    """Choose the level that leaves most after the expected fall. Returns it, and the mean fall over the corners."""
    zero, one, tiny = splat(0.0), splat(1.0), splat(1e-100)
    level = cheapest = splat(np.inf)
    for slot in range(count):
        residual, cost = load(slots, slot * NOTES + RESIDUAL), load(slots, slot * NOTES + COST)
        move = root(load(slots, slot * NOTES + SPREAD) * splat(CORNER_EXCESS))
        alone = residual * (residual - move) if power == 2 else multiply_add(move, splat(-0.5), residual)
        level, cheapest = lesser(alone + cost, level), lesser(cost, cheapest)
    if not largest(level - cheapest) > 0.0:
        for slot in range(count):
            store(curvatures, at + 2 * slot * LANES, zero)
        return cheapest, zero
    # One Newton step on the secular equation sum(pull / gap ** 2) = 1 allows for the rows' sharing the level.
    first, second = zero, tiny
    for slot in range(count):
        residual, cost = load(slots, slot * NOTES + RESIDUAL), load(slots, slot * NOTES + COST)
        pull = load(slots, slot * NOTES + SPREAD) * splat(CORNER_EXCESS)
        if power == 2:
            pull, gap = pull * residual * residual, multiply_add(residual, residual, cost - level)
        else:
            pull, gap = pull * splat(0.25), greater(residual + cost - level, residual * splat(0.5))
        inverse = one / greater(gap, tiny)
        term = if_less(cost, level, pull * inverse * inverse, zero)
        first, second = first + term, multiply_add(term, inverse, second)
    level = level - greater(first * (root(first) - one), zero) / second
    fall = zero
    for slot in range(count):
        residual, rise = load(slots, slot * NOTES + RESIDUAL), greater(level - load(slots, slot * NOTES + COST), zero)
        if power == 2:
            curvature = rise / greater(multiply_add(residual, residual, zero - rise), tiny)
        else:
            steep = if_less(residual, rise + rise, residual * splat(0.5), rise)
            curvature = steep / greater(
                if_less(residual, rise + rise, splat(2.0) * (residual - rise), residual) * residual, tiny
            )
        # A row that cannot come below the level in the box needs none.
        miss = greater(residual - load(slots, slot * NOTES + RADIUS), zero)
        curvature = if_less(miss * miss if power == 2 else miss, rise, curvature, zero)
        store(curvatures, at + 2 * slot * LANES, curvature)
        fall = multiply_add(curvature, load(slots, slot * NOTES + SPREAD), fall)
    gain = multiply_add(fall, splat(-CORNER_EXCESS), level)
    for slot in range(count):
        store(curvatures, at + 2 * slot * LANES, if_less(cheapest, gain, load(curvatures, at + 2 * slot * LANES), zero))
    return if_less(cheapest, gain, level, cheapest), if_less(cheapest, gain, fall, zero)


@inner
def _curve_optimum(slots: Floats, count: int, nearest: Any, curvatures: Floats, at: int) -> tuple[Any, Any]:
    """At a least-squares fit, the squares sum to those at the centre less x^2. A farther row makes up part of its x^2.

    Returns the level, less what rounding may add to the x^2, and the mean fall over the corners.
    """
    zero, one = splat(0.0), splat(1.0)
    fall = rounding = zero
    for slot in range(count):
        residual, radius = load(slots, slot * NOTES + RESIDUAL), load(slots, slot * NOTES + RADIUS)
        lead = multiply_add(residual, residual, load(slots, slot * NOTES + COST)) - nearest
        curvature = greater(one - lead / multiply_add(radius, radius, splat(1e-200)), zero)
        store(curvatures, at + (2 * slot + 1) * LANES, curvature)
        fall = multiply_add(curvature, load(slots, slot * NOTES + SPREAD), fall)
        rounding = multiply_add(curvature * radius, load(slots, slot * NOTES + ALLOWANCE), rounding)
    return multiply_add(rounding, splat(-4.0), nearest), fall


@inner
def lay_balls(
    packs: CandidateBlocks, level: int, box: Floats, power: int, any_model: bool, optimum: bool, balls: Balls
) -> tuple[float, float, float, float]:
    """Choose the curvatures. Returns for each kind the sum of the levels, and the form's mean over the corners."""
    place, at = packs.levels[level - 1, POOL_END], 0
    levels = falls = losses = optimum_falls = splat(0.0)
    for block in range(packs.levels[level - 1, BLOCK_END], packs.levels[level, BLOCK_END]):
        count = packs.slot_counts[block]
        nearest = _weigh_rows(packs, place, count, box, power)
        if any_model:
            height, fall = _curve_any_model(packs.slots, count, power, balls.curvatures, at)
            levels, falls = levels + height, falls + fall
        if optimum:
            nearest, fall = _curve_optimum(packs.slots, count, nearest, balls.curvatures, at)
            optimum_falls = optimum_falls + fall
        losses = losses + nearest
        place += count * packs.entries * LANES
        at += 2 * count * LANES
    return total(levels), total(falls), total(losses), total(optimum_falls)


@inner
def _add_tile(balls: Balls, filled: int) -> None:
    tile, sums, axes = balls.tile, balls.sums, len(balls.axes)
    stride = (axes + 3) * LANES
    for k in range(axes):
        for left in range(0, k + 1, 4):
            at = k * stride + left * LANES
            first, second = load(sums, at), load(sums, at + LANES)
            third, fourth = load(sums, at + 2 * LANES), load(sums, at + 3 * LANES)
            for start in range(0, filled * stride, stride):
                own, other = load(tile, start + k * LANES), start + left * LANES
                first = multiply_add(own, load(tile, other), first)
                second = multiply_add(own, load(tile, other + LANES), second)
                third = multiply_add(own, load(tile, other + 2 * LANES), third)
                fourth = multiply_add(own, load(tile, other + 3 * LANES), fourth)
            store(sums, at, first)
            store(sums, at + LANES, second)
            store(sums, at + 2 * LANES, third)
            store(sums, at + 3 * LANES, fourth)


@inner
def sum_form(packs: CandidateBlocks, level: int, box: Floats, kind: int, balls: Balls) -> None:
    """Write the lower triangle of the form, in terms of a step with each entry in [-1, 1]."""
    axes, filled = len(balls.axes), 0
    stride, at = (axes + 3) * LANES, kind * LANES
    for place in range(0, axes * stride, LANES):
        store(balls.sums, place, splat(0.0))
    for place in range(packs.levels[level - 1, POOL_END], packs.levels[level, POOL_END], packs.entries * LANES):
        curvature = load(balls.curvatures, at)
        at += 2 * LANES
        if largest(curvature) > 0.0:
            factor = root(curvature)
            for k in range(axes):
                store(balls.tile, filled * stride + k * LANES, factor * load(packs.pool, place + k * LANES))
            filled += 1
            if filled == TILE:
                _add_tile(balls, filled)
                filled = 0
    _add_tile(balls, filled)
    for k in range(axes):
        for column in range(k + 1):
            balls.form[k, column] = total(load(balls.sums, k * stride + column * LANES)) * box[1, k] * box[1, column]


@inner
def stays_below(balls: Balls, most: float) -> bool:
    """Whether the form is shown to be at most `most` in the box. It is overwritten.

    It is if diag(shares) - form is positive definite for shares that sum to `most`, which Cholesky's method tests.
    """
    form, shares, axes = balls.form, balls.shares, len(balls.axes)
    slack, mixing = most * (1.0 - 1e-9), 1e-300
    for k in range(axes):
        slack -= form[k, k]
        shares[k] = 0.0
        for column in range(axes):
            shares[k] += 0.0 if column == k else form[max(k, column), min(k, column)] ** 2
        shares[k] = np.sqrt(shares[k])
        mixing += shares[k]
    for k in range(axes):
        for column in range(k + 1):
            entry = slack * (0.999 * shares[k] / mixing + 0.001 / axes) if column == k else -form[k, column]
            for earlier in range(column):
                entry -= form[k, earlier] * form[column, earlier]
            if column < k:
                form[k, column] = entry / form[column, column]
            elif entry > 0.0:
                form[k, k] = np.sqrt(entry)
            else:
                return False
    return True


@inner
def bound_by_balls(
    explorer: Explorer, packs: CandidateBlocks, relaxation: Relaxation, balls: Balls, level: int, room: float
) -> int:
    """CLOSED, UNDECIDED, or TOO_LARGE if planes are unlikely to close the box either."""
    box, axes, power = explorer.box, len(packs.axes), explorer.power
    t_power = box[0, axes - 1] ** power
    seeks_fit = explorer.seeks_fit and (packs.entries == axes + 2 or box[1, axes - 1] == 0.0)
    levels, fall, loss, fit_fall = lay_balls(packs, level, box, power, explorer.capped, seeks_fit, balls)
    settled, allowance = expand_settled(packs.settled[level], box, power, relaxation)
    paid, wanted = packs.settled[level, axes, 0], room * box[SIZES, MOST_SCALE if room > 0.0 else LEAST_SCALE]
    # The settled part is convex, and so above its tangent.
    least_settled = settled - paid - allowance
    for k in range(axes):
        least_settled -= abs(relaxation.vectors[LINEAR, k])
        fit_fall += relaxation.quadratic[k, k]
    levels += max(least_settled, 0.0) + paid
    if explorer.capped and levels - wanted > 1.15 * fall:
        sum_form(packs, level, box, ANY_MODEL, balls)
        if stays_below(balls, levels - wanted):
            return CLOSED
    excess = loss + settled - 3.0 * allowance - room * t_power
    if seeks_fit and excess > 1.05 * fit_fall:
        sum_form(packs, level, box, OPTIMUM, balls)
        for k in range(axes):
            for column in range(k + 1):
                balls.form[k, column] += relaxation.quadratic[k, column]
        if stays_below(balls, excess):
            return CLOSED
    if seeks_fit:
        return TOO_LARGE if excess > 0.0 and (explorer.capped or excess < NEAR_LOSS * wanted) else UNDECIDED
    return TOO_LARGE if excess > wanted else UNDECIDED
