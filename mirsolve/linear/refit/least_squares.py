"""Least squares on given primaries, by Givens rotations without square roots (Gentleman, 1973).

A factor is a (width, width + 1) array. Row k stands for the term
``factor[k, k] * (w[k] + factor[k, k + 1:width] . w[k + 1:] - factor[k, width]) ** 2`` of the loss, and is all zero
while no row has determined coordinate k.
"""

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import inner, kernel
from mirsolve.engine.bags import Bags

# A direction whose squared entries stay below this could overflow the factor.
UNDERFLOW = 1e-120
REFINEMENTS = 3


@inner
def givens_update(factor: Floats, updated: Floats, row: Floats, weight: float, resolution: Floats) -> float:
    """Write to `updated` (which may be `factor`) the factor with one more row, and return the rise in the least loss.

    `row` holds the features, then the target, and is overwritten. An entry that would open a new direction is
    discarded only if it is within its column's resolution, since discarding can raise the least loss.
    """
    width = len(factor)
    for k in range(width):
        entry, diagonal = row[k], factor[k, k]
        grown = diagonal + weight * entry * entry
        if weight == 0.0 or (diagonal == 0.0 and grown <= max(resolution[k] * resolution[k], UNDERFLOW)):
            if resolution[k] * resolution[k] < UNDERFLOW and abs(entry) > resolution[k]:
                weight = 0.0  # Too small to hold and too large to discard: the rest of the row goes, which is safe.
            for column in range(k, width + 1):
                updated[k, column] = factor[k, column]
            continue
        inverse = 1.0 / grown
        keep, take = diagonal * inverse, weight * entry * inverse
        weight *= keep
        updated[k, k] = grown
        for column in range(k + 1, width + 1):
            old, new = factor[k, column], row[column]
            updated[k, column] = keep * old + take * new
            row[column] = new - entry * old
    return weight * row[width] * row[width]


@inner
def load_row(bags: Bags, row: int, into: Floats) -> None:
    width = bags.features.shape[1]
    for k in range(width):
        into[k] = bags.features[row, k]
    into[width] = bags.targets[row]


@inner
def minimise_factor(bags: Bags, factor: Floats, beta: Floats, reduced: Floats, scratch: Floats) -> float:
    """Move `beta` to the factor's minimum within the bounds, by active sets, and return that minimum.

    Undetermined coordinates keep their value. Returns NaN if it does not converge.
    `reduced` is shaped like the factor and `scratch` is (4, width + 1).
    """
    width, lower, upper = len(factor), bags.lower, bags.upper
    row, step, held, gradient = scratch[0], scratch[1], scratch[2], scratch[3]
    # held: 0 is free, 1 is on a bound, 2 is on a bound that it could not usefully leave.
    for k in range(width):
        beta[k] = min(max(beta[k], lower[k]), upper[k])
        held[k] = 0.0
    best, released, full_steps = np.inf, -1, 0
    for _ in range(30 * width + 30):
        for k in range(width):
            gradient[k] = 0.0
            for column in range(width + 1):
                reduced[k, column] = 0.0
        loss = least = 0.0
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
            least += givens_update(reduced, reduced, row, factor[k, k], bags.resolution)
        # A long step ends off the minimum by its own rounding, which a column with wild values magnifies.
        if full_steps and (loss <= least * (1.0 + 1e-12) or full_steps > REFINEMENTS):
            if least < best * (1.0 - 1e-14):
                best = least
                for k in range(width):
                    held[k] = min(held[k], 1.0)
            elif released >= 0 and held[released]:
                held[released] = 2.0
            released, pull = -1, 0.0
            for k in range(width):
                if held[k] == 1.0 and (gradient[k] if beta[k] >= upper[k] else -gradient[k]) > pull:
                    released, pull = k, abs(gradient[k])
            if released < 0:
                return least
            held[released], full_steps = 0.0, 0
            continue
        share, blocker = 1.0, -1
        for k in range(width - 1, -1, -1):
            step[k] = reduced[k, width]
            for column in range(k + 1, width):
                step[k] -= reduced[k, column] * step[column]
            if step[k] != 0.0:
                room = ((upper[k] if step[k] > 0.0 else lower[k]) - beta[k]) / step[k]
                if room < share:
                    share, blocker = max(room, 0.0), k
        for k in range(width):
            beta[k] = min(max(beta[k] + share * step[k], lower[k]), upper[k])
        full_steps = full_steps + 1 if blocker < 0 else 0
        if blocker >= 0:
            beta[blocker], held[blocker] = upper[blocker] if step[blocker] > 0.0 else lower[blocker], 1.0
    return np.nan


@kernel
def fit_squares(bags: Bags, primaries: Ints, beta: Floats) -> float:
    """Move `beta` to the least-squares fit of the primaries, and return its squares' sum, or 0 if in doubt."""
    width = len(beta)
    factor, reduced, scratch = np.zeros((width, width + 1)), np.zeros((width, width + 1)), np.zeros((4, width + 1))
    loss, resolution = 0.0, np.zeros(width)
    for k in range(width):
        # The factor's own rounding grows with the root of the rows that it has taken.
        resolution[k] = bags.resolution[k] * max(1.0, np.sqrt(len(primaries)) / 30)
    for bag in range(len(primaries)):
        load_row(bags, primaries[bag], scratch[0])
        loss += givens_update(factor, factor, scratch[0], 1.0, resolution)
    loss += minimise_factor(bags, factor, beta, reduced, scratch)
    return loss if loss > 0.0 else 0.0
