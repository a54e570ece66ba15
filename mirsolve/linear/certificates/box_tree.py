"""Growing a tree of boxes depth-first, in the homogeneous coordinates v = (t, u)."""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints
from mirsolve.base.jit import inner, lean_kernel
from mirsolve.base.simd import LANES
from mirsolve.linear.certificates.coordinates import TINY
from mirsolve.linear.certificates.hints import seek_hints, settled_loss
from mirsolve.linear.certificates.planes import GRADIENT, SCORES, STEP, Planes, lay_planes
from mirsolve.linear.certificates.proof import ACTION, EXTRA, LINK
from mirsolve.linear.certificates.survivors import CENTRE, HALF, HIGH, LOW, REACH, SHARE, Block, find_survivors, gather

# The actions of leaves.
PLANE, COUNT, RESTRICT, BALL = -1, -2, -3, -4
# Columns of Stack.states. A box's open bags are lists[START:END], and lists[FREE:] is not in use.
NODE, START, END, FREE, PRICES, SPLITS_SINCE_PRICING = range(6)
# Why `grow` returned. The box in question is on top of the stack, except after LOW_CENTRE, where its halves are.
PAUSED, STALE, LOW_CENTRE, UNPRICED, FLAT, UNRESOLVED = range(6)
# These constants affect speed alone.
IN_SPAN = 1e-3  # Rows this close to a subspace, for their size, count as lying in it.
FAR = 0.25  # Boxes from t = 0 to at most this are tested for flatness.
SLACK_BY_WIDTH = 0.3
SPLITS_BETWEEN_PRICINGS, SPLITS_BETWEEN_BALLS = 3, 2


class Stack(NamedTuple):
    corners: Floats  # (depth, 2, axes)
    settled: Floats  # For each box, the sums that `lay_planes` keeps.
    states: Ints
    lists: np.ndarray  # It starts with all bags, the largest first.
    ranges: Floats
    injective: bool
    counting: bool  # Whether COUNT can close boxes that PLANE cannot.
    balls: bool  # Whether BALL is worth a matching in boxes whose prices still suit them.
    losses: Floats  # Scratch: a lower bound on each row's loss in the box,
    needed: Flags  # whether it may be primary there,
    span: Floats  # and a basis of those that may.


@inner
def _enter(box: Floats, stack: Stack, corners: Floats) -> bool:
    """Cut the box down to the bounds, as the checker does. Returns False if nothing is left."""
    t_low, t_high = corners[0, 0], corners[1, 0]
    for k in range(box.shape[1]):
        least, most = stack.ranges[0, k], stack.ranges[1, k]
        if least > -np.inf:
            corners[0, k] = max(corners[0, k], np.nextafter(min(least * t_low, least * t_high), -np.inf))
        if most < np.inf:
            corners[1, k] = min(corners[1, k], np.nextafter(max(most * t_low, most * t_high), np.inf))
        low, high = corners[0, k], corners[1, k]
        if low > high:
            return False
        box[LOW, k], box[HIGH, k], box[REACH, k] = low, high, max(-low, high)
        box[CENTRE, k], box[HALF, k] = (low + high) / 2, (high - low) / 2
    return True


@inner
def _least_losses(block: Block, losses: Floats) -> float:
    """Fill in each row's loss where it comes nearest to its label in the box, and sum the least of each bag."""
    a, box, counted = block.a, block.box, 0.0
    for bag in range(len(block.offsets) - 1):
        least = np.inf
        for row in range(np.uint64(block.offsets[bag]), np.uint64(block.offsets[bag + 1])):
            residual, radius = 0.0, TINY
            for k in range(a.shape[1]):
                residual += a[row, k] * box[CENTRE, k]
                radius += abs(a[row, k]) * (box[HALF, k] + 4 * block.error * box[REACH, k])
            miss = min(max(abs(residual) - radius, 0.0) / box[HIGH, 0], 1e100)
            losses[row] = (miss * miss if block.power == 2 else miss) + block.costs[row]
            least = min(least, losses[row])
        counted += least
    return counted


@inner
def _extends_span(row: Floats, span: Floats, rank: int) -> bool:
    """Write the part of the row's u outside the first `rank` rows of `span` to the next, if that is worth the name."""
    size = rest = 0.0
    for k in range(span.shape[1]):
        span[rank, k] = row[k + 1]
        size += row[k + 1] ** 2
    for earlier in range(rank):
        overlap = 0.0
        for k in range(span.shape[1]):
            overlap += span[earlier, k] * span[rank, k]
        for k in range(span.shape[1]):
            span[rank, k] -= overlap * span[earlier, k]
    for k in range(span.shape[1]):
        rest += span[rank, k] ** 2
    for k in range(span.shape[1]):
        span[rank, k] = span[rank, k] / np.sqrt(rest) if rest > IN_SPAN**2 * size else 0.0
    return rest > IN_SPAN**2 * size


@inner
def _flat_rank(block: Block, stack: Stack, owed: float) -> int:
    """If some rows cannot be primary in the box, and the others nearly fail to span the features, their rank; or -1."""
    n_bags, rank, excluded = len(block.offsets) - 1, 0, False
    for first in range(0, n_bags, LANES):
        find_survivors(block, gather(block, stack.lists, first, n_bags))
        for lane in range(min(LANES, n_bags - first)):
            bag = stack.lists[first + lane]
            for row in range(block.offsets[bag], block.offsets[bag + 1]):
                share = block.slots[(row - block.offsets[bag]) * len(block.nearest) + SHARE * LANES + lane]
                stack.needed[row] = (stack.injective or not share < 0.0) and stack.losses[row] < owed
                excluded |= not stack.needed[row]
                rank += stack.needed[row] and _extends_span(block.a[row], stack.span, rank)
                if rank == stack.span.shape[1]:
                    return -1
    return rank if excluded else -1


@inner
def _choose_axis(box: Floats, scores: Floats, shortfall: float) -> int:
    """The axis that causes most slack, or -1 if none can be halved."""
    slack = extent = 0.0
    for k in range(len(scores)):
        slack += scores[k]
        extent += box[HALF, k]
    # What the planes' slack does not explain is put down to the box's width.
    axis, top_score, slack = -1, 0.0, max(slack, 0.1 * shortfall)
    for k in range(len(scores)):
        score = scores[k] + (SLACK_BY_WIDTH * slack + 1e-200) * box[HALF, k] / extent
        if score > top_score and box[HALF, k] > 1e-14 * box[REACH, k] + 1e-45:
            axis, top_score = k, score
    return axis


@inner
def _split(stack: Stack, top: int, axis: int, middle: float, step: float, child: int) -> None:
    """Replace the top box by its halves. The one that holds the relaxation's lowest point goes on top."""
    stack.states[top, SPLITS_SINCE_PRICING] += 1
    for k in range(stack.states.shape[1]):
        stack.states[top + 1, k] = stack.states[top, k]
    for k in range(stack.corners.shape[2]):
        for side in range(2):
            stack.corners[top + 1, side, k] = stack.corners[top, side, k]
        for row in range(stack.settled.shape[1]):
            stack.settled[top + 1, row, k] = stack.settled[top, row, k]
    lower = top + (step < 0.0)
    upper = 2 * top + 1 - lower
    stack.corners[lower, 1, axis] = stack.corners[upper, 0, axis] = middle
    stack.states[lower, NODE], stack.states[upper, NODE] = child, child + 1


@lean_kernel
def grow(
    block: Block,
    planes: Planes,
    stack: Stack,
    nodes: np.ndarray,
    hints: np.ndarray,
    limits: tuple[float, float, float],
    progress: tuple[int, int, int],
) -> tuple[int, int, int]:
    """Work on the stack for a moment. Returns why it stopped, the new depth, and the nodes used.

    `limits` holds what the bags owe beyond their least costs, the sum of the terms of that, and by how much a centre's
    loss may exceed it and still count as low. `progress` holds the depth, the nodes used and the prices in force.
    """
    (owed, paid, margin), (depth, used, prices) = limits, progress
    box, vectors, power, budget = block.box, planes.vectors, block.power, 2e5
    surely_owed = owed + 8 * block.error * paid + 2 * TINY
    while depth > 0 and budget > 0.0 and used + 2 <= len(nodes):
        top = depth - 1
        state, settled, node = stack.states[top], stack.settled[top], stack.states[top, NODE]
        if state[FREE] + len(block.offsets) > len(stack.lists):
            break
        if state[PRICES] != prices:
            return STALE, depth, used
        count = state[END] - state[START]
        budget -= count + 50
        nodes[node, ACTION], nodes[node, EXTRA] = COUNT, state[PRICES]
        if not _enter(box, stack, stack.corners[top]) or surely_owed <= 0.0:
            depth -= 1
            continue
        end, open_loss, costs = lay_planes(block, planes, stack.lists, state[START], state[END], state[FREE], settled)
        if end - state[FREE] < count:
            state[START], state[END], state[FREE] = state[FREE], end, end
        room = owed - settled[-1, 0] - costs
        terms = paid + abs(owed - room)
        floor, allowance, fall = seek_hints(block, planes, count, settled, room, terms, hints[node])
        if floor >= 0.0:
            nodes[node, ACTION], depth = PLANE, top
            continue
        for k in range(hints.shape[1]):
            hints[node, k] = 0.0

        t_low, t, t_high = box[LOW, 0], box[CENTRE, 0], box[HIGH, 0]
        outermost = t_low == 0.0 and t_high <= FAR
        if outermost or (stack.counting and t_low < t_high):
            budget -= len(block.offsets)
            if _least_losses(block, stack.losses) >= surely_owed:
                depth -= 1
                continue
        rank = _flat_rank(block, stack, surely_owed) if outermost else -1
        if rank >= 0:
            for unused in range(rank, len(stack.span)):
                for k in range(stack.span.shape[1]):
                    stack.span[unused, k] = 0.0
            return FLAT, depth, used
        loss = open_loss + settled_loss(block, settled, box[CENTRE], vectors[GRADIENT])[0]
        excess = loss - (room * t if power == 1 else np.sqrt(max(loss * room, 0.0)) * t)
        if stack.injective:
            splits = state[SPLITS_SINCE_PRICING]
            too_low = t_low > 0.0 and splits >= SPLITS_BETWEEN_PRICINGS and excess <= fall
            if too_low or (outermost and splits >= box.shape[1]) or (stack.balls and splits >= SPLITS_BETWEEN_BALLS):
                return UNPRICED, depth, used

        # Where only the allowance keeps a box open, splitting leaves it open.
        stuck = t_low > 0.0 and -allowance < excess < 2 * allowance and floor > -3 * allowance
        axis = _choose_axis(box, vectors[SCORES], min(-floor, 1e200))
        if axis < 0 or stuck or depth == len(stack.states):
            return UNRESOLVED, depth, used
        nodes[node, ACTION], nodes[node, LINK], nodes[node, EXTRA] = axis, used, 0
        _split(stack, top, axis, box[CENTRE, axis], vectors[STEP, axis], used)
        depth, used = depth + 1, used + 2
        if loss < (room + margin) * t**power and not stack.injective:
            return LOW_CENTRE, depth, used
    return PAUSED, depth, used
