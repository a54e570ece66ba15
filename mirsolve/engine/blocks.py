"""The blocks of a problem: bags that compete for instances, directly or through others.

A block is *sortable* if all its bags list the same instances at the same cost, and each row is the sum of a part for
its bag and a part for its instance. Every residual is then a label less a prediction, and sorting both matches them.
"""

import weakref
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints, offsets_from_sizes
from mirsolve.base.jit import inner, kernel
from mirsolve.engine.bags import Bags

# A row counts as such a sum if each entry is within this share of it, and four times its column's resolution.
ADDITIVE = 3e-14


class Blocks(NamedTuple):
    members: Ints  # The bags, block by block.
    starts: Ints  # They cut `members` into blocks.
    pool_sizes: Ints  # For each block: how many instances it has if it is sortable, or else 0.
    aligned: Ints  # The rows, with those of each bag of a sortable block in one order of instances.
    unmatched: Floats  # For each bag: the loss of its last row if that is "no match", or else infinity.
    sorted_share: float = 0.0  # Of the rows, those in sortable blocks of two bags or more.

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    def bags_of(self, chosen: Flags) -> Ints:
        return self.members[np.repeat(chosen, self.sizes)]


_FOUND: dict[tuple[int, ...], Blocks] = {}


def blocks_of(bags: Bags) -> Blocks:
    """They are found once, and kept for as long as the arrays of `bags` live."""
    arrays = bags.features, bags.targets, bags.costs, bags.offsets, bags.instances
    key = (*map(id, arrays), bags.power)
    if (blocks := _FOUND.get(key)) is None:
        blocks = _FOUND[key] = _find_blocks(bags)
        for array in arrays:
            weakref.finalize(array, _FOUND.pop, key, None)
    return blocks


def instance_numbers(bags: Bags) -> Ints:
    """Each row's instance. Where primaries may repeat, every row is an instance of its own."""
    return bags.instances if bags.injective else np.arange(len(bags.features))


def _find_blocks(bags: Bags) -> Blocks:
    instances, last = instance_numbers(bags), bags.offsets[1:] - 1
    listings, roots = np.bincount(instances), np.arange(bags.n_bags)
    _join_bags(bags.offsets, instances, roots, np.full(len(listings), -1))
    sizes = np.bincount(roots)
    no_match = (listings[instances[last]] == 1) & ~bags.features[last].any(axis=1)
    blocks = Blocks(
        np.argsort(roots, kind="stable"),
        offsets_from_sizes(sizes[sizes > 0]),
        np.zeros(np.count_nonzero(sizes), np.int64),
        np.arange(len(instances)),
        np.where(no_match, np.abs(bags.targets[last]) ** bags.power + bags.costs[last], np.inf),
    )
    _find_sortable(bags, instances, blocks, np.full(len(listings), -1))
    return blocks._replace(
        sorted_share=float((blocks.sizes * blocks.pool_sizes)[blocks.sizes > 1].sum() / len(instances))
    )


@inner
def _root(parents: Ints, bag: int) -> int:
    while parents[bag] != bag:
        parents[bag] = parents[parents[bag]]
        bag = parents[bag]
    return bag


@kernel
def _join_bags(offsets: Ints, instances: Ints, roots: Ints, holders: Ints) -> None:
    """Union-find. It leaves in `roots` the first bag of each bag's block."""
    for bag in range(len(roots)):
        for row in range(offsets[bag], offsets[bag + 1]):
            if holders[instances[row]] >= 0:
                own, other = _root(roots, bag), _root(roots, holders[instances[row]])
                roots[max(own, other)] = min(own, other)
            holders[instances[row]] = bag
    for bag in range(len(roots)):
        roots[bag] = _root(roots, bag)


@kernel
def _find_sortable(bags: Bags, instances: Ints, blocks: Blocks, places: Ints) -> None:
    for block in range(len(blocks.pool_sizes)):
        leader = blocks.members[blocks.starts[block]]
        first = bags.offsets[leader]
        count = bags.offsets[leader + 1] - first - (blocks.unmatched[leader] < np.inf)
        # The smallest row comes first: the bags' parts are measured on it, and a wild one would round them away.
        smallest, least = 0, np.inf
        for place in range(count):
            size = abs(bags.targets[first + place])
            for k in range(bags.features.shape[1]):
                size += abs(bags.features[first + place, k])
            if size < least:
                smallest, least = place, size
        for place in range(count):
            places[instances[first + place]] = (place + count - smallest) % count
        needed = blocks.starts[block + 1] - blocks.starts[block] if blocks.unmatched[leader] == np.inf else 1
        sortable = count >= needed
        for member in range(blocks.starts[block], blocks.starts[block + 1]):
            bag = blocks.members[member]
            sortable = sortable and _aligns(bags, instances, blocks, places, leader, bag, count)
            sortable = sortable and _is_additive(bags, blocks.aligned, first, bags.offsets[bag], count)
        blocks.pool_sizes[block] = count * sortable


@inner
def _aligns(bags: Bags, instances: Ints, blocks: Blocks, places: Ints, leader: int, bag: int, count: int) -> bool:
    """Whether the bag lists each of the leader's instances once, and no other. If so, its rows are put in order."""
    first, unmatched = bags.offsets[bag], blocks.unmatched[bag]
    if bags.offsets[bag + 1] - first - (unmatched < np.inf) != count or unmatched != blocks.unmatched[leader]:
        return False
    for row in range(first, first + count):
        blocks.aligned[row] = -1
    for row in range(first, first + count):
        place = places[instances[row]]
        if place < 0 or blocks.aligned[first + place] >= 0:
            return False
        blocks.aligned[first + place] = row
    return True


@inner
def _is_additive(bags: Bags, aligned: Ints, leading: int, first: int, count: int) -> bool:
    """Whether the rows from `first` on differ from the leader's by one and the same vector, and cost the same."""
    features, targets = bags.features, bags.targets
    base, corner = aligned[first], aligned[leading]
    for place in range(count):
        row, above = aligned[first + place], aligned[leading + place]
        excess = (targets[row] - targets[above]) - (targets[base] - targets[corner])
        size = max(abs(targets[row]), abs(targets[above]), abs(targets[base]))
        if abs(excess) > ADDITIVE * size or bags.costs[row] != bags.costs[corner]:
            return False
        for k in range(features.shape[1]):
            excess = (features[row, k] - features[above, k]) - (features[base, k] - features[corner, k])
            if abs(excess) > ADDITIVE * abs(features[row, k]) + 4 * bags.resolution[k]:
                return False
    return True
