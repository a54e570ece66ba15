"""Dense, masked and sparse arrays as floats."""

from typing import Any

import numpy as np

from mirsolve.base.arrays import Flags, Floats
from mirsolve.base.errors import InputError


def instance_rows(rows: Any, what: str) -> Floats:
    """An array of floats. A masked row is no instance, and a masked cell in another row is a missing value."""
    if hasattr(rows, "toarray"):
        rows = rows.toarray()
    if isinstance(rows, np.ma.MaskedArray) and rows.ndim == 2:
        kept = unmasked_rows(rows)
        if len(holes := np.argwhere(np.ma.getmaskarray(rows) & kept[:, None])):
            raise InputError(f"{what}: the cell {holes[0].tolist()} is masked. Fill it in, or mask its whole row.")
        rows = rows.data[kept]
    return floats(rows, what)


def unmasked_rows(rows: Any) -> Flags:
    return ~np.asarray(np.ma.getmaskarray(rows).all(axis=-1))


def floats(values: Any, what: str) -> Floats:
    """Masked values become NaN."""
    try:
        if np.ma.isMaskedArray(values):
            return np.ma.filled(values.astype(np.float64), np.nan)
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of numbers: {error}") from error


def bag_values(values: Any, what: str) -> Floats:
    """One number a bag, which may come as a column."""
    vector = floats(values, what)
    return vector[:, 0] if vector.shape[1:] == (1,) else vector
