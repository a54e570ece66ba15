"""A matrix that exceeds X'X for the primaries X of every assignment. The smaller it is, the larger the balls."""

import numpy as np

from mirsolve.base.arrays import Floats, Ints, bag_of_rows
from mirsolve.engine.bags import Bags
from mirsolve.engine.blocks import blocks_of, instance_numbers


def dominating_gram(bags: Bags, factors: Floats) -> Floats:
    """`factors` are what the bags' weights multiplied their rows by. They affect only how tight the matrix is.

    An assignment uses each row, each instance and each bag at most once. So the sum over all rows will do. Or, if rows
    are split into parts a + b + e for the instance, the bag and the rest, Cauchy and Schwarz allow
    A'A / p + B'B / q + E'E / r for any shares with p + q + r = 1. Each block takes whichever has the smaller trace.
    """
    blocks, owners = blocks_of(bags), bag_of_rows(bags.offsets)
    block_of_bags = np.empty(bags.n_bags, np.int64)
    block_of_bags[blocks.members] = np.repeat(np.arange(len(blocks.sizes)), blocks.sizes)
    rows = np.flatnonzero(bags.features.any(axis=1))
    features, owners = bags.features[rows], owners[rows]
    parts = _split(features, owners, instance_numbers(bags)[rows], factors[owners])

    def traces(vectors: Floats, bags_of_vectors: Ints) -> Floats:
        squares = np.einsum("ij,ij->i", vectors, vectors)
        return np.bincount(block_of_bags[bags_of_vectors], squares, len(blocks.sizes)).astype(np.float64)

    part_traces = np.array([traces(*part) for part in parts])
    roots = np.sqrt(part_traces[:, blocks.sizes > 1].sum(axis=1))
    roots += 1e-12 * roots.max() + 1e-100
    inverse_shares = roots.sum() / roots
    is_split = (inverse_shares @ part_traces < traces(features, owners))[block_of_bags]
    gram = _gram(features[~is_split[owners]])
    for (vectors, bags_of_vectors), inverse_share in zip(parts, inverse_shares, strict=True):
        gram += inverse_share * _gram(vectors[is_split[bags_of_vectors]])
    # An entry's rounding is at most this share of the root of its two diagonal entries.
    return gram + np.diag(gram.diagonal() * (len(rows) + 16) * bags.width * 2.3e-16)


def group_means(vectors: Floats, groups: Ints) -> Floats:
    """A row for each number up to the largest in `groups`."""
    sums = np.column_stack([np.bincount(groups, column) for column in vectors.T])
    return sums / np.maximum(np.bincount(groups), 1)[:, None]


def _split(features: Floats, owners: Ints, instances: Ints, factors: Floats) -> list[tuple[Floats, Ints]]:
    """The parts of the instances, of the bags, and the rest of each row; with each vector, a bag of its block."""
    plain = features / factors[:, None]
    bag_means = group_means(plain, owners)
    within_bags = _gram(plain - bag_means[owners])
    within_instances = _gram(plain - group_means(plain, instances)[instances])
    # This projects on the columns that vary within an instance but not within a bag: those of the label's file.
    bag_parts = bag_means @ np.linalg.pinv(within_bags + within_instances + 1e-12 * _gram(bag_means)) @ within_instances
    plain -= bag_parts[owners]
    instance_parts = group_means(plain, instances)
    plain -= instance_parts[instances]

    bag_factors, instance_factors = np.zeros(len(bag_parts)), np.zeros(len(instance_parts))
    holders = np.zeros(len(instance_parts), np.int64)
    bag_factors[owners], holders[instances] = factors, owners
    np.maximum.at(instance_factors, instances, factors)
    return [
        (instance_parts * instance_factors[:, None], holders),
        (bag_parts * bag_factors[:, None], np.arange(len(bag_parts))),
        (plain * factors[:, None], owners),
    ]


def _gram(vectors: Floats) -> Floats:
    return vectors.T @ vectors
