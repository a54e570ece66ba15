"""The hints that close a box: a point in it, at which the planes get their multipliers, and a scale for those."""

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.jit import inner
from mirsolve.base.simd import LANES, greater, if_less, lesser, load, multiply_add, splat, store, total
from mirsolve.linear.certificates.coordinates import TINY
from mirsolve.linear.certificates.planes import FEWEST, GRADIENT, HEIGHT, MAGNITUDE, POINT, SLOPES, SPAN, STEP, Planes
from mirsolve.linear.certificates.survivors import CENTRE, HALF, HIGH, REACH, Block

# These constants affect speed alone.
NEWTON_STEPS, SWEEPS = 3, 3
SHARPNESS = 6.0  # An L1 multiplier moves by 1 while its plane rises by its span over this.
IDLE_CURVATURE = 0.15  # What a plane that is below 0 adds to Newton's model, of the 1 that others add.


@inner
def settled_loss(block: Block, settled: Floats, point: Floats, gradient: Floats) -> tuple[float, float]:
    """The settled bags' loss at the point, and the size of its terms. `gradient` gets its slopes by step, over p."""
    loss = size = 0.0
    for axis in range(len(point)):
        slope, length = settled[0, axis], settled[1, axis]
        if block.power == 2:
            slope, length = 0.0, np.sqrt(settled[axis, axis])
            for k in range(len(point)):
                slope += settled[axis, k] * point[k]
        gradient[axis] = slope * block.box[HALF, axis]
        loss += slope * point[axis]
        size += length * block.box[REACH, axis]
    return loss, size


@inner
def _sum_planes(planes: Planes, count: int, power: int, with_curvature: bool) -> tuple[float, float]:
    """Add the planes' slopes, times their multipliers at STEP, to GRADIENT. Returns their sum there, and its size."""
    table, sums, vectors, axes = planes.planes, planes.sums, planes.vectors, len(planes.curvature)
    zero, one = splat(0.0), splat(1.0)
    for at in range((axes + 1) * axes if with_curvature else axes):
        store(sums, at * LANES, zero)
    value = size = zero
    for first in range(0, count, LANES):
        plane = first * (SLOPES + axes)
        height = central = load(table, plane + HEIGHT * LANES)
        for k in range(axes):
            height = multiply_add(load(table, plane + (SLOPES + k) * LANES), splat(vectors[STEP, k]), height)
        multiplier, weight = greater(height, zero), if_less(zero, height, one, splat(IDLE_CURVATURE))
        if power == 1:
            span = load(table, plane + SPAN * LANES)
            rate, sure = splat(SHARPNESS) / span, splat(0.999) * span
            multiplier = lesser(greater(rate * height, load(table, plane + FEWEST * LANES)), one)
            if with_curvature:
                outside = rate * height - multiplier
                weight = if_less(central, sure, rate / multiply_add(outside, outside * splat(0.25), one), zero)
            multiplier = if_less(central, sure, multiplier, one)
        value = multiply_add(multiplier, height, value)
        size = multiply_add(abs(multiplier), load(table, plane + MAGNITUDE * LANES), size)
        for k in range(axes):
            slope = load(table, plane + (SLOPES + k) * LANES)
            store(sums, k * LANES, multiply_add(multiplier, slope, load(sums, k * LANES)))
            for column in range(k + 1 if with_curvature else 0):
                at, other = ((k + 1) * axes + column) * LANES, load(table, plane + (SLOPES + column) * LANES)
                store(sums, at, multiply_add(weight * slope, other, load(sums, at)))
    for k in range(axes):
        vectors[GRADIENT, k] += total(load(sums, k * LANES))
        for column in range(k + 1 if with_curvature else 0):
            planes.curvature[k, column] += total(load(sums, ((k + 1) * axes + column) * LANES))
            planes.curvature[column, k] = planes.curvature[k, column]
    return total(value), total(size)


@inner
def seek_hints(
    block: Block, planes: Planes, count: int, settled: Floats, room: float, paid: float, hints: np.ndarray
) -> tuple[float, float, float]:
    """Seek, by projected Newton steps, hints with which the planes add up to `room` * t throughout the box.

    `paid` is the sum of the cutoff, the prices and the costs, of which `room` is made. Returns the least excess over
    the box, less an allowance for rounding; that allowance; and how far the planes fall from the centre.
    """
    box, vectors, curvature, axes = block.box, planes.vectors, planes.curvature, len(planes.curvature)
    best, allowance, t_high = -np.inf, 0.0, box[HIGH, 0]
    central = fall = 0.0
    for axis in range(axes):
        vectors[STEP, axis] = 0.0
        for k in range(axes):
            curvature[axis, k] = settled[axis, k] * box[HALF, axis] * box[HALF, k] * (block.power - 1)
    for iteration in range(NEWTON_STEPS + 1):
        for axis in range(axes):
            vectors[STEP, axis] = hints[1 + axis] = np.float32(vectors[STEP, axis])
            vectors[POINT, axis] = box[CENTRE, axis] + box[HALF, axis] * vectors[STEP, axis]
        value, length = settled_loss(block, settled, vectors[POINT], vectors[GRADIENT])
        open_value, size = _sum_planes(planes, count, block.power, iteration == 0)
        value, due, hints[0] = value + open_value, room, SHARPNESS
        if block.power == 2:
            # The bound is highest where the squares of the scaled planes add up to the room.
            value = max(value, TINY**2)
            hints[0] = min(np.sqrt(max(room, 1e-6 * paid) / value), 1e30)
            scale = np.float64(hints[0])
            due = 0.5 * (scale * value + room / scale)
            size += np.sqrt(value) * (length + np.sqrt(paid) * t_high) + length**2 / 32
            size += (scale * value + paid / scale) * t_high + TINY / block.error / scale
        else:
            size += length + 2 * paid * t_high + TINY / block.error
        vectors[GRADIENT, 0] -= due * box[HALF, 0]
        floor = excess = value - due * vectors[POINT, 0]
        central = excess if iteration == 0 else central
        fall, allowance = max(fall, central - excess), 4 * block.error * size
        for axis in range(axes):
            floor -= abs(vectors[GRADIENT, axis]) + vectors[GRADIENT, axis] * vectors[STEP, axis]
        best = floor - allowance if floor - allowance > best else best
        if best >= 0.0 or iteration == NEWTON_STEPS or (excess < 0.0 and iteration > 0):
            break
        for _ in range(SWEEPS):
            for axis in range(axes):
                moved = vectors[STEP, axis] - vectors[GRADIENT, axis] / (curvature[axis, axis] + 1e-300)
                change = min(max(moved, -1.0), 1.0) - vectors[STEP, axis]
                vectors[STEP, axis] += change
                for k in range(axes):
                    vectors[GRADIENT, k] += change * curvature[axis, k]
    return best, allowance, fall
