"""Tiny seeded problems with the structures that break solvers."""

import numpy as np

from mirsolve import Problem


def _features(kind, random, rows):
    gaussian = random.normal(size=(rows, 2))
    first = gaussian[:, :1]
    match kind:
        case "equal columns":
            return np.hstack([first, first])
        case "constant column":
            return np.hstack([first, np.full((rows, 1), 3.7)])
        case "nearly equal columns":
            return np.hstack([first, first + 1e-6 * gaussian[:, 1:]])
        case "rare indicators":
            return (random.random((rows, 3)) < 0.2).astype(float)
        case "rare indicator beside a number":
            return np.hstack([first, random.random((rows, 1)) < 0.15])
        case "tied integers":
            return random.integers(-1, 2, size=(rows, 2)).astype(float)
        case "fewer bags than coefficients":
            return random.normal(size=(rows, 3))
        case "mixed scales":
            return gaussian * [1e8, 1e-3]
        case "large offsets":
            return gaussian + np.array([1e7, -3e5])
        case "wild value":
            gaussian[random.integers(rows), 0] = 1e10
    return gaussian


KINDS = (
    "gaussian",
    "duplicate instances",
    "equal columns",
    "constant column",
    "nearly equal columns",
    "rare indicators",
    "rare indicator beside a number",
    "tied integers",
    "opposite pairs",
    "constant label",
    "bags of one",
    "fewer bags than coefficients",
    "mixed scales",
    "large offsets",
    "wild value",
    "exact fit",
)


def tiny_problem(kind, seed, bags=6, shared=False):
    """With `shared`, bags draw on a small pool of instances with ids, so that injectivity binds."""
    random = np.random.default_rng([seed, KINDS.index(kind)])
    bags = 2 if kind == "fewer bags than coefficients" else bags
    sizes = random.choice([1, 2, 2, 2, 3], size=bags)
    if kind in ("bags of one", "opposite pairs"):
        sizes[:] = 1
    pool = _features(kind, random, bags + 2 if shared else sizes.sum())
    members = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1])
    if shared:
        members = [np.append(bag, random.integers(len(pool), size=size - 1)) for bag, size in enumerate(sizes)]
    if kind == "duplicate instances":
        members = [np.append(rows[:2], rows[0]) for rows in members]
    if kind == "opposite pairs":
        members = [np.append(rows, rows + len(pool)) for rows in members]
        pool = np.vstack([pool, -pool])

    labels = random.normal(size=bags)
    if kind == "tied integers":
        labels = np.round(2 * labels)
    elif kind == "constant label":
        labels[:] = 2.5
    elif kind == "large offsets":
        labels += 1e6
    elif kind == "exact fit":
        labels = np.array([pool[rows[0]] @ [1.5, -2.0] for rows in members])
    members = [random.permutation(rows) for rows in members]
    return Problem.from_bags([pool[rows] for rows in members], labels, instance_ids=members)
