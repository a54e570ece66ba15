"""The least loss over all assignments, at eight points at once: each point has a lane."""

from typing import Any, NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.jit import inner, kernel, lean_kernel
from mirsolve.base.simd import LANES, aligned, greater, lesser, load, multiply_add, splat, store
from mirsolve.engine.matching import match_bags
from mirsolve.linear.exact.balls.layout import SMALL_BLOCK, UNROLLED, LargeBlocks, Layout, SmallBlocks, SortedBlocks

Lanes = Any
# The residuals of at least this many terms are computed together, however small their blocks.
STRETCH = 128


class Probe(NamedTuple):
    """One thread's points, results and scratch space. Each array holds lane values."""

    points: Floats  # x, then the factor on the targets.
    cost_factors: Floats
    losses: Floats
    residuals: Floats
    labels: Floats
    table: Floats

    @classmethod
    def of(cls, layout: Layout) -> "Probe":
        small, longest_sorted = layout.small, layout.sorted.shapes[:, :2].sum(axis=1).max(initial=0)
        longest_small = np.diff(small.runs[np.append(0, small.shapes.sum(axis=1).cumsum())]).max(initial=0)
        terms = max(longest_sorted, longest_small, len(layout.large.costs), STRETCH) + UNROLLED
        sizes = small.terms.shape[1], 1, 1, terms, longest_sorted, max(longest_sorted, 2 << SMALL_BLOCK)
        return cls(*(aligned(LANES * size) for size in sizes))


@inner
def _fill_residuals(terms: Floats, first: int, needed: int, probe: Probe) -> int:
    """Write those of at least `needed` terms from `first` on to the start of the scratch space. Returns their end."""
    width, points, residuals = terms.shape[1], probe.points, probe.residuals
    end = min(first + max(needed, STRETCH), len(terms) - UNROLLED)
    for top in range(first, end, UNROLLED):
        one = two = three = four = splat(0.0)
        for axis in range(width):
            row, k, point = np.uint64(top), np.uint64(axis), load(points, axis * LANES)
            one = multiply_add(splat(terms[row, k]), point, one)
            two = multiply_add(splat(terms[row + np.uint64(1), k]), point, two)
            three = multiply_add(splat(terms[row + np.uint64(2), k]), point, three)
            four = multiply_add(splat(terms[row + np.uint64(3), k]), point, four)
        at = (top - first) * LANES
        store(residuals, at, one)
        store(residuals, at + LANES, two)
        store(residuals, at + 2 * LANES, three)
        store(residuals, at + 3 * LANES, four)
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
            base, ready = first, _fill_residuals(blocks.terms, first, pool + count * moving, probe)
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
def _small_losses(blocks: SmallBlocks, probe: Probe) -> Lanes:
    """The table holds the least loss of each subset of a block's bags, on the instances so far."""
    table, runs, before = probe.table, blocks.runs, LANES << SMALL_BLOCK
    loss, run, base, ready = splat(0.0), 0, 0, 0
    for block in range(len(blocks.shapes)):
        count, shared = blocks.shapes[block, 0], blocks.shapes[block, 1]
        first, end = runs[np.uint64(run)], runs[np.uint64(run + count + shared)]
        if end > ready:
            base, ready = first, _fill_residuals(blocks.terms, first, end - first, probe)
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


@kernel
def _add_large_losses(blocks: LargeBlocks, lanes: int, probe: Probe) -> None:
    """The value of the matching's prices, which is a lower bound however they were rounded."""
    offsets, instances = blocks.offsets, blocks.instances
    costs, primaries, crowded = np.zeros(len(instances)), np.zeros(len(offsets) - 1, np.int64), np.zeros_like(offsets)
    _fill_residuals(blocks.terms, 0, len(instances), probe)
    for lane in range(lanes):
        for row in range(len(costs)):
            costs[row] = probe.residuals[row * LANES + lane] ** 2 + probe.cost_factors[lane] * blocks.costs[row]
        prices, paid, owed = np.zeros(instances.max() + 1), 0.0, 0.0
        match_bags(costs, offsets, instances, primaries, prices, crowded, np.inf)
        for instance in range(len(prices)):
            owed += max(prices[instance], 0.0)
        for bag in range(len(primaries)):
            least = np.inf
            for row in range(offsets[bag], offsets[bag + 1]):
                least = min(least, costs[row] + prices[instances[row]])
            paid += least
        probe.losses[lane] += max(paid - owed * (1 + (len(prices) + 4) * 4.5e-16), 0.0)


@lean_kernel
def find_losses(layout: Layout, lanes: int, probe: Probe) -> None:
    """Fill in the losses of the probe's first `lanes` points, with the costs multiplied by its positive factors."""
    store(probe.losses, 0, _sorted_losses(layout.sorted, probe) + _small_losses(layout.small, probe))
    if len(layout.large.costs):
        _add_large_losses(layout.large, lanes, probe)
