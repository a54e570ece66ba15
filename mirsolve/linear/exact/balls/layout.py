"""The blocks, laid out so that the least loss can be found at eight points at once.

A *term* is a row (-features, target) in the search's coordinates, so its residual at x is term . (x, 1).
"No match" has no term: it is a cost. Each bag's least cost is left out of its costs.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import (
    Flags,
    Floats,
    Ints,
    bag_of_rows,
    offsets_from_sizes,
    positions_in_bags,
    rows_of_bags,
    split_costs,
)
from mirsolve.engine.bags import Bags
from mirsolve.engine.blocks import ADDITIVE, Blocks, blocks_of, instance_numbers
from mirsolve.linear.exact.balls.space import Space

# Up to this many bags, a dynamic programme over their subsets is quicker than a matching for each point.
SMALL_BLOCK = 8
# With an unmatched cost, only larger blocks are sorted, since far cells need each row's own range.
SORTED_BLOCK = 5
# Terms are read this many at a time, so some are added at the end.
UNROLLED = 4


class SortedBlocks(NamedTuple):
    """A block's terms are its predictions and then, if they depend on the model, its labels."""

    terms: Floats
    labels: Floats  # Those of the other blocks, sorted.
    shapes: Ints  # For each block: instances, bags, and the ranges of `comparators` that sort their terms.
    costs: Floats  # For each block: of a pair, and of a bag without one.
    comparators: np.ndarray


class SmallBlocks(NamedTuple):
    """A block's terms come in runs: for each bag, the rows that no other competes for; then each shared instance."""

    terms: Floats
    costs: Floats
    bits: Ints  # For each term, its bag as a subset of the block's.
    runs: Ints  # They cut the terms into runs.
    unmatched: Floats  # For each run of a bag.
    shapes: Ints  # For each block: bags, and shared instances.


class LargeBlocks(NamedTuple):
    """All other bags, as one matching problem. Here "no match" has a term of zeros."""

    terms: Floats
    costs: Floats
    offsets: Ints
    instances: Ints


class BlockLayout(NamedTuple):
    sorted: SortedBlocks
    small: SmallBlocks
    large: LargeBlocks
    least_cost: float
    kept_share: float  # A sum of losses is at least this share of what it is computed to be.


def block_kinds(blocks: Blocks) -> tuple[Flags, Flags, Flags]:
    """Which blocks are sorted, small and large."""
    by_sorting = (blocks.pool_sizes > 0) & (blocks.sizes > (SORTED_BLOCK if np.isfinite(blocks.unmatched).any() else 1))
    small = ~by_sorting & (blocks.sizes <= SMALL_BLOCK)
    return by_sorting, small, ~by_sorting & ~small


def lay_out(bags: Bags, space: Space) -> BlockLayout:
    blocks = blocks_of(bags)
    no_match, costs = bags.offsets[1:][np.isfinite(blocks.unmatched)] - 1, bags.costs.copy()
    costs[no_match] = blocks.unmatched[np.isfinite(blocks.unmatched)]
    least, costs = split_costs(costs, bags.offsets)
    targets = bags.targets.copy()
    targets[no_match] = 0.0
    net = bags._replace(targets=targets, costs=costs, instances=instance_numbers(bags))
    blocks = blocks._replace(unmatched=blocks.unmatched - least)
    by_sorting, small, large = block_kinds(blocks)
    rest = net.select(blocks.bags_of(large))[0]
    kept_share = 1 - (bags.n_bags + 500) * 2.3e-16
    return BlockLayout(
        _sorted_blocks(net, blocks, by_sorting, space),
        _small_blocks(net, blocks, small, space),
        LargeBlocks(_terms(rest.features, rest.targets, space), rest.costs, rest.offsets, rest.instances),
        float(least.sum()) * kept_share,
        kept_share,
    )


def _terms(features: Floats, targets: Floats, space: Space) -> Floats:
    terms = np.zeros((len(targets) + UNROLLED, space.axes.shape[1] + 1))
    terms[: len(targets), :-1], terms[: len(targets), -1] = -features @ space.axes, targets - features @ space.origin
    return terms


def _sorted_blocks(bags: Bags, blocks: Blocks, chosen: Flags, space: Space) -> SortedBlocks:
    pools, sizes, members = blocks.pool_sizes[chosen], blocks.sizes[chosen], blocks.bags_of(chosen)
    leaders, bag_offsets = blocks.members[blocks.starts[:-1][chosen]], offsets_from_sizes(sizes)
    of_bags, of_instances = bag_of_rows(bag_offsets), bag_of_rows(offsets_from_sizes(pools))
    rows = blocks.aligned[bags.offsets[leaders][of_instances] + positions_in_bags(offsets_from_sizes(pools))]
    bases, corners = blocks.aligned[bags.offsets[members]], blocks.aligned[bags.offsets[leaders]][of_bags]
    own, labels = bags.features[bases] - bags.features[corners], bags.targets[bases] - bags.targets[corners]
    varies = (np.abs(own) > ADDITIVE * np.abs(bags.features[bases]) + 4 * bags.resolution).any(axis=1)
    moving = np.bincount(of_bags, varies, len(sizes)) > 0
    moves = moving[of_bags]

    order = np.argsort(np.concatenate([of_instances, of_bags[moves]]), kind="stable")
    features = np.concatenate([-bags.features[rows], own[moves]])[order]
    targets = np.concatenate([-bags.targets[rows], labels[moves]])[order]
    fixed = labels[~moves][np.lexsort((labels[~moves], of_bags[~moves]))]
    lengths, networks = np.unique(np.concatenate([[0], pools, sizes * moving]), return_inverse=True)
    comparators = [sorting_network(int(length)) for length in lengths]
    ends = offsets_from_sizes([len(network) for network in comparators])
    for_pools, for_labels = networks[1:].reshape(2, -1)
    shapes = np.column_stack(
        [pools, sizes, ends[for_pools], ends[for_pools + 1], ends[for_labels], ends[for_labels + 1]]
    )
    costs = np.column_stack([bags.costs[bags.offsets[leaders]], blocks.unmatched[leaders]])
    return SortedBlocks(_terms(features, targets, space), fixed, shapes, costs, np.concatenate(comparators))


@lru_cache(maxsize=64)
def sorting_network(count: int) -> np.ndarray:
    """The pairs of Batcher's merge exchange (Knuth, algorithm 5.2.2M). They are the same whatever the values."""
    pairs, top = [np.empty((0, 2), np.int64)], 1 << max(count - 1, 1).bit_length() - 1
    for bit in (top >> shift for shift in range(top.bit_length())):
        span, side, distance = top, 0, bit
        while distance:
            lower = np.flatnonzero(np.arange(count - distance) & bit == side)
            pairs.append(np.column_stack([lower, lower + distance]))
            span, side, distance = span // 2, bit, span - bit
    return np.concatenate(pairs).astype(np.uint32)


def _small_blocks(bags: Bags, blocks: Blocks, chosen: Flags, space: Space) -> SmallBlocks:
    # Blocks of one shape stand together, so that the processor predicts the loops.
    leaders = blocks.members[blocks.starts[:-1]]
    numbers = np.flatnonzero(chosen & (bags.sizes[leaders] > np.isfinite(blocks.unmatched[leaders])))
    numbers = numbers[np.lexsort((bags.sizes[leaders[numbers]], blocks.sizes[numbers]))]
    places, bag_offsets = rows_of_bags(numbers, blocks.starts)
    members, of_bags, ranks = blocks.members[places], bag_of_rows(bag_offsets), positions_in_bags(bag_offsets)
    rows, offsets = rows_of_bags(members, bags.offsets)
    has_term = np.ones(len(rows), bool)
    has_term[offsets[1:] - 1] = np.isinf(blocks.unmatched[members])
    rows, owners = rows[has_term], bag_of_rows(offsets)[has_term]

    listings = np.bincount(bags.instances)
    span, instances = SMALL_BLOCK + len(listings), bags.instances[rows]
    keys = of_bags[owners] * span + np.where(listings[instances] > 1, SMALL_BLOCK + instances, ranks[owners])
    run_keys, order = np.union1d(keys, of_bags * span + ranks), np.argsort(keys, kind="stable")
    of_bag = run_keys % span < SMALL_BLOCK
    unmatched = np.full(len(run_keys), np.inf)
    unmatched[of_bag] = blocks.unmatched[members]
    shapes = np.column_stack([np.diff(bag_offsets), np.bincount(run_keys[~of_bag] // span, minlength=len(numbers))])
    rows, runs = rows[order], np.append(np.searchsorted(keys[order], run_keys), len(rows))
    terms = _terms(bags.features[rows], bags.targets[rows], space)
    return SmallBlocks(terms, bags.costs[rows], 1 << ranks[owners[order]], runs, unmatched, shapes)
