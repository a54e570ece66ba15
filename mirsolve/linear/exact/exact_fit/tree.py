"""Depth-first search for a model that fits one equation of every bag. See formulations/exact-fit-search.md.

Rounding decides here which equations contradict each other, so nothing here is a proof. The search logs each
contradiction that it relies on, and the caller checks those exactly.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mirsolve.base.arrays import Flags, Floats, Ints
from mirsolve.base.jit import inner, kernel

# An equation is live until it is chosen, banned by a branch, or implied or contradicted by the chosen ones.
LIVE, CHOSEN, IMPLIED, CONTRADICTED, BANNED = range(5)
PAUSED, FOUND, EXHAUSTED = range(3)
# Places in `Tree.cursor`. The log's end is -1 once the search can no longer yield a proof.
LEVEL, LOG_END = range(2)
# Added to the count of a bag that holds a chosen or implied equation.
FITTED = 2**30
# Smaller entries of a direction are rounding errors. Dropping them keeps sparse problems sparse.
NEGLIGIBLE_ENTRY = 1e-15
NEGLIGIBLE_MULTIPLIER = 1e-10
RECENT_CONFLICTS = 16


class System(NamedTuple):
    """The distinct equations, scaled to unit length or zero, and which bags hold which."""

    columns: Floats  # (width, equations)
    labels: Floats
    lengths: Floats  # What each equation was divided by.
    member_offsets: Ints
    members: Ints  # Each bag's equations.
    holder_offsets: Ints
    holders: Ints  # Each equation's bags.


class Tolerances(NamedTuple):
    distance: float  # An equation this near the span of the chosen ones depends on them.
    residual: float  # The largest that counts as a fit, for labels of unit spread.
    spare_bags: int  # How many may go unfitted.


class Span(NamedTuple):
    """An orthonormal basis of the chosen equations. Its first k vectors span the first k of them."""

    chosen: Ints
    basis: Floats  # (rank, width)
    recipes: Floats  # (rank, rank): each basis vector as a combination of the chosen equations.
    overlaps: Floats


class Tree(NamedTuple):
    """The path to the current node. All but the last five fields have an entry for each level."""

    ranks: Ints
    spare_bags: Ints
    branches: Ints  # The equation that the next level chose, and that this level bans on return.
    states: NDArray[np.int8]
    outside: Floats  # Each live equation's squared distance from the span.
    residuals: Floats
    counts: NDArray[np.int32]  # Each bag's live equations, plus FITTED.
    dead_ends: Floats  # One more than each bag's dead ends.
    rivals: Ints  # The equation that each one last clashed with.
    scratch: Floats  # One number for each equation.
    cursor: Ints
    tolerances: Tolerances


class Log(NamedTuple):
    """Sets of equations that seem to conflict, each as: its equation's previous entry, size, equation, chosen ones."""

    entries: Ints
    latest: Ints  # Each equation's last entry, or -1.


@inner
def _project(system: System, span: Span, rank: int, equation: int) -> None:
    """Leave in row `rank` of the basis the equation's part outside the span, and its recipe in that of the recipes."""
    rest, recipe, overlaps = span.basis[rank], span.recipes[rank], span.overlaps
    for k in range(len(rest)):
        rest[k] = system.columns[k, equation]
    for j in range(rank):
        recipe[j] = 0.0
    recipe[rank] = 1.0
    for _ in range(2):
        for j in range(rank):
            overlaps[j] = 0.0
        for k in range(len(rest)):
            if rest[k] != 0.0:
                for j in range(rank):
                    overlaps[j] += rest[k] * span.basis[j, k]
        for j in range(rank):
            overlap = overlaps[j]
            if overlap != 0.0:
                for k in range(len(rest)):
                    rest[k] -= overlap * span.basis[j, k]
                for k in range(j + 1):
                    recipe[k] -= overlap * span.recipes[j, k]


@inner
def _retire(system: System, tree: Tree, level: int, equation: int, state: int | np.int64) -> None:
    tree.states[level, equation] = state
    for place in range(system.holder_offsets[equation], system.holder_offsets[equation + 1]):
        bag = system.holders[place]
        tree.counts[level, bag] -= 1
        if state <= IMPLIED:
            tree.counts[level, bag] |= FITTED


@inner
def _choose(system: System, span: Span, tree: Tree, level: int, equation: int) -> int:
    """Make the model fit the equation, and settle those that this determines. Returns the work done."""
    rank = tree.ranks[level]
    _project(system, span, rank, equation)
    direction, slopes = span.basis[rank], tree.scratch
    length = 0.0
    for k in range(len(direction)):
        length += direction[k] * direction[k]
    length = np.sqrt(length)
    for j in range(rank + 1):
        span.recipes[rank, j] /= length
    for other in range(len(slopes)):
        slopes[other] = 0.0
    used = 0
    for k in range(len(direction)):
        entry = direction[k] / length if abs(direction[k]) > NEGLIGIBLE_ENTRY else 0.0
        direction[k] = entry
        if entry != 0.0:
            used += 1
            for other in range(len(slopes)):
                slopes[other] += entry * system.columns[k, other]
    span.chosen[rank] = equation
    tree.ranks[level] = rank + 1
    _retire(system, tree, level, equation, np.int64(CHOSEN))

    states, outside, residuals = tree.states[level], tree.outside[level], tree.residuals[level]
    step = residuals[equation] / length
    for other in range(len(slopes)):
        if slopes[other] != 0.0 and states[other] == LIVE:
            outside[other] -= slopes[other] * slopes[other]
            residuals[other] -= step * slopes[other]
            if outside[other] <= tree.tolerances.distance * tree.tolerances.distance:
                fits = abs(residuals[other]) * system.lengths[other] <= tree.tolerances.residual
                _retire(system, tree, level, other, IMPLIED if fits else CONTRADICTED)
                if not fits:
                    tree.rivals[other], tree.rivals[equation] = equation, other
    return used * (len(slopes) + 4 * rank)


@inner
def _is_logged(tree: Tree, log: Log, level: int, equation: int) -> bool:
    """Whether a recent entry sets the equation against ones that are all chosen now."""
    entry = log.latest[equation]
    for _ in range(RECENT_CONFLICTS):
        if entry < 0:
            break
        place, end = entry + 3, entry + 2 + log.entries[entry + 1]
        while place < end and tree.states[level, log.entries[place]] == CHOSEN:
            place += 1
        if place == end:
            return True
        entry = log.entries[entry]
    return False


@inner
def _log_conflict(system: System, span: Span, tree: Tree, log: Log, level: int, equation: int) -> None:
    """Record which of the chosen equations contradict this one."""
    rank, entry = tree.ranks[level], tree.cursor[LOG_END]
    if entry < 0 or _is_logged(tree, log, level, equation):
        return
    if entry + 3 + rank > len(log.entries):
        tree.cursor[LOG_END] = -1
        return
    _project(system, span, rank, equation)
    size = 1
    for j in range(rank):
        if abs(span.recipes[rank, j]) > NEGLIGIBLE_MULTIPLIER:
            log.entries[entry + 2 + size] = span.chosen[j]
            size += 1
    log.entries[entry], log.entries[entry + 1], log.entries[entry + 2] = log.latest[equation], size, equation
    log.latest[equation] = entry
    tree.cursor[LOG_END] = entry + 2 + size


@inner
def _best_branch(system: System, tree: Tree, level: int, fewest: int) -> int:
    """A live equation that many nearly decided bags hold, as they do its rival, and that lies near the span.

    The first makes both branches propagate. The second keeps to related equations, which conflict soonest.
    Bags count by their dead ends, which draws the search to where it keeps failing.
    """
    states, counts, demand = tree.states[level], tree.counts[level], tree.scratch
    for equation in range(len(states)):
        total = 0.0
        if states[equation] == LIVE:
            for place in range(system.holder_offsets[equation], system.holder_offsets[equation + 1]):
                excess = counts[system.holders[place]] - fewest
                if excess < FITTED // 2:
                    total += tree.dead_ends[system.holders[place]] / (1 << 2 * min(excess, 20))
        demand[equation] = total
    best, best_score = -1, -1.0
    for equation in range(len(states)):
        if demand[equation] > 0.0:
            rival = demand[tree.rivals[equation]]
            score = demand[equation] * (rival if rival > 0.0 else demand[equation]) / tree.outside[level, equation]
            if best < 0 or score > best_score:
                best, best_score = equation, score
    return best


@inner
def _descend(tree: Tree, level: int) -> None:
    tree.ranks[level + 1], tree.spare_bags[level + 1] = tree.ranks[level], tree.spare_bags[level]
    for equation in range(tree.states.shape[1]):
        tree.states[level + 1, equation] = tree.states[level, equation]
        tree.outside[level + 1, equation] = tree.outside[level, equation]
        tree.residuals[level + 1, equation] = tree.residuals[level, equation]
    for bag in range(tree.counts.shape[1]):
        tree.counts[level + 1, bag] = tree.counts[level, bag]


@kernel
def explore(system: System, span: Span, tree: Tree, log: Log, fitted: Flags, budget: int) -> int:
    """Go on for about `budget` operations. With FOUND, `fitted` marks the equations that one model meets."""
    level, outcome = tree.cursor[LEVEL], PAUSED
    while level >= 0 and budget > 0 and outcome == PAUSED:
        counts, states = tree.counts[level], tree.states[level]
        budget -= 4 * (len(counts) + len(states) + len(system.columns))
        bag, fewest = 0, FITTED
        for candidate in range(len(counts)):
            if counts[candidate] < fewest:
                bag, fewest = candidate, counts[candidate]
        equation = -1
        if fewest == FITTED:
            for other in range(len(states)):
                fitted[other] = states[other] == CHOSEN or states[other] == IMPLIED
            tree.cursor[LOG_END], outcome = -1, FOUND
        elif fewest == 0 and tree.spare_bags[level] > 0:
            tree.spare_bags[level] -= 1
            counts[bag] = FITTED
            continue
        elif fewest <= 1:
            for place in range(system.member_offsets[bag], system.member_offsets[bag + 1]):
                member = system.members[place]
                if states[member] == LIVE:
                    equation = member
                elif states[member] == CONTRADICTED:
                    _log_conflict(system, span, tree, log, level, member)
        else:
            equation = tree.branches[level] = _best_branch(system, tree, level, fewest)
            _descend(tree, level)
            level += 1
            budget -= 4 * len(system.holders)
        if equation < 0:
            tree.dead_ends[bag] += 1.0
            level -= 1
            if level >= 0:
                _retire(system, tree, level, tree.branches[level], np.int64(BANNED))
        elif tree.ranks[level] + 1 < len(span.basis):
            budget -= _choose(system, span, tree, level, equation)
        else:  # Rounding has left an equation live beyond full rank.
            level = tree.cursor[LOG_END] = -1
    tree.cursor[LEVEL] = level
    return EXHAUSTED if level < 0 and outcome == PAUSED else outcome
