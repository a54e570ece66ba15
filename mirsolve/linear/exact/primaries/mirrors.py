"""Clusterwise regression: each bag has a row for each of K lines, and renumbering the lines changes no loss.

So of the K! mirror images of a solution, the search needs only one. The symmetry is checked on the user's own numbers,
with no tolerance.
"""

from collections import Counter

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.data.objective import UNMATCHED
from mirsolve.linear.run import Run

# A set of lines must fit in one integer.
MOST_LINES = 62


def find_lines(run: Run) -> Ints:
    """For each row of the run's bags, its line as a bit, or 0 if it has none. Empty unless the lines are alike."""
    design, bags, none = run.design, run.bags, np.empty(0, np.int64)
    problem, objective, frame = design.problem, design.objective, design.frame
    if bags is not design.bags or bags.injective or np.isfinite([frame.lower, frame.upper]).any():
        return none
    places = np.flatnonzero(design.rows != UNMATCHED)
    count, rows = len(places) // problem.n_bags, design.rows[places]
    if not 2 <= count <= MOST_LINES or problem.features[rows[:count]].all():
        return none
    if (np.diff(np.searchsorted(rows, problem.offsets)) != count).any():
        return none
    if problem.costs is not None and np.ptp(problem.costs[rows].reshape(-1, count), axis=1).any():
        return none
    features = problem.features[rows].reshape(problem.n_bags, count, -1) + 0.0  # Adding 0 turns -0 into 0.
    lines = _guess_lines(features)
    if (np.sort(lines, axis=1) != np.arange(count)).any():
        return none
    in_order = np.take_along_axis(features, lines.argsort(axis=1)[:, :, None], axis=1)
    if not _are_alike(in_order, objective.intercept, objective.ridge > 0):
        return none
    bits = np.zeros(len(bags.features), np.int64)
    bits[places] = 1 << lines.ravel()
    return bits


def _guess_lines(features: Floats) -> Ints:
    """Columns that vary within bags share a line if they are ever non-zero together. Rows of zeros form another."""
    filled = (features != 0) & (features != features[:, :1]).any(axis=(0, 1))
    filled = filled.reshape(-1, features.shape[2])
    lines, groups = np.zeros(len(filled), np.int64), np.arange(filled.shape[1])
    for _ in range(filled.shape[1]):
        before, lines = lines, np.where(filled, groups, len(groups)).min(axis=1)
        if (before == lines).all():
            break
        groups = np.where(filled, lines[:, None], len(groups)).min(axis=0)
    return np.unique(lines, return_inverse=True)[1].reshape(features.shape[:2])


def _are_alike(features: Floats, intercept: bool, penalised: bool) -> bool:
    """Whether each column is shared by all lines, or belongs to one, and all lines have the same columns.

    One line may lack a column that is also shared, as a base level does: it is the shared one less the others'.
    That changes the sizes of the coefficients, though, and so it does not hold under a ridge.
    """
    count = features.shape[1]
    shared = {np.ones(len(features)).tobytes()} if intercept else set()
    owned: dict[bytes, Counter[int]] = {}
    for column in features.transpose(2, 1, 0):
        filled = np.flatnonzero(column.any(axis=1))
        if (column == column[0]).all():
            shared.add(column[0].tobytes())
        elif len(filled) == 1:
            owned.setdefault(column[filled[0]].tobytes(), Counter())[int(filled[0])] += 1
        else:
            return False
    if penalised:
        return all(len(copies) == count and len(set(copies.values())) == 1 for copies in owned.values())
    return all(len(copies) + (values in shared) >= count for values, copies in owned.items())
