"""Growing a tree of primaries depth-first. Depths count the bags chosen after the singletons."""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints
from mirsolve.base.jit import inner, lean_kernel
from mirsolve.linear.certificates.proof import ACTION, EXTRA, LINK
from mirsolve.linear.certificates.quadratics import (
    CLOSED,
    DOUBTFUL,
    OPEN,
    RIDGE,
    add_square,
    blend_squares,
    judge,
    minimise,
    seek_multipliers,
)

# The actions of leaves.
HINTED, PLAIN = -1, -2
# Why `grow` returned. For the last two, the node in question is the path's last.
PAUSED, FINISHED, IN_DOUBT, FULL = range(4)
# What `grow` does first: test the path's last node, branch on it, or go on to the next node.
TEST, BRANCH, ADVANCE = range(3)
# Entries of Path.progress.
DEPTH, PHASE, USED, MULTIPLIERS_USED = range(4)
# These constants affect speed alone.
GOOD_SCORE, CLEAR_LEAD, PATIENT_DEPTH = 0.3, 5.0, 6
MOST_LEVERAGE, MOST_CURVATURE, MOST_PENALTY = 10.0, 0.6, 1e4


class PrimaryPath(NamedTuple):
    a: Floats
    costs: Floats
    offsets: Ints
    instances: Ints
    power: int
    error: float
    singletons: int
    progress: Ints
    rows: Ints  # The singletons, then a primary for each depth.
    nodes: Ints  # For each depth: the node,
    matrices: Floats  # its quadratic,
    paid: Floats  # its primaries' costs (L1),
    untried: Ints  # how many children are left,
    options: Ints  # and their rows, the most promising last.
    taken: Flags  # For each bag,
    in_use: Flags  # and for each instance.
    residuals: Floats  # Scratch, for each row,
    leverages: Floats
    rises: Floats
    scratch: Floats  # and three matrices.


@inner
def _weigh_bag(path: PrimaryPath, bag: int, room: float, scale: float) -> float:
    """A score that stands for the size of the bag's subtree. The rivals well behind count less if `scale` is set."""
    lower, point, solved, nearest = path.scratch[1], path.scratch[2, 0], path.scratch[2, 1], np.inf
    for row in range(path.offsets[bag], path.offsets[bag + 1]):
        residual, leverage = path.a[row, 0], 0.0
        for k in range(1, len(point)):
            entry = path.a[row, k]
            residual += entry * point[k]
            for earlier in range(1, k):
                entry -= lower[k, earlier] * solved[earlier]
            solved[k] = entry * lower[k, k]
            leverage += solved[k] * solved[k]
        cost = path.costs[row] * (1.0 if path.power == 2 else path.costs[row])
        path.residuals[row], path.leverages[row] = np.sqrt(residual * residual + cost), leverage
        rise = residual * residual / (1.0 + leverage) + cost
        path.rises[row] = np.inf if len(path.instances) and path.in_use[path.instances[row]] else rise
        nearest = min(nearest, path.residuals[row] if path.rises[row] < room else np.inf)
    score = 0.0
    for row in range(path.offsets[bag], path.offsets[bag + 1]):
        if not path.rises[row] >= room:
            lead = path.residuals[row] - nearest
            score += (1.0 - path.rises[row] / room) ** 2 / (1.0 + lead * (lead + nearest) * scale)
    return score


@inner
def _branch(path: PrimaryPath, nodes: np.ndarray, hints: np.ndarray, cutoff: float) -> None:
    """Give the path's last node a child for each row of the open bag with the fewest and costliest options."""
    depth, first_child, n_bags = path.progress[DEPTH], path.progress[USED], len(path.taken)
    most = cutoff if path.power == 2 else (cutoff - path.paid[depth]) ** 2
    least = minimise(path.matrices[depth], RIDGE, path.scratch[1], path.scratch[2, 0])
    room, chosen = max(most - least, 1e-9 * most), path.singletons + depth
    scale = (n_bags - chosen) / (CLEAR_LEAD * room) if chosen > PATIENT_DEPTH * path.a.shape[1] else 0.0
    bag, least_score = -1, np.inf
    for other in range(n_bags):
        if not path.taken[other]:
            # Each child is a leaf at least, which the checker must visit.
            score = _weigh_bag(path, other, room, scale) + 0.002 * (path.offsets[other + 1] - path.offsets[other])
            if bag < 0 or score < least_score:
                bag, least_score = other, score
            if score < GOOD_SCORE:
                break

    first, end, count = path.offsets[bag], path.offsets[bag + 1], 0
    rival = first
    for row in range(first, end):
        rival = row if path.residuals[row] < path.residuals[rival] else rival
    near, rival_leverage, options = path.residuals[rival], path.leverages[rival], path.options[depth]
    for row in range(first, end):
        child, own, leverage = first_child + row - first, path.residuals[row], path.leverages[row]
        # The multiplier at which the two losses meet, damped. Times the rival's leverage, it stays below 1.
        penalty = MOST_CURVATURE * (own - near * (1.0 + leverage)) / (own * rival_leverage + near * leverage)
        usable = rival_leverage < MOST_LEVERAGE and path.power == 2 and not len(path.instances)
        if usable and penalty > 0.0 and path.rises[row] < 1.01 * room:
            nodes[child, EXTRA], hints[child, 0] = rival, min(penalty, MOST_PENALTY)
        nodes[child, ACTION] = HINTED
        if not (len(path.instances) and path.in_use[path.instances[row]]):
            place = count
            while place and path.rises[options[place - 1]] < path.rises[row]:
                options[place] = options[place - 1]
                place -= 1
            options[place], count = row, count + 1
    nodes[path.nodes[depth], ACTION], nodes[path.nodes[depth], LINK] = bag, first_child
    path.untried[depth], path.taken[bag], path.progress[USED] = count, True, first_child + end - first


@inner
def _advance(path: PrimaryPath, nodes: np.ndarray, hints: np.ndarray) -> bool:
    """Go to the next untried child of the path's last node or of an ancestor. Returns False if there is none."""
    depth, injective = path.progress[DEPTH], len(path.instances) > 0
    while path.untried[depth] == 0:
        if nodes[path.nodes[depth], ACTION] >= 0:
            path.taken[nodes[path.nodes[depth], ACTION]] = False
        if depth == 0:
            return False
        depth -= 1
        if injective:
            path.in_use[path.instances[path.rows[path.singletons + depth]]] = False
    path.untried[depth] -= 1
    row, parent = path.options[depth, path.untried[depth]], path.nodes[depth]
    child = nodes[parent, LINK] + row - path.offsets[nodes[parent, ACTION]]
    path.rows[path.singletons + depth], path.nodes[depth + 1], path.untried[depth + 1] = row, child, 0
    if injective:
        path.in_use[path.instances[row]] = True
    matrix, penalty, rival = path.matrices[depth + 1], np.float64(hints[child, 0]), nodes[child, EXTRA]
    for k in range(len(matrix)):
        for column in range(matrix.shape[1]):
            matrix[k, column] = path.matrices[depth, k, column]
    add_square(matrix, path.a[row], 1.0 + penalty, path.costs[row] * (path.power - 1))
    if penalty > 0.0:
        add_square(matrix, path.a[rival], -penalty, path.costs[rival])
    path.paid[depth + 1], path.progress[DEPTH] = path.paid[depth] + path.costs[row], depth + 1
    return True


@inner
def _test_absolute(path: PrimaryPath, node: np.ndarray, hint: np.ndarray, multipliers: Floats, cutoff: float) -> int:
    """The summed squares may do. If not, the multipliers that follow those in use become the leaf's."""
    depth, scratch, start = path.progress[DEPTH], path.scratch, path.progress[MULTIPLIERS_USED]
    rows, room = path.rows[: path.singletons + depth], cutoff * (1 + 8 * path.error) - path.paid[depth]
    node[ACTION] = PLAIN
    least = minimise(path.matrices[depth], RIDGE, scratch[1], scratch[2, 0])
    if room <= 0.0 or least >= room * room:
        return judge(path.matrices[depth], max(room, 0.0) ** 2, path.error, scratch[1], scratch[2, 0]) or DOUBTFUL
    if least * len(rows) < room * room:
        return OPEN
    dual = seek_multipliers(path.a, rows, room, multipliers[start:], path.rises, scratch)
    if not dual > room:
        return OPEN
    node[ACTION], node[LINK], hint[0] = HINTED, start, 0.5 * (1.0 - (room / dual) ** 2)
    blend_squares(path.a, rows, multipliers[start:], np.float64(hint[0]), scratch[0], scratch[1])
    return judge(scratch[0], room * room, path.error, scratch[1], scratch[2, 0]) or DOUBTFUL


@lean_kernel
def grow(path: PrimaryPath, nodes: np.ndarray, hints: np.ndarray, multipliers: Floats, cutoff: float) -> int:
    """Work for a moment, and return why it stopped."""
    progress, scratch, budget = path.progress, path.scratch, 3e6 / (path.a.shape[1] + 4) ** 2
    while budget > 0.0 and progress[USED] + path.options.shape[1] <= len(nodes):
        if progress[MULTIPLIERS_USED] + len(path.taken) > len(multipliers):
            break
        depth, phase = progress[DEPTH], progress[PHASE]
        node, chosen, progress[PHASE] = path.nodes[depth], path.singletons + depth, (phase + 1) % 3
        if phase == BRANCH:
            budget -= len(path.a) / 4
            hints[node, 0] *= path.power - 1
            _branch(path, nodes, hints, cutoff)
        elif phase == ADVANCE:
            if not _advance(path, nodes, hints):
                return FINISHED
        else:
            if path.power == 1:
                budget -= chosen
                outcome = _test_absolute(path, nodes[node], hints[node], multipliers, cutoff)
            else:
                budget -= 2.0
                nodes[node, ACTION], outcome = HINTED, OPEN
                if minimise(path.matrices[depth], RIDGE, scratch[1], scratch[2, 0]) >= cutoff:
                    outcome = judge(path.matrices[depth], cutoff, path.error, scratch[1], scratch[2, 0])
            if outcome == CLOSED:
                progress[PHASE] = ADVANCE
                progress[MULTIPLIERS_USED] += chosen * (path.power == 1 and nodes[node, ACTION] == HINTED)
            elif chosen == len(path.taken):
                return FULL
            # A row that is wildly far from the origin leaves the floats blind.
            elif outcome == DOUBTFUL or (
                chosen >= path.a.shape[1] and RIDGE * path.matrices[depth, -1, 0] > cutoff ** (3 - path.power)
            ):
                return IN_DOUBT
    return PAUSED
