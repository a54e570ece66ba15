"""The coordinates of the search, in which a step of length d moves no assignment's residuals by more than d."""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import kernel
from mirsolve.engine.bags import Bags
from mirsolve.engine.blocks import ADDITIVE, blocks_of
from mirsolve.linear.exact.balls.metric import dominating_gram, group_means
from mirsolve.linear.presolve.whitening import ENTRY_ROUNDING

# An entry's own rounding, that of the products made from it, and what is lost by taking a row for a sum of parts.
ROUNDING = 2 * ENTRY_ROUNDING + 2 * ADDITIVE
RESOLUTIONS = 9
# Directions alone are searched only if the instances are orthonormal to this precision.
MOST_SKEW = 1e-9


class Space(NamedTuple):
    """beta = origin + axes @ x. Rounding moves an assignment's residuals at x by at most error + slope * |x|."""

    origin: Floats
    axes: Floats
    error: float
    slope: float
    spread: float  # No assignment's residuals at the origin are longer.
    # Where every assignment uses every instance, all have this sum of squares at the origin, and only the direction
    # of x is searched. Otherwise it is 0.
    shared_squares: float


def find_space(bags: Bags, factors: Floats) -> Space:
    """`factors` are what the bags' weights multiplied their rows by."""
    if uses_every_instance(bags) and (space := _space_of_directions(bags)) is not None:
        return space
    gram = dominating_gram(bags, factors)
    axes = _whitening(gram + np.diag(1e-9 * gram.diagonal() + 1e-200))
    error, slope = _allowances(bags, axes)
    axes /= np.sqrt(np.linalg.eigvalsh(axes.T @ gram @ axes)[-1]) * (1 + 1e-5) + slope
    squares = np.maximum.reduceat(bags.targets**2 * bags.features.any(axis=1), bags.offsets[:-1])
    return Space(np.zeros(bags.width), axes, error, slope, float(np.sqrt(squares.sum())) * (1 + 1e-9) + error, 0.0)


def uses_every_instance(bags: Bags) -> bool:
    """Whether all assignments have the same rows, labels and costs, and only pair them differently."""
    if not bags.injective or np.count_nonzero(np.bincount(bags.instances)) != bags.n_bags:
        return False
    return bool(np.isinf(blocks_of(bags).unmatched).all()) and _rows_are_instances(bags, _some_rows(bags))


@kernel
def _rows_are_instances(bags: Bags, some_rows: Ints) -> bool:
    """Whether the features depend on the instance alone, and the target and the cost on the bag alone."""
    for bag in range(len(bags.offsets) - 1):
        first = bags.offsets[bag]
        for row in range(first, bags.offsets[bag + 1]):
            if bags.targets[row] != bags.targets[first] or bags.costs[row] != bags.costs[first]:
                return False
            for k in range(bags.features.shape[1]):
                entry, other = bags.features[row, k], bags.features[some_rows[bags.instances[row]], k]
                if abs(entry - other) > ADDITIVE * abs(entry) + 4 * bags.resolution[k]:
                    return False
    return True


def _some_rows(bags: Bags) -> Ints:
    """A row for each instance number; -1 for a number that is not in use."""
    rows = np.full(bags.instances.max() + 1, -1)
    rows[bags.instances] = np.arange(len(bags.features))
    return rows


def _space_of_directions(bags: Bags) -> Space | None:
    """Directions that are constant within each block, as the intercept is, have one best fit for all assignments."""
    blocks, rows = blocks_of(bags), _some_rows(bags)
    block_of_bags = np.repeat(np.arange(len(blocks.sizes)), blocks.sizes)[np.argsort(blocks.members)]
    rows = rows[rows >= 0]
    features, block_of_rows = bags.features[rows], block_of_bags[np.searchsorted(bags.offsets, rows, "right") - 1]
    gram = features.T @ features
    if not np.linalg.eigvalsh(gram)[0] > 1e-12 * np.trace(gram):
        return None
    axes = _whitening(gram)
    axes = axes @ _whitening((features @ axes).T @ (features @ axes))
    means = group_means(features @ axes, block_of_rows)
    within = features @ axes - means[block_of_rows]
    turn = np.linalg.eigh(within.T @ within)[1]
    axes, means, variations = axes @ turn, means @ turn, np.linalg.norm(within @ turn, axis=0)
    constant = variations < MOST_SKEW / 1000

    # Columns that are exactly orthonormal, and constant where they nearly are, lie within `skew` of the real ones.
    white = features @ axes
    skew = np.linalg.norm(white.T @ white - np.eye(bags.width)) + 4 * np.linalg.norm(variations[constant])
    skew += (len(rows) + 16) * bags.width * 2.3e-16
    error, slope = _allowances(bags, axes)
    if constant.all() or slope + skew > MOST_SKEW:
        return None
    labels, levels = bags.first_targets, means[block_of_bags][:, constant]
    fitted = labels @ levels
    squares, spread = float(((labels - levels @ fitted) ** 2).sum()), float(np.linalg.norm(labels))
    # No fit is longer than the labels, and nor is the origin, or any point that is evaluated.
    error += 3 * (slope + skew) * spread
    origin, axes = axes[:, constant] @ fitted, np.ascontiguousarray(axes[:, ~constant])
    return Space(origin, axes, float(error), 0.0, spread, squares) if squares > 0 else None


def _whitening(gram: Floats) -> Floats:
    """It is triangular, so a valley along one of the first coefficients still follows an axis."""
    scales = np.sqrt(gram.diagonal())
    return np.ascontiguousarray(np.linalg.inv(np.linalg.cholesky(gram / scales / scales[:, None])).T / scales[:, None])


def _allowances(bags: Bags, axes: Floats) -> tuple[float, float]:
    root = np.sqrt(bags.n_bags)
    entries = ROUNDING * np.array([np.abs(column).max() for column in bags.features.T]) + RESOLUTIONS * bags.resolution
    return float(root * ROUNDING * np.abs(bags.targets).max()), float(root * np.linalg.norm(entries @ np.abs(axes)))
