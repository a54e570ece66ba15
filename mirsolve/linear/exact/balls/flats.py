"""Directions along which the loss stays the same for ever, as it does for a rare 0/1 feature.

Of the best fits of an assignment, the search needs only the shortest, and that lies in the span of its rows. So a cell
closes if all rows with a part along some direction are out of reach, and the cell has a part along it throughout.
"""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints
from mirsolve.base.jit import inner, kernel
from mirsolve.engine.bags import Bags
from mirsolve.engine.blocks import blocks_of
from mirsolve.linear.exact.balls.space import Space
from mirsolve.linear.presolve.whitening import ENTRY_ROUNDING

# What is allowed for the rounding of a normal.
MARGIN = 1e-3


class Flats(NamedTuple):
    normals: Floats  # Unit vectors, in the search's coordinates.
    starts: Ints  # For each, a range of `crossing`:
    crossing: Ints  # the rows that have a part along it.
    rows: Floats  # Features in the search's coordinates, target, cost, and the bag's unmatched loss.

    @classmethod
    def none(cls, width: int) -> "Flats":
        return cls(np.empty((0, width)), np.zeros(1, np.int64), np.empty(0, np.int64), np.empty((0, width + 3)))


def with_flat_of(flats: Flats, bags: Bags, space: Space, cell: Floats, cutoff: float) -> Flats | None:
    """The flats and one more, if there is one that closes the cell."""
    if not len(rows := flats.rows):
        unmatched = np.repeat(blocks_of(bags).unmatched, bags.sizes)
        rows = np.column_stack([bags.features @ space.axes, bags.targets, bags.costs, unmatched])
    alive = np.empty(len(rows), bool)
    _find_alive(rows, space, cell, cutoff, alive)
    triangle = np.linalg.qr(np.vstack([bags.features[alive], np.zeros((bags.width, bags.width))]), mode="r")
    _, strengths, axes = np.linalg.svd(triangle)
    null = axes[strengths <= 1e-12 * strengths[0]].T
    if not null.size:
        return None
    inverse = np.linalg.inv(space.axes)
    direction = null @ np.linalg.lstsq(inverse @ null, cell[: bags.width])[0]
    # However the direction was found, a row is without a part along it only if that is so to the row's own rounding.
    # The finest resolution counts for all columns, or the doubt in one would hide the tiny values of another.
    rounding = (ENTRY_ROUNDING * np.abs(bags.features) + bags.resolution.min()) @ np.abs(direction)
    crossing, normal = np.flatnonzero(np.abs(bags.features @ direction) > rounding), inverse @ direction
    if not normal.any() or alive[crossing].any():
        return None
    normals = np.vstack([flats.normals, normal / np.linalg.norm(normal)])
    starts, crossing = np.append(flats.starts, flats.starts[-1] + len(crossing)), np.append(flats.crossing, crossing)
    return Flats(normals, starts, crossing, rows)


@inner
def _clearance(vectors: Floats, row: int, cell: Floats, doubt: float) -> float:
    """The product of the vector with the cell's box that is nearest to 0, if each entry is in this much doubt."""
    width, middle, swing = (len(cell) - 3) // 2, 0.0, 0.0
    for axis in range(width):
        entry, centre, half = vectors[row, axis], cell[axis], cell[width + axis]
        middle += entry * centre
        swing += abs(entry) * half + doubt * (abs(centre) + half)
    return max(middle - swing, 0.0) + min(middle + swing, 0.0)


@inner
def _is_alive(rows: Floats, row: int, space: Space, cell: Floats, cutoff: float) -> bool:
    """A primary loses no more than the cutoff and, in an optimum, no more than going unmatched would."""
    least = _clearance(rows, row, cell, space.slope) * cell[-3]
    room = np.sqrt(max(min(cutoff, rows[row, -1]) * (1 + 1e-9) - rows[row, -2], 0.0)) + space.error
    return least == 0.0 or abs(least) <= room + (rows[row, -3] if least > 0 else -rows[row, -3])


@kernel
def _find_alive(rows: Floats, space: Space, cell: Floats, cutoff: float, alive: Flags) -> None:
    for row in range(len(rows)):
        alive[row] = _is_alive(rows, row, space, cell, cutoff)


@inner
def lies_along_flat(flats: Flats, space: Space, cell: Floats, cutoff: float) -> bool:
    for flat in range(len(flats.normals)):
        if _clearance(flats.normals, flat, cell, MARGIN):
            for place in range(flats.starts[flat], flats.starts[flat + 1]):
                if _is_alive(flats.rows, flats.crossing[place], space, cell, cutoff):
                    break
            else:
                return True
    return False
