"""Blocks: the sets of bags that are joined by shared instances."""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Ints, positions_in_bags

# A block of m bags costs 2^m for each of its rows. The smallest are summed exactly, within this much work.
FIXED_WORK, WORK_PER_ROW = 1e6, 20
MOST_BAGS = 10


class LinkBlocks(NamedTuple):
    """The blocks that are summed exactly, and the bags that are left."""

    bags: Ints  # By block.
    bag_offsets: Ints
    rows: Ints  # By block, and then by instance.
    bits: Ints  # For each of those rows, 2 ** (its bag's position in the block).
    row_offsets: Ints  # For each instance, into `rows`.
    instance_offsets: Ints  # For each block, into `row_offsets`.
    other_bags: Ints


def block_of_bags(offsets: Ints, instances: Ints) -> Ints:
    """A number for each bag, which is the same for bags that share instances, directly or through others."""
    count = len(offsets) - 1
    if not len(instances):
        return np.arange(count)
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    nodes = count + instances.max() + 1
    starts = np.pad(offsets, (0, nodes - count), "edge")
    graph = csr_array((np.ones(len(instances)), instances + count, starts), shape=(nodes, nodes))
    return connected_components(graph, directed=False)[1][:count].astype(np.int64)


def small_blocks(offsets: Ints, instances: Ints) -> LinkBlocks:
    block, sizes = block_of_bags(offsets, instances), np.diff(offsets)
    counts = np.bincount(block)[block].clip(max=MOST_BAGS + 1)
    work = np.bincount(counts, sizes * 2.0**counts).cumsum()[: MOST_BAGS + 1]
    exact = (counts > 1) & (counts < np.searchsorted(work, FIXED_WORK + WORK_PER_ROW * offsets[-1]))
    bags = np.flatnonzero(exact)[np.argsort(block[exact], kind="stable")]
    bag_offsets = _runs(block[bags])
    bits = np.zeros(len(sizes), np.int64)
    bits[bags] = 1 << positions_in_bags(bag_offsets)

    rows, row_blocks = np.flatnonzero(np.repeat(exact, sizes)), np.repeat(block, sizes)
    rows = rows[np.argsort(row_blocks[rows] * (instances.max(initial=0) + 1) + instances[rows])]
    row_offsets = _runs(instances[rows])
    instance_offsets = _runs(row_blocks[rows[row_offsets[:-1]]])
    others = np.flatnonzero(~exact)
    return LinkBlocks(bags, bag_offsets, rows, np.repeat(bits, sizes)[rows], row_offsets, instance_offsets, others)


def _runs(values: Ints) -> Ints:
    """The offsets of the runs of equal values."""
    return np.append(np.flatnonzero(np.diff(values, prepend=-1)), len(values))
