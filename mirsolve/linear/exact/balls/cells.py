"""The tree of cells. A cell is the points s * u, for u in a box and s in a range of scales.

As an array it holds the box's centre and half-widths, the least and greatest scale, and a bound on the optimum should
it lie there. Bounds and the cutoff are net of the least costs.
"""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Flags, Floats
from mirsolve.base.jit import inner, lean_kernel
from mirsolve.base.simd import LANES
from mirsolve.linear.exact.balls.flats import Flats, lies_along_flat
from mirsolve.linear.exact.balls.layout import BlockLayout
from mirsolve.linear.exact.balls.losses import Probe, find_losses
from mirsolve.linear.exact.balls.space import Space

NEAREST, FARTHEST, BOUND = -3, -2, -1
STACK_SIZE = 4096
# Half the width of the near box, in spreads of the labels. Its cells are rounder than those of the cones.
NEAR = 10.0
# Distances are sums of a few rounded squares.
STRETCHED = 1 + 1e-12


class CellExplorer(NamedTuple):
    """One thread's state."""

    stack: Floats
    batch: Floats  # The cells that are being evaluated, one to a lane,
    distances: Floats  # and the square of the farthest that each reaches from its point.
    boxed: Flags  # Whether it is bounded row by row.
    lowest: Floats  # The point of least loss in the last call, then that loss.
    suspect: Floats  # A narrow cone that would not close in the last call, unless its least scale is 0.
    probe: Probe

    @classmethod
    def of(cls, layout: BlockLayout, width: int) -> "CellExplorer":
        stack, batch = np.empty((STACK_SIZE, 2 * width + 3)), np.empty((LANES, 2 * width + 3))
        return cls(
            stack,
            batch,
            np.zeros(LANES),
            np.zeros(LANES, bool),
            np.zeros(width + 1),
            np.zeros(2 * width + 3),
            Probe.of(layout),
        )


class Goal(NamedTuple):
    cutoff: float
    cost_pull: float  # The factor on the costs, for each unit of a cell's squared radius.
    wide: float  # A cell with a greater squared radius is bounded row by row, and not by a ball.
    narrow: float  # A cone with a smaller squared radius may lie along a flat direction that is not yet known.


def root_cells(space: Space) -> Floats:
    """A cone over each face of a cube and, unless only directions matter, the cube that the cones leave out.

    The cube comes first, since it is likely to hold a better solution, which makes the cones easier.
    """
    width = space.axes.shape[1]
    faces, near = np.vstack([np.eye(width), -np.eye(width)]), 0.0 if space.shared_squares else NEAR * space.spread
    cones = np.column_stack([faces, 1 - np.abs(faces), np.tile([near, np.inf, 0.0], (2 * width, 1))])
    cube = np.concatenate([np.zeros(width), np.ones(width), [near, near, 0.0]])
    return cones if space.shared_squares else np.vstack([cube, cones])


def depth_of(cell: Floats) -> int:
    """About how often a root was halved to reach the cell."""
    halves = cell[(len(cell) - 3) // 2 : NEAREST]
    return round(-float(np.log2(halves[halves > 0]).sum()))


@inner
def _aim(explorer: CellExplorer, lane: int, space: Space, goal: Goal) -> None:
    """Choose the point at which the lane's cell is evaluated, and the factor on the costs."""
    cell, probe, width = explorer.batch[lane], explorer.probe, space.axes.shape[1]
    nearest, farthest = cell[NEAREST], cell[FARTHEST]
    scale, on_targets, length, distance = 1.0, 0.0, 0.0, 0.0
    if farthest < np.inf:
        scale, on_targets = 0.5 * (nearest + farthest), 1.0
        depth = max(farthest - scale, scale - nearest)
        for k in range(width):
            distance += (abs(cell[k]) * depth + cell[width + k] * farthest) ** 2
    else:
        for k in range(width):
            length += cell[k] ** 2
            distance += cell[width + k] ** 2
        if space.shared_squares:
            # On the sphere where the cutoff is met, and with the distance as the squared sine of an angle.
            scale, on_targets, distance = _radius(space, goal.cutoff) / np.sqrt(length), 1.0, distance / length
        else:
            distance = (np.sqrt(distance) + space.spread / nearest) ** 2
    explorer.distances[lane] = distance * STRETCHED
    # The same points as a box in (u, 1 / s), and scaled so that no residual is greater than it is at s * u.
    boxed = distance * (1.0 if on_targets else nearest * nearest) > goal.wide
    if boxed:
        scale, on_targets = nearest, 0.5 * (1 + nearest / farthest)
    for k in range(width):
        probe.points[k * LANES + lane] = scale * cell[k]
        probe.halves[k * LANES + lane] = boxed * scale * cell[width + k]
    probe.points[width * LANES + lane], probe.halves[width * LANES + lane] = on_targets, boxed * (1 - on_targets)
    probe.cost_factors[lane] = 1.0 if boxed else max(goal.cost_pull * distance, on_targets, 1e-100)
    explorer.boxed[lane] = boxed


@inner
def _radius(space: Space, cutoff: float) -> float:
    return np.sqrt(max(space.shared_squares - cutoff, 1e-6 * space.shared_squares))


@inner
def _cap_test(space: Space, cutoff: float, loss: float, sine: float) -> tuple[float, float, float]:
    """From the loss at one point of a ray: the least on the ray, a bound for a cap around it, and the cap that closes.

    Caps are given by their squared sines. The ray's best point is at `support`, and doubt lengthens it.
    """
    radius, squares = _radius(space, cutoff), space.shared_squares
    support = (squares + radius * radius - loss) / (2 * radius)
    doubt = 4 * space.error * space.spread / radius
    if support + doubt <= 0.0:
        on_ray, support = max(np.sqrt(squares) - 2 * space.error, 0.0) ** 2, 0.0
    else:
        on_ray, support = loss - (abs(radius - support) + doubt) ** 2 * STRETCHED, abs(support) + doubt
    bound = on_ray - support * support * sine / (1 - sine) * STRETCHED if sine < 0.999 else 0.0
    return (
        on_ray,
        bound,
        min((on_ray - cutoff) / (on_ray - cutoff + support * support), 0.999) if on_ray > cutoff else 0.0,
    )


@lean_kernel
def split_cell(cell: Floats, reach: float, spread: float, first: Floats, second: Floats) -> None:
    """Halve the cell, less any middle slab whose box lies within the root of `reach` of the centre."""
    width, nearest, farthest = (len(cell) - 3) // 2, cell[NEAREST], cell[FARTHEST]
    for k in range(len(cell)):
        first[k] = second[k] = cell[k]
    axis, others = 0, 0.0  # The other sides are summed alone: taking the longest off a total would cancel.
    for k in range(1, width):
        others += min(cell[width + k], cell[width + axis]) ** 2
        axis = k if cell[width + k] > cell[width + axis] else axis
    half, deepen = cell[width + axis], False
    if farthest == np.inf:
        deepen = nearest > 0 and spread / nearest > 0.5 * np.sqrt(others + half * half)
    elif nearest < farthest:
        depth, gain = 0.5 * (1 - nearest / farthest), 0.0
        for k in range(width):
            gain += abs(cell[k]) * depth * (0.75 * abs(cell[k]) * depth + cell[width + k])
        deepen = gain > 2 * half * (0.75 * half + abs(cell[axis]) * depth)
    if deepen:
        first[NEAREST] = second[FARTHEST] = min(2 * nearest, 0.5 * (nearest + farthest))
        return
    covered = min(np.sqrt(max(reach * (1 - 1e-6) - others, 0.0)), half)
    first[axis] -= 0.5 * (half + covered)
    second[axis] += 0.5 * (half + covered)
    first[width + axis] = second[width + axis] = 0.5 * (half - covered) + 4.5e-16 * (half + abs(cell[axis]))


@lean_kernel
def explore(
    explorer: CellExplorer, layout: BlockLayout, space: Space, flats: Flats, goal: Goal, depth: int, batches: int
) -> tuple[int, int, float]:
    """Search depth-first from the top of the stack, for these many batches, or until there is something to look at.

    Returns the stack's depth, the number of cells evaluated, and the least bound of those too small to split.
    """
    stack, batch, probe, lowest = explorer.stack, explorer.batch, explorer.probe, explorer.lowest
    width, nodes, unresolved = space.axes.shape[1], 0, np.inf
    cutoff, lowest[width], explorer.suspect[NEAREST] = goal.cutoff, np.inf, 0.0
    while depth and depth + LANES <= len(stack) and nodes < batches * LANES:
        lanes = min(depth, LANES)
        depth, nodes = depth - lanes, nodes + lanes
        for lane in range(lanes):
            for k in range(stack.shape[1]):
                batch[lane, k] = stack[depth + lane, k]
            _aim(explorer, lane, space, goal)
        find_losses(layout, lanes, probe)
        for lane in range(lanes):
            cell, distance, factor = batch[lane], explorer.distances[lane], probe.cost_factors[lane]
            computed, on_targets, length, size = probe.losses[lane], probe.points[width * LANES + lane], 0.0, 0.0
            for k in range(width):
                length += cell[k] ** 2
                size += (abs(probe.points[k * LANES + lane]) + probe.halves[k * LANES + lane]) ** 2
            error = space.error * (on_targets > 0) + space.slope * np.sqrt(size)
            loss = max(np.sqrt(computed * layout.kept_share) - error, 0.0) ** 2 * (1 - 1e-15)
            if space.shared_squares:
                seen, bound, reach = _cap_test(space, cutoff, loss, distance)
                seen, reach, distance = seen + computed - loss, reach * length, distance * space.shared_squares
            elif explorer.boxed[lane]:
                seen, bound, reach = np.inf, loss, 0.0
            else:
                seen, bound, reach = computed if on_targets else np.inf, (loss - distance) / factor, 0.0
                if cell[NEAREST] == cell[FARTHEST]:
                    reach = (loss - factor * cutoff * (1 + 1e-15)) / cell[NEAREST] ** 2
            if seen < lowest[width]:
                for k in range(width):
                    lowest[k] = probe.points[k * LANES + lane]
                lowest[width] = seen
            if bound > cell[BOUND]:
                cell[BOUND] = bound
            if cell[BOUND] >= cutoff:
                continue
            if len(flats.normals) and lies_along_flat(flats, space, cell, cutoff + layout.least_cost):
                continue
            if cell[FARTHEST] == np.inf and distance < goal.narrow:
                for k in range(len(cell)):
                    explorer.suspect[k] = cell[k]
            if distance > (1e-24 if explorer.boxed[lane] else max(computed - loss, error * error)):
                split_cell(cell, reach, space.spread, stack[depth], stack[depth + 1])
                depth += 2
            else:
                unresolved = min(unresolved, cell[BOUND])
        if lowest[width] < cutoff or explorer.suspect[NEAREST]:
            break
    return depth, nodes, unresolved
