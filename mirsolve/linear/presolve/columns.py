"""The sizes of each column's values, and the inner products of the columns.

Rounding of a given size is harmless in a column only if every assignment has far larger values there. So a column is
judged by its *floor*, and never by its typical or largest value.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints
from mirsolve.base.jit import kernel
from mirsolve.base.products import shifted_rows

# A value is wild if it lies this many times the column's scale from its centre.
WILD = 1e3
# A column is faint if its usual values are this many times its floor.
FAINT = 1e6
# Distances from the centre below this share of it set no scale.
RESIDUE = 1e-13
# Scaled values stay below this, so that products of a few of them are finite.
WIDEST = 1e40
CHUNK_ENTRIES, SAMPLE_ENTRIES = 2**18, 2**19
# Called between stretches of work, which it may end by raising.
Check = Callable[[], None]


def never() -> None:
    pass


class TableRows(NamedTuple):
    """Some rows of a table of features, which are never copied all at once."""

    features: Floats
    numbers: Ints
    offsets: Ints  # They cut `numbers` into bags, which may be empty.
    factors: Floats  # For each bag: what its residuals are multiplied by.
    forced: Flags  # For each bag: whether one of its rows must be primary.
    check: Check

    def chunks(self) -> Iterator[tuple[slice, Floats]]:
        width = self.features.shape[1] + 1
        size = max(CHUNK_ENTRIES // width, 4 * width)
        for start in range(0, len(self.numbers), size):
            self.check()
            yield slice(start, start + size), self.features.take(self.numbers[start : start + size], axis=0)


class Profile(NamedTuple):
    """Each field has an entry for each feature."""

    centre: Floats
    scale: Floats  # A usual distance from the centre, and a power of two. Wild values move neither.
    reach: Floats  # The largest distance from the centre.
    floor: Floats  # The primaries of any assignment have a value of this size, unless theirs are all 0.
    faint: Flags
    central_share: Floats  # Of the rows, those at the centre.

    @property
    def wild(self) -> Flags:
        return self.reach > WILD * self.scale


def profile_of(rows: TableRows, intercept: bool, ridge: float) -> Profile:
    width = rows.features.shape[1]
    low, high, floor = extents = np.zeros((3, width))
    _find_extents(rows.features, rows.numbers, rows.offsets, rows.factors, rows.forced, extents)
    floor = np.maximum(floor, ridge**0.5)
    stride = max(len(rows.numbers) // min(4096, SAMPLE_ENTRIES // width + 1), 1)
    sample = np.sort(rows.features[rows.numbers[::stride]], axis=0) if len(rows.numbers) else np.zeros((1, width))
    centre = sample[len(sample) // 2] * intercept
    scale = _usual_distance(sample, centre, np.maximum(high - centre, centre - low))
    # Subtracting a centre would round the small values away.
    faint = (np.abs(centre) + scale > FAINT * floor) & (floor > 0)
    if faint.any():
        scale, centre = np.where(faint, np.maximum(scale, np.abs(centre)), scale), np.where(faint, 0.0, centre)
    reach = np.maximum(high - centre, centre - low)
    scale = np.maximum(scale, np.maximum(reach / WIDEST, max(ridge**0.5, 1e-200)))
    scale = np.where((reach > 0) | (ridge > 0), np.exp2(np.round(np.log2(scale))), 1.0)
    return Profile(centre, scale, reach, floor, faint, (sample == centre).mean(axis=0))


def _usual_distance(sample: Floats, centre: Floats, reach: Floats) -> Floats:
    """The upper quartile of the distinct distances. A fill value counts once, however often it stands."""
    distances = np.sort(np.abs(sample - centre), axis=0)
    counted = distances > RESIDUE * np.abs(centre)
    counted[1:] &= distances[1:] > distances[:-1]
    ranks = counted.cumsum(axis=0)
    quartiles = (ranks > 3 * (ranks[-1] - 1) // 4).argmax(axis=0)
    return np.where(ranks[-1] > 0, distances[quartiles, np.arange(len(centre))], reach)


@kernel
def _find_extents(features: Floats, rows: Ints, offsets: Ints, factors: Floats, forced: Flags, extents: Floats) -> None:
    """Fill in each column's least value, greatest value and floor."""
    width = features.shape[1]
    least, least_nonzero = np.empty(width), np.empty(width)
    for k in range(width):
        extents[0, k] = extents[1, k] = features[rows[0], k] if len(rows) else 0.0
        least_nonzero[k] = np.inf
    for bag in range(len(factors)):
        for k in range(width):
            least[k] = np.inf
        for place in range(offsets[bag], offsets[bag + 1]):
            for k in range(width):
                value = features[rows[place], k]
                size = abs(value) * factors[bag]
                extents[0, k], extents[1, k] = min(extents[0, k], value), max(extents[1, k], value)
                least[k] = min(least[k], size)
                least_nonzero[k] = min(least_nonzero[k], size if size > 0.0 else np.inf)
        for k in range(width if forced[bag] else 0):
            extents[2, k] = max(extents[2, k], least[k])
    for k in range(width):
        extents[2, k] = max(extents[2, k], least_nonzero[k] if least_nonzero[k] < np.inf else 0.0)


def column_triangle(rows: TableRows, profile: Profile, ridge: float = 0.0, tamed: bool = False) -> Floats:
    """A matrix with the mean inner products of the scaled columns, and last the column of ones.

    Rows with large values count less, or they would squash all the others. If `tamed`, wild values count as central.
    """
    sizes, scale = np.diff(rows.offsets), np.append(profile.scale, 1.0)
    factors = np.repeat(rows.factors / np.sqrt(np.maximum(sizes, 1) * len(sizes)), sizes)
    penalties = np.diag(ridge**0.5 / scale)[: len(profile.scale) * (ridge > 0)]

    def blocks() -> Iterator[Floats]:
        for part, values in rows.chunks():
            scaled, shrinking = shifted_rows(values, profile.centre) / scale, np.ones(1)
            if (profile.reach > 30 * profile.scale).any():
                if tamed:
                    scaled[np.abs(scaled) > WILD] = 0.0
                shrinking = np.maximum(np.abs(scaled).max(axis=1) / 30, 1.0)
            scaled *= (factors[part] / shrinking)[:, None]
            yield scaled

    if len(factors) * len(scale) > CHUNK_ENTRIES:
        # The Gram matrix is quicker, but loses half the digits: use it only where every direction is strong.
        gram = sum((scaled.T @ scaled for scaled in blocks()), penalties.T @ penalties)
        if np.linalg.eigvalsh(gram)[0] > 1e-8 * np.trace(gram):
            return np.linalg.cholesky(gram).T.astype(np.float64)
    triangle: Any = penalties
    for scaled in blocks():
        triangle = np.linalg.qr(np.vstack([triangle, scaled]), mode="r")
    return triangle
