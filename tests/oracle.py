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


def _faces(ranges):
    """Each way to hold some coefficients at an end of their range: (the held values, the free columns)."""
    for ends in itertools.product(*({None, *ends} for ends in ranges)):
        yield np.array([Fraction(end or 0) for end in ends]), [k for k, end in enumerate(ends) if end is None]


def _within(beta, ranges):
    pairs = zip(beta, ranges, strict=True)
    return all((low is None or value >= low) and (high is None or value <= high) for value, (low, high) in pairs)


def _least_squares(gram, ranges):
    """`gram` holds the inner products of the columns, the last of which is the labels."""
    losses = []
    for held, free in _faces(ranges):
        if free:
            held[free] = solve_exactly(gram[np.ix_(free, free)], gram[free, -1] - gram[free, :-1] @ held)
        if _within(held, ranges):
            losses.append(np.append(held, -1) @ gram @ np.append(held, -1))
    return min(losses)


def _vertices(features, labels, ranges):
    """Whichever rows are primary, one of these models is a best L1 fit: it interpolates as many rows as it can."""
    for held, free in _faces(ranges):
        part, rest = features[:, free], labels - features @ held
        rank = _rank(part)
        for subset in map(list, itertools.combinations(range(len(part)), rank)):
            beta = held.copy()
            if rank and (solution := solve_exactly(part[subset], rest[subset])) is not None:
                beta[free] = solution
            if _within(beta, ranges):
                yield beta


def _rank(matrix):
    # A column that depends on earlier ones gets no pivot, so its own coefficient stays 0 when it is the right side.
    return sum(solve_exactly(matrix, matrix[:, k])[k] == 1 for k in range(matrix.shape[1]))


def _choices(problem, unmatched):
    """For each bag, the rows that it may take. -1 is no row."""
    known = np.full(problem.n_rows, -1) if problem.known is None else problem.known
    for rows in map(range, problem.offsets[:-1], problem.offsets[1:]):
        yield [row for row in rows if known[row] == 1] or [row for row in rows if known[row]] + [-1] * unmatched


def _distinct(problem, rows):
    used = [problem.instance_ids[row] for row in rows if row >= 0]
    return len(set(used)) == len(used)


def assignments(problem, injective, unmatched=False):
    return [
        rows for rows in itertools.product(*_choices(problem, unmatched)) if not injective or _distinct(problem, rows)
    ]


def enumerate_optimum(
    problem, loss="l2", injective=False, intercept=True, coef_bound=None, bounds=None, ridge=0.0, unmatched_cost=None
):
    """The least objective in exact rational arithmetic, or None if no assignment exists."""
    exact = np.vectorize(Fraction, otypes=[object])
    features = exact(np.column_stack([problem.features] + [np.ones(problem.n_rows)] * intercept))
    labels = exact(np.repeat(problem.labels, problem.sizes))
    costs = exact(
        np.append(np.zeros(problem.n_rows) if problem.costs is None else problem.costs, unmatched_cost or 0.0)
    )
    shares = exact(np.ones(problem.n_bags) if problem.weights is None else problem.weights)
    shares /= shares.sum()
    default = (None, None) if coef_bound is None else (-coef_bound, coef_bound)
    ranges = [(bounds or {}).get(name, default) for name in problem.feature_names] + [(None, None)] * intercept
    if loss == "l1":
        choices = np.array(assignments(problem, injective, unmatched_cost is not None))
        if not len(choices):
            return None
        losses = (
            np.append(np.abs(labels - features @ beta), 0) + costs for beta in _vertices(features, labels, ranges)
        )
        return min(float((each.astype(float)[choices] @ shares.astype(float)).min()) for each in losses)

    table, options, best = (
        np.column_stack([features, labels]),
        list(_choices(problem, unmatched_cost is not None)),
        None,
    )
    penalties = [ridge] * problem.n_features + [0.0] * (intercept + 1)
    stack = [((), exact(np.diag(penalties)), 0)]
    while stack:
        rows, gram, paid = stack.pop()
        bag, least = len(rows), _least_squares(gram, ranges) + paid
        # More bags only add to the loss.
        if (injective and not _distinct(problem, rows)) or (best is not None and least >= best):
            continue
        if bag == problem.n_bags:
            best = least
        for row in options[bag] if bag < problem.n_bags else []:
            grown = gram + shares[bag] * np.outer(table[row], table[row]) if row >= 0 else gram
            stack.append(((*rows, row), grown, paid + shares[bag] * costs[row]))
    return None if best is None else float(best)
