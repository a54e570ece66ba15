"""What linear rows imply about the range and the size of each variable."""

import numpy as np
from scipy import sparse

from mirsolve.base.arrays import Flags, Floats
from mirsolve.engine.milp.program import RowSet

PASSES = 4
EPSILON = float(np.finfo(np.float64).eps)


def implied_ranges(rows: RowSet, lower: Floats, upper: Floats, integer: Flags) -> tuple[Floats, Floats]:
    """Ranges that every solution keeps, rounded outwards. If the ends of one cross, there is no solution."""
    ends = np.append(rows.upper, -rows.lower)
    matrix = sparse.vstack([rows.matrix, -rows.matrix], format="csr")[np.flatnonzero(ends < np.inf)].tocoo()
    row, column, factors, ends = matrix.row, matrix.col, matrix.data, ends[ends < np.inf][matrix.row]
    others, lower, upper = np.bincount(row)[row] - 1, lower.copy(), upper.copy()
    for _ in range(PASSES):
        # In a row that is at most its end, each term is at most the end less the least of the other terms.
        least = factors * np.where(factors > 0, lower[column], upper[column])
        unbounded = np.isinf(least)
        least[unbounded] = 0.0
        rounding = 2 * EPSILON * others * (np.bincount(row, np.abs(least))[row] + np.abs(ends))
        most = ends - (np.bincount(row, least)[row] - least) + rounding
        most[np.bincount(row, unbounded)[row] > unbounded] = np.inf
        np.minimum.at(upper, column[factors > 0], (most / factors)[factors > 0])
        np.maximum.at(lower, column[factors < 0], (most / factors)[factors < 0])
        lower[integer], upper[integer] = np.ceil(lower[integer] - 1e-9), np.floor(upper[integer] + 1e-9)
        # Ends that cross by rounding alone are one value.
        touching = (lower > upper) & np.isclose(lower, upper, rtol=1e-12, atol=0)
        lower[touching] = upper[touching]
        if (lower > upper).any():
            break
    return lower, upper


def typical_sizes(rows: RowSet, sizes: Floats, largest: Floats, integer: Flags) -> Floats:
    """Fill in the sizes that are NaN, so that each variable's terms match those beside it, whatever its units.

    None exceeds the `largest` value of its variable. Integers, which often carry a big M, set sizes only as a last
    resort, and the rows' ends after them.
    """
    factors, ends = abs(rows.matrix), np.abs([rows.lower, rows.upper])
    inverses = sparse.csr_array((1 / factors.data, factors.indices, factors.indptr), factors.shape)
    sizes = np.where(integer, 1.0, np.minimum(sizes, largest))
    for sources, floors in ((~integer, 0.0), (True, 0.0), (True, np.where(ends < np.inf, ends, 0.0).max(axis=0))):
        while factors.nnz:
            terms = factors.multiply(np.nan_to_num(sizes) * sources).max(axis=1).toarray().ravel()
            matching = inverses.multiply(np.maximum(terms, floors)[:, None]).max(axis=0).toarray().ravel()
            if not (found := np.isnan(sizes) & (matching > 0)).any():
                break
            sizes[found] = np.minimum(matching, largest)[found]
    return np.where(sizes > 0, sizes, np.where((largest > 0) & (largest < np.inf), largest, 1.0))
