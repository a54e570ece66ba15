"""Least squares on given primaries, by Givens rotations without square roots (Gentleman, 1973).

A factor is a (width, width + 1) array. Row k stands for the term
``factor[k, k] * (w[k] + factor[k, k + 1:width] . w[k + 1:] - factor[k, width]) ** 2`` of the loss, and is all zero
while no row has determined coordinate k.
"""

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import inner, kernel
from mirsolve.engine.bags import Bags

# A row opens a new direction only if it leaves the span of the earlier rows by more than this share of its size.
DEPENDENT = 1e-12


@inner
def givens_update(factor: Floats, updated: Floats, row: Floats, weight: float) -> float:
    """Write to `updated` (which may be `factor`) the factor with one more row, and return the rise in the least loss.

    `row` holds the features, then the label, and is overwritten.
    """
    width = len(factor)
    size = 0.0
    for k in range(width):
        size = max(size, abs(row[k]))
    leverage = 0.0
    for k in range(width):
        entry, diagonal = row[k], factor[k, k]
        if weight == 0.0 or (diagonal == 0.0 and entry * entry <= (DEPENDENT * size) ** 2 * (1.0 + leverage)):
            for column in range(k, width + 1):
                updated[k, column] = factor[k, column]
            continue
        grown = diagonal + weight * entry * entry
        inverse = 1.0 / grown
        keep, take = diagonal * inverse, weight * entry * inverse
        leverage += entry * entry * inverse / keep if diagonal > 0.0 else 0.0
        weight *= keep
        updated[k, k] = grown
        for column in range(k + 1, width + 1):
            old, new = factor[k, column], row[column]
            updated[k, column] = keep * old + take * new
            row[column] = new - entry * old
    return weight * row[width] * row[width]


@inner
def load_row(bags: Bags, bag: int, row: int, into: Floats) -> None:
    width = bags.features.shape[1]
    for k in range(width):
        into[k] = bags.features[row, k]
    into[width] = bags.labels[bag]


@inner
def minimise_factor(factor: Floats, limits: Floats, beta: Floats, reduced: Floats, scratch: Floats) -> float:
    """Move `beta` to the factor's minimum within the limits, by active sets, and return the factor's terms there.

    Undetermined coordinates keep their value. Returns NaN if it does not converge.
    `reduced` is shaped like the factor and `scratch` is (4, width + 1).
    """
    width = len(factor)
    row, step, held, gradient = scratch[0], scratch[1], scratch[2], scratch[3]
    # held: 0 is free, 1 is on a limit, 2 is on a limit that it could not usefully leave.
    for k in range(width):
        beta[k] = min(max(beta[k], -limits[k]), limits[k])
        held[k] = 0.0
    best, released, at_minimum = np.inf, -1, False
    for _ in range(20 * width + 20):
        for k in range(width):
            gradient[k] = 0.0
            for column in range(width + 1):
                reduced[k, column] = 0.0
        loss = 0.0
        for k in range(width):
            residual = factor[k, width] - beta[k]
            for column in range(k + 1, width):
                residual -= factor[k, column] * beta[column]
            loss += factor[k, k] * residual * residual
            for column in range(width):
                entry = factor[k, column] if column > k else 1.0 if column == k else 0.0
                gradient[column] -= factor[k, k] * residual * entry
                row[column] = 0.0 if held[column] else entry
            row[width] = residual
            if not at_minimum:
                givens_update(reduced, reduced, row, factor[k, k])
        if at_minimum:
            if loss < best * (1.0 - 1e-14):
                best = loss
                for k in range(width):
                    held[k] = min(held[k], 1.0)
            elif released >= 0 and held[released]:
                held[released] = 2.0
            released, pull = -1, 0.0
            for k in range(width):
                if held[k] == 1.0 and gradient[k] * np.sign(beta[k]) > pull:
                    released, pull = k, abs(gradient[k])
            if released < 0:
                return loss
            held[released], at_minimum = 0.0, False
            continue
        share, blocker = 1.0, -1
        for k in range(width - 1, -1, -1):
            step[k] = reduced[k, width]
            for column in range(k + 1, width):
                step[k] -= reduced[k, column] * step[column]
            if step[k] != 0.0:
                room = (limits[k] - np.sign(step[k]) * beta[k]) / abs(step[k])
                if room < share:
                    share, blocker = max(room, 0.0), k
        for k in range(width):
            beta[k] += share * step[k]
        at_minimum = blocker < 0
        if not at_minimum:
            beta[blocker], held[blocker] = np.sign(step[blocker]) * limits[blocker], 1.0
    return np.nan


@kernel
def fit_squares(bags: Bags, primaries: Ints, beta: Floats) -> float:
    """Move `beta` to the least-squares fit of the primaries, and return its loss (0 if that is not established)."""
    width = len(beta)
    factor, reduced, scratch = np.zeros((width, width + 1)), np.zeros((width, width + 1)), np.zeros((4, width + 1))
    loss = 0.0
    for bag in range(len(primaries)):
        load_row(bags, bag, primaries[bag], scratch[0])
        loss += givens_update(factor, factor, scratch[0], 1.0)
    loss += minimise_factor(factor, bags.limits, beta, reduced, scratch)
    return loss if loss > 0.0 else 0.0
