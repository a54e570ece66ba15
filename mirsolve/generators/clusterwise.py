"""Clusterwise regression: points that lie near one of several lines, and nothing says which."""

from dataclasses import replace

import numpy as np

from mirsolve.data.problem import Problem
from mirsolve.generators.assembly import Layout, check_size, unit_vectors


def clusterwise(*, points: int, lines: int, features: int, noise: float = 0.1, seed: int = 0) -> Problem:
    """A bag for each point, with an instance for each line.

    Each line has columns of its own, for its slopes and its intercept. Its instance holds the point's features and a 1
    there, and 0 elsewhere. So one linear model holds all the lines, and a bag's primary is its point's line.

    Parameters
    ----------
    features : the slopes of each line. They have unit norm, and intercepts are standard normal.
    noise : the labels' standard error.
    """
    check_size(points * lines, lines * (features + 1))
    rng = np.random.default_rng(seed)
    coefficients = np.column_stack([unit_vectors(lines, features, rng), rng.standard_normal(lines)]).ravel()
    terms = np.column_stack([rng.standard_normal((points, features)), np.ones(points)])
    rows = np.einsum("kl,ij->iklj", np.eye(lines), terms).reshape(points * lines, -1) + 0.0

    offsets = np.arange(points + 1) * lines
    layout = Layout(np.arange(len(rows)), offsets, offsets[:-1] + rng.permutation(points) % lines)
    labels = rows[layout.primaries] @ coefficients + noise * rng.standard_normal(points)
    columns = [f"x{k + 1}" for k in range(features)] + ["one"]
    names = tuple(f"line{line + 1}_{column}" for line in range(lines) for column in columns)
    return replace(layout.problem(rows, labels, coefficients), feature_names=names)
