"""When residuals are as small as the rounding of the data, so that no other solution can be told to be better."""

import numpy as np

from mirsolve.base.arrays import Floats

# A few roundings of a double.
ROUNDING = 1e-15
# Labels that came out of a longer computation are off by this share of their median deviation.
COMPUTED = 1e-13
# Columns written with this many significant digits were rounded. Shorter numbers, and whole ones, are taken as exact.
WRITTEN_DIGITS = range(7, 16)
# However coarse the data, no fit is exact whose residuals exceed this share of the labels' spread.
LOOSEST_FIT = 1e-6
SAMPLED_ROWS = 200


def is_exact_fit(residuals: Floats, terms: Floats, table: Floats, factors: Floats, label_scale: float) -> bool:
    """Each residual is computed from a row of `table`, whose last column is the label, by these `factors`.

    `terms` holds, for each residual, the summed sizes of the numbers that were added up.
    """
    if not np.abs(residuals).max(initial=0.0) <= LOOSEST_FIT * label_scale:
        return False
    if not residuals.any():
        return True
    # A fit spreads the rounding of its typical row over the others.
    rounding = ROUNDING * (terms + np.median(terms[table[:, -1] != 0] if table[:, -1].any() else terms))
    rounding += COMPUTED * np.median(np.abs(table[:, -1] - np.median(table[:, -1])))
    rounding += np.linalg.norm(factors * _last_places(table)) / 2
    return bool(np.mean((residuals / rounding.clip(1e-300)).clip(-1e100, 1e100) ** 2) <= 1)


def _last_places(table: Floats) -> Floats:
    """For each column that was written short or held in single precision, the last place of its larger values."""
    sample = np.abs(table[:: len(table) // SAMPLED_ROWS + 1])
    places = 10.0 ** np.floor(np.log10(sample.clip(1e-250)) + 1)
    digits = np.full(table.shape[1], np.inf)
    for count in range(WRITTEN_DIGITS.stop - 1, WRITTEN_DIGITS.start - 2, -1):
        scaled = sample / places * 10.0**count
        digits[(np.abs(scaled - np.rint(scaled)) <= 5e-16 * scaled).all(axis=0)] = count
    single = (sample.clip(max=1e38).astype(np.float32) == sample).all(axis=0)
    rounded = (digits >= WRITTEN_DIGITS.start) & (sample != np.rint(sample)).any(axis=0)
    return rounded * np.where(single, 2.0**-23 * sample.max(axis=0), places.max(axis=0) * 10.0**-digits)
