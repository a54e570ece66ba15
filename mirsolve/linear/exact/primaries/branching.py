"""Depth-first branch-and-bound over primaries, one bag at a time. formulations/branch-and-bound.md has the proofs.

Each node keeps a quadratic that lies below the squared loss of its primaries at every model for which they are the
right choice. More bags only add to it. Singletons come first, and share the root's quadratic.
"""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import inner, lean_kernel
from mirsolve.base.simd import LANES
from mirsolve.engine.bags import Bags
from mirsolve.linear.exact.primaries.lookahead import choose_bag
from mirsolve.linear.exact.primaries.open_bags import OpenBags
from mirsolve.linear.refit.least_absolute import minimise_deviations
from mirsolve.linear.refit.least_squares import givens_update, load_row, minimise_factor

# Why `descend_tree` returned.
PAUSED, EXHAUSTED, LEAF = range(3)
UNEXPANDED = -1
# After this many looks ahead at one depth that show nothing, only one node in this many takes a full look.
PATIENCE = 32
# Taking a rival's row out of the quadratic is stable while its leverage, and the share of the curvature that goes,
# stay below these.
MOST_LEVERAGE, MOST_CURVATURE = 10.0, 0.6
MOST_PENALTY = 1e4
FAR_START = 10.0


class Path(NamedTuple):
    """A node and the untried options of its ancestors. Levels count the depths below the singletons."""

    bags: Ints  # For each depth, the bag
    rows: Ints  # and its primary.
    untried: Ints  # For each level: how many options are left,
    options: Ints  # their rows, the most promising last,
    penalties: Floats  # their multipliers on (own square - rival's square),
    rivals: Ints  # the row with the least residual,
    factors: Floats  # the quadratic,
    minima: Floats  # and its least value.
    taken: Floats  # For each bag: infinite if it has a primary, else 0.
    barred: Floats  # For each place: positive if it is empty, or its instance is primary elsewhere.


class Workspace(NamedTuple):
    singletons: int
    bounded: bool
    sharer_starts: Ints  # For each instance, where `sharers` lists its places.
    sharers: Ints
    lines: Ints  # For each row, its line as a bit, if mirror images need no search. Otherwise it is empty.
    fruitless: Ints  # For each level, how many looks ahead in a row have shown nothing.
    # Scratch for the fits that the quadratic only bounds: L1, and those under bounds.
    beta: Floats
    reduced: Floats
    vectors: Floats
    edges: Floats
    numbers: Floats
    places: Ints


@inner
def _squared_cost(bags: Bags, row: int) -> float:
    """The cost in the quadratic. For L1, sum(|r| + cost) is at least the root of sum(r ** 2 + cost ** 2)."""
    return bags.costs[row] * (1.0 if bags.power == 2 else bags.costs[row])


@inner
def _fit(bags: Bags, path: Path, space: Workspace, count: int) -> float:
    """A lower bound on the loss of the first `count` primaries, which heeds the bounds and the power."""
    level, beta = count - space.singletons, space.beta
    # Each fit starts from the last, unless that lies so far out that it would cost accuracy.
    for k in range(len(beta)):
        if not abs(beta[k]) < FAR_START:
            beta[k] = 0.0
    if bags.power == 2:
        excess = minimise_factor(bags, path.factors[level], beta, space.reduced, space.vectors)
        return path.minima[level] + (excess if excess > 0.0 else 0.0)
    if path.minima[level] == 0.0 and not space.bounded:
        return 0.0
    costs = 0.0
    for depth in range(count):
        costs += bags.costs[path.rows[depth]]
    return costs + minimise_deviations(bags, path.rows, count, beta, space.edges, space.numbers, space.places)


@inner
def _plain_squares(bags: Bags, path: Path, space: Workspace) -> float:
    """The least sum of squares of a full path, which the penalties may have understated."""
    factor, row, squares = space.reduced, space.vectors[0], 0.0
    for k in range(len(factor)):
        for column in range(len(row)):
            factor[k, column] = 0.0
    for primary in path.rows:
        load_row(bags, primary, row)
        squares += givens_update(factor, factor, row, 1.0, bags.resolution) + _squared_cost(bags, primary)
    return squares


@inner
def _mirrored_lines(lines: Ints, primaries: Ints, depth: int) -> int:
    """Lines that have no primary yet are alike, so the first stands for the others. Returns those as bits."""
    used = 0
    for place in range(depth if len(lines) else 0):
        used |= lines[primaries[place]]
    return ~(used | (used + 1))


@inner
def _list_options(bags: Bags, ahead: OpenBags, path: Path, space: Workspace, depth: int, room: float) -> None:
    """List the bag's rows that raise the quadratic by less than `room`.

    Unless the problem is injective, a row is the right choice only where its loss is at most its rival's. There,
    adding any multiple of the difference can only lower the quadratic, while it lifts the minimum.
    """
    bag, level, mirrored = path.bags[depth], depth - space.singletons, _mirrored_lines(space.lines, path.rows, depth)
    first, count = bags.offsets[bag], 0
    start = ahead.slot_starts[bag // LANES] * LANES + bag % LANES
    residuals, leverages, rises = ahead.residuals[start:], ahead.leverages[start:], path.penalties[level]
    nearest, least = first, np.inf
    for row in range(first, bags.offsets[bag + 1]):
        at, cost = (row - first) * LANES, _squared_cost(bags, row)
        if residuals[at] ** 2 + cost < least:
            nearest, least = row, residuals[at] ** 2 + cost
        rise = residuals[at] ** 2 / (1.0 + leverages[at]) + cost
        if len(space.lines) and space.lines[row] & mirrored:
            continue
        if path.barred[start + at] == 0.0 and not room < rise < np.inf:
            place = count
            while place and rises[place - 1] < rise:
                path.options[level, place], rises[place] = path.options[level, place - 1], rises[place - 1]
                place -= 1
            path.options[level, place], rises[place] = row, rise
            count += 1
    path.untried[level], path.rivals[level] = count, nearest
    rival, rival_leverage = np.sqrt(least), leverages[(nearest - first) * LANES]
    for option in range(count):
        path.penalties[level, option] = 0.0
    for option in range(count if rival_leverage < MOST_LEVERAGE and len(bags.instances) == 0 else 0):
        row = path.options[level, option]
        at = (row - first) * LANES
        own, leverage = np.sqrt(residuals[at] ** 2 + _squared_cost(bags, row)), leverages[at]
        # The multiplier at which the two residuals meet, damped. Times the rival's leverage, it stays below 1.
        penalty = MOST_CURVATURE * (own - rival * (1.0 + leverage)) / (own * rival_leverage + rival * leverage)
        # Under L1, the lesser loss has the lesser square only if the costs are equal.
        usable = penalty > 0.0 and (bags.power == 2 or bags.costs[row] == bags.costs[nearest])
        path.penalties[level, option] = min(penalty, MOST_PENALTY) if usable else 0.0


@inner
def _claim(bags: Bags, path: Path, space: Workspace, depth: int, change: float) -> None:
    """Make (+1) or unmake (-1) the depth's row the primary of its bag."""
    path.taken[path.bags[depth]] = np.inf if change > 0.0 else 0.0
    if len(bags.instances):
        instance = bags.instances[path.rows[depth]]
        for sharer in range(space.sharer_starts[instance], space.sharer_starts[instance + 1]):
            path.barred[space.sharers[sharer]] += change


@lean_kernel
def descend_tree(
    bags: Bags, ahead: OpenBags, path: Path, space: Workspace, cutoff: float, depth: int, budget: float
) -> tuple[int, int, int]:
    """Search for about `budget` operations, from depth 0 at first. Returns why it stopped, the depth, and the nodes."""
    width, row, nodes = bags.features.shape[1], space.vectors[0], 0
    # The sum of absolute residuals is at least the root of the sum of their squares.
    most = cutoff if bags.power == 2 else cutoff * abs(cutoff)
    group_work = (width + 4) ** 2 * len(ahead.slots) / (len(ahead.slot_starts) - 1)
    while budget > 0.0:
        budget -= (width + 8) ** 2
        level = depth - space.singletons
        if level < 0:
            path.bags[depth] = path.rows[depth] = depth
            load_row(bags, depth, row)
            path.minima[0] += givens_update(path.factors[0], path.factors[0], row, 1.0, bags.resolution)
            _claim(bags, path, space, depth, 1.0)
            depth += 1
            continue
        if path.untried[level] == UNEXPANDED:
            path.untried[level], room, idle = 0, most - path.minima[level], space.fruitless[level]
            if not room <= 0.0:  # An overflow must not close the node.
                hasty = idle > PATIENCE and idle % PATIENCE != 0
                bag, score, weighed = choose_bag(
                    ahead, path.factors[level], path.taken, path.barred, room, depth, space.singletons // LANES, hasty
                )
                budget -= weighed * group_work
                space.fruitless[level] = 0
                if bag >= 0:
                    path.bags[depth] = bag
                    _list_options(bags, ahead, path, space, depth, room)
                    if depth < width and score == path.untried[level]:
                        space.fruitless[level] = idle + 1
        if path.untried[level] == 0:
            if level == 0:
                return EXHAUSTED, depth, nodes
            depth -= 1
            _claim(bags, path, space, depth, -1.0)
            continue

        path.untried[level] -= 1
        nodes += 1
        path.rows[depth] = path.options[level, path.untried[level]]
        penalty, factor = path.penalties[level, path.untried[level]], path.factors[level + 1]
        load_row(bags, path.rows[depth], row)
        rise = givens_update(path.factors[level], factor, row, 1.0 + penalty, bags.resolution)
        rise += (1.0 + penalty) * _squared_cost(bags, path.rows[depth])
        if penalty > 0.0:
            load_row(bags, path.rivals[level], row)
            rise += givens_update(factor, factor, row, -penalty, bags.resolution)
            rise -= penalty * _squared_cost(bags, path.rivals[level])
        path.minima[level + 1] = path.minima[level] + (rise if rise < np.inf else np.nan)
        if path.minima[level + 1] >= most:
            continue
        if bags.power == 1 or space.bounded:
            budget -= ((depth if bags.power == 1 else 0) + width + 8) * (width + 4) ** 2
            if _fit(bags, path, space, depth + 1) >= cutoff:
                continue
        if depth + 1 == len(bags.offsets) - 1:
            budget -= depth * (width + 4) ** 2
            if not most <= _plain_squares(bags, path, space) < np.inf:
                return LEAF, depth, nodes
            continue
        _claim(bags, path, space, depth, 1.0)
        depth += 1
        path.untried[level + 1] = UNEXPANDED
    return PAUSED, depth, nodes
