"""Gaussian instances, labelled by their bag's least distance to a planted point."""

import numpy as np

from mirsolve.base.arrays import cheapest_rows, offsets_from_sizes
from mirsolve.base.checks import require_choice
from mirsolve.data.problem import Problem
from mirsolve.generators.assembly import Layout, check_size
from mirsolve.targets.links import Link
from mirsolve.targets.methods import STATED_LINKS
from mirsolve.targets.model import squared_distances


def target(*, bags: int, size: int, features: int, noise: float, link: str, link_scale: float, seed: int) -> Problem:
    """The instances and the point are standard normal. The truth's `coefficients` hold the point."""
    check_size(bags * size, features)
    require_choice("link (--link)", link, STATED_LINKS)
    rng = np.random.default_rng(seed)
    point, vectors = rng.standard_normal(features), rng.standard_normal((bags * size, features))
    offsets, squares = offsets_from_sizes(np.full(bags, size)), squared_distances(vectors, point)
    primaries = cheapest_rows(squares, offsets)
    labels = Link(link, link_scale)(np.sqrt(squares[primaries])) + noise * rng.standard_normal(bags)
    return Layout(np.arange(bags * size), offsets, primaries).problem(vectors, labels, point)
