"""Independent answers for tiny problems: every assignment, each fitted by other code than the solver's."""

import itertools
from fractions import Fraction

import numpy as np


def solve_exactly(matrix, right):
    """Some solution of a consistent system of Fractions, with free unknowns at 0; None if there is none."""
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    width, pivots = len(rows[0]) - 1, []
    for column in range(width):
        source = next((i for i in range(len(pivots), len(rows)) if rows[i][column]), None)
        if source is None:
            continue
        pivot = [value / rows[source][column] for value in rows[source]]
        rows[source] = rows[len(pivots)]
        rows = [[a - row[column] * b for a, b in zip(row, pivot, strict=True)] if row[column] else row for row in rows]
        rows[len(pivots)] = pivot
        pivots.append(column)
    if any(row[-1] for row in rows[len(pivots) :]):
        return None
    solution = [Fraction(0)] * width
    for row, column in zip(rows, pivots, strict=False):
        solution[column] = row[-1]
    return np.array(solution, dtype=object)


def _faces(width, bounded, bound):
    """Each way to hold some of the bounded weights at +-bound: (the held values, the free columns)."""
    for signs in itertools.product((0,) if bound is None else (0, 1, -1), repeat=bounded):
        held = np.array([Fraction(bound or 0) * sign for sign in signs] + [Fraction(0)] * (width - bounded))
        yield held, [k for k in range(width) if k >= bounded or not signs[k]]


def _models(features, labels, power, bounded, bound):
    """Models among which one is the best fit of some subset of these rows (L1), or of all of them (L2)."""
    for held, free in _faces(features.shape[1], bounded, bound):
        part, rest = features[:, free], labels - features @ held
        if power == 2:
            systems = [(part.T @ part, part.T @ rest)] if free else []
        else:
            # Some optimum interpolates as many rows as its rank; the subsets of that size include them.
            rank = _rank(part)
            subsets = map(list, itertools.combinations(range(len(part)), rank)) if rank else []
            systems = [(part[subset], rest[subset]) for subset in subsets]
        yield held
        for matrix, right in systems:
            if (solution := solve_exactly(matrix, right)) is not None:
                weights = held.copy()
                weights[free] = solution
                if bound is None or all(abs(weight) <= bound for weight in weights[:bounded]):
                    yield weights


def _rank(matrix):
    # A column that depends on earlier ones gets no pivot, so its own weight stays 0 when it is the right side.
    return sum(solve_exactly(matrix, matrix[:, k])[k] == 1 for k in range(matrix.shape[1]))


def assignments(problem, injective):
    choices = itertools.product(*map(range, problem.offsets[:-1], problem.offsets[1:]))
    return [rows for rows in choices if not injective or len(set(problem.instance_ids[list(rows)])) == len(rows)]


def enumerate_optimum(problem, loss="l2", injective=False, intercept=True, coef_bound=None):
    """The least mean loss in exact rational arithmetic, or None if no assignment exists."""
    exact = np.vectorize(Fraction, otypes=[object])
    features = exact(np.column_stack([problem.features] + [np.ones(problem.n_rows)] * intercept))
    labels = exact(np.repeat(problem.labels, problem.sizes))
    choices = np.array(assignments(problem, injective))
    if not len(choices):
        return None
    limits = (problem.n_features, coef_bound)
    if loss == "l2":
        losses = (
            ((labels[rows] - features[rows] @ weights) ** 2).sum()
            for rows in choices
            for weights in _models(features[rows], labels[rows], 2, *limits)
        )
    else:
        # An optimal model interpolates rows, whichever are primary, so the models can be listed once for all.
        losses = (
            np.abs(labels - features @ weights).astype(float)[choices].sum(axis=1).min()
            for weights in _models(features, labels, 1, *limits)
        )
    return float(min(losses) / problem.n_bags)
