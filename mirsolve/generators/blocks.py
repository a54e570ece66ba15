"""Blocked linkage: the labels of a block come from its instances, in an unknown order."""

import numpy as np

from mirsolve.base.arrays import offsets_from_sizes, positions_in_bags
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.generators.assembly import Layout, check_size, unit_vectors


def blocks(
    *, blocks: int, size: int, features: int, labels: int | None = None, noise: float = 0.1, seed: int = 0
) -> Problem:
    """Every bag lists all `size` instances of its block, and no instance is primary twice.

    Parameters
    ----------
    labels : the bags of a block; by default, one for each instance. One block is a shuffled regression.
    noise : the labels' standard error. The coefficients have unit norm, so it is a share of the signal.
    """
    labels = size if labels is None else labels
    if labels > size:
        raise InputError(f"labels (--labels) is {labels}, above size (--size), {size}. Each needs its own instance.")
    check_size(blocks * labels * size, features)
    rng = np.random.default_rng(seed)
    coefficients, intercept = unit_vectors(1, features, rng)[0], float(rng.standard_normal())
    instances = rng.standard_normal((blocks * size, features))

    offsets = offsets_from_sizes(np.full(blocks * labels, size))
    members = np.repeat(np.arange(blocks) * size, labels * size) + positions_in_bags(offsets)
    layout = Layout(members, offsets, offsets[:-1] + np.arange(blocks * labels) % labels).shuffled(rng)
    values = instances[layout.members[layout.primaries]] @ coefficients + intercept
    values += noise * rng.standard_normal(len(values))
    return layout.problem(instances[layout.members], values, coefficients, intercept)
