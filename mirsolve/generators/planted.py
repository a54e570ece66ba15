"""Gaussian instances, labelled by a planted linear model: IID-MIR of Chauhan et al. (2024), section 2.1."""

import numpy as np

from mirsolve.base.arrays import Floats, Ints, bag_of_rows, offsets_from_sizes
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.generators.assembly import Layout, check_size

OUTLIER_SPREAD = 10.0


def planted(
    *,
    bags: int,
    size: int,
    features: int,
    noise: float = 0.1,
    outliers: float = 0.0,
    min_size: int | None = None,
    overlap: float = 0.0,
    pool: int | None = None,
    seed: int = 0,
) -> Problem:
    """Bags whose label is a linear function of one instance. No instance is primary twice.

    Parameters
    ----------
    noise : the labels' standard error. The coefficients have unit norm, so it is a share of the signal.
    outliers : the share of labels that get a further error, of ten times the signal.
    min_size : makes the bags ragged, with sizes uniform from `min_size` to `size`.
    overlap : the share of the distinct instances that lie in two bags.
    pool : draws every bag from this many instances. ``pool == size == bags`` is a shuffled regression.
    """
    check_size(bags * size, features)
    if min_size is not None and min_size > size:
        raise InputError(f"min_size (--min-size) is {min_size}, above size (--size), {size}. Lower it.")
    if pool is not None and overlap:
        raise InputError("pool (--pool) and overlap (--overlap) are two ways to share instances. Give one.")
    rng = np.random.default_rng(seed)
    coefficients = rng.standard_normal(features)
    coefficients /= np.linalg.norm(coefficients)
    intercept = float(rng.standard_normal())

    offsets = offsets_from_sizes(rng.integers(min_size or size, size + 1, bags))
    members = _overlapping(offsets, overlap, rng) if pool is None else _pooled(offsets, pool, rng)
    layout = Layout(members, offsets, offsets[:-1]).shuffled(rng)
    vectors = _gaussian_rows(layout.members, features, rng)

    labels = (vectors @ coefficients)[layout.primaries] + intercept + noise * rng.standard_normal(bags)
    spoilt = rng.choice(bags, round(outliers * bags), replace=False)
    labels[spoilt] += OUTLIER_SPREAD * rng.standard_normal(len(spoilt))
    return layout.problem(vectors, labels, coefficients, intercept)


def _pooled(offsets: Ints, pool: int, rng: np.random.Generator) -> Ints:
    """Instance numbers by row, drawn from a pool, with a different instance first in each bag."""
    sizes = np.diff(offsets)
    if pool < (least := max(len(sizes), sizes.max())):
        raise InputError(
            f"pool (--pool) is {pool}. It must be at least {least}, to fill a bag and give each its own primary."
        )
    members = np.repeat(rng.choice(pool, len(sizes), replace=False), sizes)
    for start, size in zip(offsets[:-1], sizes, strict=True):
        members[start + 1 : start + size] += 1 + rng.choice(pool - 1, size - 1, replace=False)
    return members % pool


def _overlapping(offsets: Ints, overlap: float, rng: np.random.Generator) -> Ints:
    """Instance numbers by row, a share of them used twice, with a different instance first in each bag."""
    rows, bags = offsets[-1], len(offsets) - 1
    instances = int(np.ceil(rows / (1 + overlap)))
    if instances == rows:
        return np.arange(rows)
    too_much = InputError(f"These bags are too few or too small for an overlap of {overlap:g}. Lower --overlap.")
    if instances < bags:
        raise too_much
    draws = rng.permutation(rows) % instances
    leading = np.sort(np.unique(draws, return_index=True)[1])[:bags]
    movable = np.ones(rows, dtype=bool)
    movable[offsets[:-1]] = False
    members = np.empty_like(draws)
    members[~movable] = draws[leading]
    members[movable] = rng.permutation(np.delete(draws, leading))

    # A few instances land twice in one bag. Swap each second copy for an instance that the bag lacks.
    pairs = np.sort(bag_of_rows(offsets) * instances + members)
    for bag in np.unique(pairs[1:][pairs[1:] == pairs[:-1]] // instances):
        own = members[offsets[bag] : offsets[bag + 1]]
        copies = offsets[bag] + np.delete(np.arange(len(own)), np.unique(own, return_index=True)[1])
        strangers = np.flatnonzero(movable & ~np.isin(members, own))
        # An instance has at most two rows, so twice as many rows hold enough distinct instances.
        strangers = rng.choice(strangers, min(2 * len(copies), len(strangers)), replace=False)
        partners = strangers[np.sort(np.unique(members[strangers], return_index=True)[1])][: len(copies)]
        if len(partners) < len(copies):
            raise too_much
        members[copies], members[partners] = members[partners], members[copies]
    return members


def _gaussian_rows(members: Ints, features: int, rng: np.random.Generator) -> Floats:
    """A vector a row, equal where the instance is. Filled in place, so that only one matrix is ever held."""
    vectors = rng.standard_normal((len(members), features))
    _, first_rows, instances = np.unique(members, return_index=True, return_inverse=True)
    sources = first_rows[instances]
    repeats = np.flatnonzero(sources != np.arange(len(members)))
    for rows in np.array_split(repeats, len(repeats) // 8192 + 1):
        vectors[rows] = vectors[sources[rows]]
    return vectors
