"""The least loss over all assignments, at eight points at once: each point has a lane."""

from typing import Any, NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import inner, lean_kernel
from mirsolve.base.simd import LANES, aligned, greater, if_less, largest, lesser, load, multiply_add, splat, store
from mirsolve.engine.matching import match_in_room
from mirsolve.linear.exact.balls.layout import (
    SMALL_BLOCK,
    UNROLLED,
    BlockLayout,
    LargeBlocks,
    SmallBlocks,
    SortedBlocks,
)

Lanes = Any
# The residuals of at least this many terms are computed together, however small their blocks.
STRETCH = 128


class Probe(NamedTuple):
    """One thread's points, results and scratch space. The first arrays hold lane values."""

    points: Floats  # x, then the factor on the targets.
    halves: Floats  # Those of a box round the point, in which each row is to take its least loss; or zeros.
    cost_factors: Floats
    losses: Floats
    residuals: Floats
    labels: Floats
    table: Floats
    # For the matching of the large blocks: costs and prices; primaries and crowded bags; and its room.
    values: Floats
    numbers: Ints
    room: tuple[Ints, Floats]

    @classmethod
    def of(cls, layout: BlockLayout) -> "Probe":
        small, longest_sorted = layout.small, layout.sorted.shapes[:, :2].sum(axis=1).max(initial=0)
        longest_small = np.diff(small.runs[np.append(0, small.shapes.sum(axis=1).cumsum())]).max(initial=0)
        terms = max(longest_sorted, longest_small, len(layout.large.costs), STRETCH) + UNROLLED
        axes = small.terms.shape[1]
        sizes = axes, axes, 1, 1, terms, longest_sorted, max(longest_sorted, 2 << SMALL_BLOCK)
        lanes: Any = [aligned(LANES * size) for size in sizes]
        rows, bags = len(layout.large.costs), len(layout.large.offsets) - 1
        room = np.empty((5, rows), np.int64), np.empty((2, rows))
        return cls._make([*lanes, np.empty((2, rows)), np.empty((2, bags), np.int64), room])


@inner
def _products(terms: Floats, top: int, vectors: Floats, sizes: bool) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Of four terms, or of the sizes of their entries, with each lane's vector."""
    one = two = three = four = splat(0.0)
    for axis in range(terms.shape[1]):
        row, k, entry = np.uint64(top), np.uint64(axis), load(vectors, axis * LANES)
        first, second = splat(terms[row, k]), splat(terms[row + np.uint64(1), k])
        third, fourth = splat(terms[row + np.uint64(2), k]), splat(terms[row + np.uint64(3), k])
        if sizes:
            first, second, third, fourth = abs(first), abs(second), abs(third), abs(fourth)
        one, two = multiply_add(first, entry, one), multiply_add(second, entry, two)
        three, four = multiply_add(third, entry, three), multiply_add(fourth, entry, four)
    return one, two, three, four


@inner
def _fill_residuals(terms: Floats, first: int, needed: int, probe: Probe, boxed: bool) -> int:
    """Write those of at least `needed` terms from `first` on to the start of the scratch space. Returns their end.

    If `boxed`, each is the least size that the residual has within the lane's half-widths of its point.
    """
    end, zero = min(first + max(needed, STRETCH), len(terms) - UNROLLED), splat(0.0)
    for top in range(first, end, UNROLLED):
        one, two, three, four = _products(terms, top, probe.points, False)
        if boxed:
            swings = _products(terms, top, probe.halves, True)
            one, two = greater(abs(one) - swings[0], zero), greater(abs(two) - swings[1], zero)
            three, four = greater(abs(three) - swings[2], zero), greater(abs(four) - swings[3], zero)
        at = (top - first) * LANES
        store(probe.residuals, at, one)
        store(probe.residuals, at + LANES, two)
        store(probe.residuals, at + 2 * LANES, three)
        store(probe.residuals, at + 3 * LANES, four)
    return end


@inner
def _sort(values: Floats, at: int, comparators: np.ndarray, first: int, end: int) -> None:
    for pair in range(first, end):
        low, high = at + LANES * comparators[np.uint64(pair), 0], at + LANES * comparators[np.uint64(pair), 1]
        left, right = load(values, low), load(values, high)
        store(values, low, lesser(left, right))
        store(values, high, greater(right, left))


@inner
def _with_spare_rows(probe: Probe, at: int, pool: int, count: int) -> Lanes:
    """The table holds the least loss of the bags so far, for each number of instances that they may pass over."""
    values, table = probe.residuals, probe.table
    for passed in range(pool - count + 1):
        store(table, passed * LANES, splat(0.0))
    least = splat(0.0)
    for bag in range(count):
        label, least = load(probe.labels, bag * LANES), splat(np.inf)
        for passed in range(pool - count + 1):
            residual = label - load(values, at + (bag + passed) * LANES)
            least = lesser(least, multiply_add(residual, residual, load(table, passed * LANES)))
            store(table, passed * LANES, least)
    return least


@inner
def _with_unmatched(probe: Probe, at: int, pool: int, count: int, cost: Lanes, unmatched: Lanes) -> Lanes:
    """The table holds the least loss of the bags so far, on the instances up to each one."""
    values, table = probe.residuals, probe.table
    for place in range(pool):
        store(table, place * LANES, splat(0.0))
    on_none = least = splat(0.0)
    for bag in range(count):
        label, before = load(probe.labels, bag * LANES), on_none
        least = on_none = on_none + unmatched
        for place in range(pool):
            residual = label - load(values, at + place * LANES)
            paired, before = multiply_add(residual, residual, before + cost), load(table, place * LANES)
            least = lesser(least, lesser(paired, before + unmatched))
            store(table, place * LANES, least)
    return least


@inner
def _sorted_losses(blocks: SortedBlocks, probe: Probe) -> Lanes:
    values, factors, shapes = probe.residuals, load(probe.cost_factors, 0), blocks.shapes
    on_targets = load(probe.points, len(probe.points) - LANES)
    loss, first, base, ready, label = splat(0.0), 0, 0, 0, 0
    for block in range(len(shapes)):
        pool, count = shapes[block, 0], shapes[block, 1]
        moving = shapes[block, 4] < shapes[block, 5]
        if first + pool + count * moving > ready:
            base, ready = first, _fill_residuals(blocks.terms, first, pool + count * moving, probe, False)
        at = (first - base) * LANES
        first += pool + count * moving
        for bag in range(count):
            if moving:
                store(probe.labels, bag * LANES, load(values, at + (pool + bag) * LANES))
            else:
                store(probe.labels, bag * LANES, on_targets * splat(blocks.labels[np.uint64(label + bag)]))
        label += count * (not moving)
        _sort(values, at, blocks.comparators, shapes[block, 2], shapes[block, 3])
        _sort(probe.labels, 0, blocks.comparators, shapes[block, 4], shapes[block, 5])
        if blocks.costs[block, 1] < np.inf:
            cost, unmatched = factors * splat(blocks.costs[block, 0]), factors * splat(blocks.costs[block, 1])
            loss = loss + _with_unmatched(probe, at, pool, count, cost, unmatched)
        elif pool > count:
            loss = loss + _with_spare_rows(probe, at, pool, count)
        else:
            for place in range(0, count * LANES, LANES):
                residual = load(probe.labels, place) - load(values, at + place)
                loss = multiply_add(residual, residual, loss)
    return loss


@inner
def _term_loss(costs: Floats, term: int, base: int, probe: Probe) -> Lanes:
    residual = load(probe.residuals, (term - base) * LANES)
    return multiply_add(residual, residual, load(probe.cost_factors, 0) * splat(costs[np.uint64(term)]))


@inner
def _small_losses(blocks: SmallBlocks, probe: Probe, boxed: bool) -> Lanes:
    """The table holds the least loss of each subset of a block's bags, on the instances so far."""
    table, runs, before = probe.table, blocks.runs, LANES << SMALL_BLOCK
    loss, run, base, ready = splat(0.0), 0, 0, 0
    for block in range(len(blocks.shapes)):
        count, shared = blocks.shapes[block, 0], blocks.shapes[block, 1]
        first, end = runs[np.uint64(run)], runs[np.uint64(run + count + shared)]
        if end > ready:
            base, ready = first, _fill_residuals(blocks.terms, first, end - first, probe, boxed)
        if not shared:
            least = load(probe.cost_factors, 0) * splat(blocks.unmatched[np.uint64(run)])
            while first < end:
                least, first = lesser(least, _term_loss(blocks.costs, first, base, probe)), first + 1
            loss, run = loss + least, run + 1
            continue
        store(table, 0, splat(0.0))
        size = LANES
        for _ in range(count):
            least = load(probe.cost_factors, 0) * splat(blocks.unmatched[np.uint64(run)])
            for term in range(runs[np.uint64(run)], runs[np.uint64(run + 1)]):
                least = lesser(least, _term_loss(blocks.costs, term, base, probe))
            for subset in range(0, size, LANES):
                store(table, size + subset, load(table, subset) + least)
            run, size = run + 1, 2 * size
        for _ in range(shared):
            for subset in range(0, size, LANES):
                store(table, before + subset, load(table, subset))
            for term in range(runs[np.uint64(run)], runs[np.uint64(run + 1)]):
                own, bit = _term_loss(blocks.costs, term, base, probe), blocks.bits[np.uint64(term)] * LANES
                for others in range(0, size // 2, LANES):
                    subset = others + (others & -bit)  # This makes room for a 0 at the bag's bit.
                    store(table, subset + bit, lesser(load(table, subset + bit), load(table, before + subset) + own))
            run += 1
        loss = loss + load(table, size - LANES)
    return loss


@inner
def _add_large_losses(blocks: LargeBlocks, lanes: int, probe: Probe, boxed: bool) -> None:
    """The value of the matching's prices, which is a lower bound however they were rounded."""
    offsets, instances = blocks.offsets, blocks.instances
    costs, prices, primaries, crowded = probe.values[0], probe.values[1], probe.numbers[0], probe.numbers[1]
    _fill_residuals(blocks.terms, 0, len(instances), probe, boxed)
    for lane in range(lanes):
        for row in range(len(costs)):
            costs[row] = probe.residuals[row * LANES + lane] ** 2 + probe.cost_factors[lane] * blocks.costs[row]
            prices[row] = 0.0
        match_in_room(costs, offsets, instances, primaries, prices, crowded, np.inf, probe.room)
        paid = owed = 0.0
        for instance in range(len(prices)):
            owed += max(prices[instance], 0.0)
        for bag in range(len(primaries)):
            least = np.inf
            for row in range(offsets[bag], offsets[bag + 1]):
                least = min(least, costs[row] + prices[instances[row]])
            paid += least
        probe.losses[lane] += max(paid - owed * (1 + (len(prices) + 4) * 4.5e-16), 0.0)


@lean_kernel
def find_losses(layout: BlockLayout, lanes: int, probe: Probe) -> None:
    """Fill in the losses of the probe's first `lanes` points, with the costs multiplied by its positive factors."""
    extent = zero = splat(0.0)
    for at in range(0, len(probe.halves), LANES):
        extent = extent + load(probe.halves, at)
    boxed = largest(extent) > 0.0
    # Sorting knows only the residuals at a point, so in a box those blocks count for nothing.
    by_sorting = if_less(zero, extent, zero, _sorted_losses(layout.sorted, probe))
    store(probe.losses, 0, by_sorting + _small_losses(layout.small, probe, boxed))
    if len(layout.large.costs):
        _add_large_losses(layout.large, lanes, probe, boxed)
