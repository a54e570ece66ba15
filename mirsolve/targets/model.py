"""Distances from a point to the instances, and what they predict."""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints, cheapest_rows
from mirsolve.data.precision import LOOSEST_FIT, is_exact_fit
from mirsolve.data.problem import Problem
from mirsolve.targets.links import Link
from mirsolve.targets.methods import STATED_LINKS

# Differences are taken in blocks of this many numbers, which stay in the cache.
BLOCK = 2**16
MEDIAN_SAMPLE = 1000
EPSILON = float(np.finfo(np.float64).eps)
# The squares of smaller distances underflow, so every distance is uncertain by this much.
SMALLEST_DISTANCE = 1e-150


class PointFit(NamedTuple):
    """A point, with each bag's nearest row, its distance and its residual."""

    point: Floats
    primaries: Ints
    distances: Floats
    residuals: Floats

    @property
    def loss(self) -> float:
        return float(self.residuals @ self.residuals) / len(self.residuals)

    @property
    def largest_error(self) -> float:
        return float(np.abs(self.residuals).max())


def rounding_share(width: int) -> float:
    """A bound on the relative rounding error of a distance in this many dimensions, and of a label made from it."""
    return (12 + width) * EPSILON


def central_point(features: Floats) -> Floats:
    """A value from the middle of each column. Unlike the mean, it ignores fill values."""
    return np.quantile(features[:: len(features) // MEDIAN_SAMPLE + 1], 0.5, axis=0, method="lower")


def squared_distances(features: Floats, point: Floats, metric: Floats | None = None) -> Floats:
    """The sum over features of metric x difference^2, for each row. The metric holds a result's `weights`."""
    squares, step = np.empty(len(features)), BLOCK // len(point) + 1
    metric = np.ones(len(point)) if metric is None else metric
    for start in range(0, len(features), step):
        differences = features[start : start + step] - point
        np.matmul(np.square(differences, out=differences), metric, out=squares[start : start + step])
    return squares


def evaluate(problem: Problem, link: Link, point: Floats, metric: Floats | None = None) -> PointFit:
    squares = squared_distances(problem.features, point, metric)
    primaries = cheapest_rows(squares, problem.offsets)
    distances = np.sqrt(squares[primaries])
    return PointFit(point, primaries, distances, problem.labels - link(distances))


def is_exact(problem: Problem, link: Link, fit: PointFit, metric: Floats | None = None) -> bool:
    """Whether the residuals are within the rounding of the labels, and of the coordinates that make each distance."""
    if fit.largest_error > LOOSEST_FIT * problem.label_scale:
        return False
    nearest = problem.features[fit.primaries]
    slopes = link.slopes(fit.distances) if link.name in STATED_LINKS else 0.0
    # How far a change in each coordinate moves each prediction.
    pulls = np.abs(nearest - fit.point) * np.abs(slopes / fit.distances.clip(SMALLEST_DISTANCE))[:, None]
    pulls *= 1.0 if metric is None else metric
    terms = 2 * np.abs(problem.labels) + (pulls * (np.abs(nearest) + np.abs(fit.point))).sum(axis=1)
    table, factors = np.column_stack([nearest, problem.labels]), np.append(pulls.mean(axis=0), 1.0)
    return is_exact_fit(fit.residuals, terms, table, factors, problem.label_scale)
