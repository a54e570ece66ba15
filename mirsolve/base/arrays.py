"""Array types, and operations on rows that are grouped into bags by offsets."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Texts = NDArray[np.object_]

# Squares of larger values, summed over the bags, would overflow.
LARGEST_VALUE = 1e100


def offsets_from_sizes(sizes: ArrayLike) -> Ints:
    """Offsets such that bag j owns the rows offsets[j]:offsets[j + 1]."""
    return np.concatenate(([0], np.cumsum(sizes)), dtype=np.int64)


def bag_of_rows(offsets: Ints) -> Ints:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def positions_in_bags(offsets: Ints) -> Ints:
    """Each row's position in its bag, from 0."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def cheapest_rows(costs: Floats, offsets: Ints) -> Ints:
    """The first row of least cost in each bag."""
    least = np.repeat(np.minimum.reduceat(costs, offsets[:-1]), np.diff(offsets))
    hits = np.flatnonzero(~(costs > least))
    return hits[np.searchsorted(hits, offsets[:-1])]


def split_costs(costs: Floats, offsets: Ints) -> tuple[Floats, Floats]:
    """Each bag's least cost, which every assignment pays, and what each row costs beyond that."""
    least = np.minimum.reduceat(costs, offsets[:-1])
    return least, costs - np.repeat(least, np.diff(offsets))


def rows_of_bags(bags: Ints, offsets: Ints) -> tuple[Ints, Ints]:
    """The rows of the given bags, in that order, and their new offsets."""
    sizes = offsets[bags + 1] - offsets[bags]
    new_offsets = offsets_from_sizes(sizes)
    return np.repeat(offsets[bags] - new_offsets[:-1], sizes) + np.arange(new_offsets[-1]), new_offsets
