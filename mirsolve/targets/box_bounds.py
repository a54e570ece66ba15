"""Branch-and-bound on the target point. formulations/target-point.md derives the bounds.

A box is a row of its centre, its half-widths and its parent's bound.
"""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import inner, kernel
from mirsolve.targets.links import link_terms
from mirsolve.targets.model import EPSILON

_link_terms = inner(link_terms)
SAMPLED_BAGS = 16


class Spheres(NamedTuple):
    """With `minimax`, the loss is the largest error of a bag. Otherwise it is the sum of the squared errors.

    Each distance and each label is uncertain by the share `rounding` of itself, and each distance by `drift` as well.
    """

    features: Floats
    offsets: Ints
    labels: Floats
    kind: int
    scale: float
    minimax: bool
    rounding: float
    drift: float


@inner
def _bound_box(
    spheres: Spheres, box: Floats, cutoff: float, gradient: Floats, effects: Floats, gaps: Floats
) -> tuple[float, ...]:
    """A bound on the loss in the box, the loss at its centre, and how much of that is in doubt from rounding.

    Once the bound reaches the cutoff, the loss at the centre is given as infinite.
    """
    features, width, rounding, drift = spheres.features, len(gradient), spheres.rounding, spheres.drift
    # A sum over the bags rounds once for each.
    summing = rounding + EPSILON * len(spheres.labels)
    squared_radius = 0.0
    for k in range(width):
        gradient[k] = effects[k] = 0.0
        squared_radius += box[width + k] ** 2
    radius = np.sqrt(squared_radius)
    by_intervals = by_tangents = at_centre = in_doubt = 0.0
    for bag in range(len(spheres.labels)):
        start, end, label = spheres.offsets[bag], spheres.offsets[bag + 1], spheres.labels[bag]
        least = most = distance = np.inf
        primary = start
        for row in range(start, end):
            near = far = central = 0.0
            for k in range(width):
                offset = abs(box[k] - features[row, k])
                near += max(offset * (1.0 - rounding) - box[width + k], 0.0) ** 2
                far += (offset + box[width + k]) ** 2
                central += offset * offset
            gaps[row - start] = near
            least, most = min(least, near), min(most, far)
            primary = row if central < distance else primary
            distance = min(distance, central)
        distance = np.sqrt(distance)
        # In a few bags, how far each side of the box can move the distance. Across a flat, that is very little.
        for k in range(width if bag < SAMPLED_BAGS else 0):
            effects[k] += (abs(box[k] - features[primary, k]) + box[width + k]) * box[width + k] / (distance + radius)
        # The link function is monotone, so the prediction stays between its values at the two ends.
        one_end, _, bend = _link_terms(spheres.kind, spheres.scale, max(np.sqrt(least) - drift, 0.0))
        farthest = np.sqrt(most) * (1.0 + rounding) + drift
        other_end = _link_terms(spheres.kind, spheres.scale, farthest)[0]
        lowest, highest = min(one_end, other_end) * (1.0 - rounding), max(one_end, other_end) * (1.0 + rounding)
        miss = max(lowest - label, label - highest, 0.0) * (1.0 - summing)
        prediction, slope, _ = _link_terms(spheres.kind, spheres.scale, distance)
        error = prediction - label
        # What rounding can have done to the error, from this bag's own numbers alone.
        doubt = rounding * (abs(label) + prediction) + abs(slope) * (rounding * distance + drift)
        if spheres.minimax:
            by_intervals, at_centre = max(by_intervals, miss), max(at_centre, abs(error))
        else:
            by_intervals, at_centre = by_intervals + miss * miss, at_centre + error * error
            in_doubt += 2.0 * abs(error) * doubt
        if by_intervals >= cutoff:
            return by_intervals, np.inf, 0.0
        if spheres.minimax or distance <= drift:
            by_tangents += miss * miss
            continue

        # How far the bag's distance can stray from the primary's tangent plane, on the side that lowers the loss.
        pull, stray = 2.0 * error * slope, 0.0
        if pull <= 0.0:
            stray = min(0.5 * squared_radius / distance, 2.0 * radius)
        else:
            # Every distance lies above its own tangent plane, so only a rival's plane can dip below.
            for row in range(start, end):
                if row == primary or gaps[row - start] > farthest * farthest:
                    continue
                rival = 0.0
                for k in range(width):
                    rival += (box[k] - features[row, k]) ** 2
                rival = np.sqrt(rival)
                dip = distance - rival
                for k in range(width):
                    tilt = (box[k] - features[row, k]) / rival - (box[k] - features[primary, k]) / distance
                    dip += abs(tilt) * box[width + k]
                stray = max(stray, dip)
        # Away from the centre, the slope may be steeper, and its own rounding counts.
        steepening = bend * (radius + drift + spheres.scale)
        doubt += steepening * (rounding * distance + drift) + (abs(slope) + steepening) * 4.0 * summing * radius
        height = (
            error * error * (1.0 - summing) - abs(pull) * stray - abs(error) * (bend * squared_radius + 2.0 * doubt)
        )
        # Either term is valid; a tangent that starts below the interval's bound is seldom worth its slope.
        if height > miss * miss:
            by_tangents += height
            for k in range(width):
                gradient[k] += pull / distance * (box[k] - features[primary, k])
        else:
            by_tangents += miss * miss
    if spheres.minimax:
        return by_intervals, at_centre, in_doubt
    for k in range(width):
        by_tangents -= abs(gradient[k]) * box[width + k]
    return max(by_intervals, by_tangents), at_centre, in_doubt


@kernel
def dive(
    spheres: Spheres, stack: Floats, depth: int, cutoff: float, record: float, budget: int, found: Floats
) -> tuple[int, float, float]:
    """Examine up to `budget` boxes from the top of the stack, dropping those whose bound reaches the cutoff.

    Stops early at a centre whose loss is below `record`, and writes it to `found`. Returns the new depth, the least
    bound of the boxes that were too small to split, and the loss at the last centre.
    """
    width = len(found)
    gradient, effects, gaps = np.empty(width), np.empty(width), np.empty(len(spheres.features))
    unresolved = at_centre = np.inf
    while depth and budget and not at_centre < record:
        budget -= 1
        depth -= 1
        box = stack[depth]
        bound, at_centre, in_doubt = _bound_box(spheres, box, cutoff, gradient, effects, gaps)
        bound = max(bound, box[2 * width])
        axis = 0
        for k in range(width):
            found[k] = box[k]
            axis = k if effects[k] > effects[axis] else axis
        if bound >= cutoff:
            continue
        # Half-widths are powers of two, so the two halves cover the box exactly until their centres would round.
        half = 0.5 * box[width + axis]
        too_small = half <= max(EPSILON * abs(box[axis]), spheres.drift) or at_centre - bound < 3.0 * in_doubt
        if too_small or depth + 2 > len(stack):
            unresolved = min(unresolved, bound)
            continue
        box[width + axis] = half
        box[2 * width] = bound
        for k in range(len(box)):
            stack[depth + 1, k] = box[k]
        # The downhill half goes on top.
        uphill = half if gradient[axis] > 0.0 else -half
        box[axis] += uphill
        stack[depth + 1, axis] -= uphill
        depth += 2
    return depth, unresolved, at_centre
