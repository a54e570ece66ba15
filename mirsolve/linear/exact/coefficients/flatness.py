"""Whether the loss can stay the same along some direction out of a box, so that no bound will close it."""

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.jit import inner
from mirsolve.linear.exact.coefficients.candidates import (
    MOST_SCALE,
    REACH,
    SIZES,
)
from mirsolve.linear.exact.coefficients.explorer import Explorer

# Instances this close to a subspace, for their size, count as lying in it. That affects speed alone.
IN_SPAN = 1e-3


@inner
def is_flat(explorer: Explorer, cutoff: float) -> bool:
    """Whether some rows cannot be primary in the box, and the others nearly fail to span the features.

    A row cannot be if its own loss exceeds the cutoff, or (unless injective) that of another in its bag.
    """
    box, span, rows, offsets = explorer.box, explorer.span, explorer.rows, explorer.offsets
    width, rank, excluded = len(span), 0, False
    root = 1.0 / explorer.power
    for bag in range(len(offsets) - 1):
        limit = (cutoff * box[SIZES, MOST_SCALE]) ** root
        for sweep in range(2):
            for row in range(offsets[bag], offsets[bag + 1]):
                residual, radius = 0.0, rows[row, width + 1] * box[SIZES, REACH]
                for k in range(width + 1):
                    residual += rows[row, k] * box[0, k]
                    radius += abs(rows[row, k]) * box[1, k]
                if sweep == 0:
                    if not explorer.injective:
                        cost = rows[row, width + 2] * box[SIZES, MOST_SCALE]
                        limit = min(limit, abs(residual) + radius + (cost**root if cost else 0.0))
                    continue
                explorer.survivors[row] = abs(residual) - radius <= limit
                excluded |= not explorer.survivors[row]
                if explorer.survivors[row] and _extends_span(rows[row], span, rank):
                    rank += 1
                    if rank == width:
                        return False
    for unused in range(rank, width):
        for k in range(width):
            span[unused, k] = 0.0
    return excluded


@inner
def _extends_span(row: Floats, span: Floats, rank: int) -> bool:
    """Write the row's direction outside the first `rank` rows of `span` to the next, if it has one worth the name."""
    width, size, rest = len(span), 0.0, 0.0
    for k in range(width):
        span[rank, k] = row[k]
        size += row[k] * row[k]
    for earlier in range(rank):
        overlap = 0.0
        for k in range(width):
            overlap += span[earlier, k] * span[rank, k]
        for k in range(width):
            span[rank, k] -= overlap * span[earlier, k]
    for k in range(width):
        rest += span[rank, k] * span[rank, k]
    inverse = 1.0 / np.sqrt(rest)
    for k in range(width):
        span[rank, k] *= inverse
    return rest > IN_SPAN * IN_SPAN * size
