"""What users hold in memory: the data frames of any library, and dense, masked or sparse arrays."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mirsolve.base.arrays import Flags, Floats
from mirsolve.base.errors import InputError
from mirsolve.data.tables.size import check_size


def as_pandas(value: Any) -> pd.DataFrame | None:
    """The same columns in pandas, or None if the value is no data frame."""
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, np.ndarray | list | tuple):
        return pd.DataFrame(value) if isinstance(value, np.ndarray) and value.dtype.names else None
    import narwhals

    frame = narwhals.from_native(value, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        return None
    table = frame.to_arrow()
    return pd.DataFrame(dict(zip(table.column_names, map(arrow_cells, table.columns), strict=True)), copy=False)


def arrow_cells(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_dictionary(column.type):
        return arrow_cells(column.cast(column.type.value_type)).astype("category")
    # As floats, long whole-number ids beside a null would lose digits.
    whole = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()} if column.null_count else {}
    return column.to_pandas(types_mapper=whole.get)


def instance_rows(rows: Any, what: str) -> Floats:
    """An array of floats. A masked row is no instance, and a masked cell in another row is a missing value."""
    if hasattr(rows, "toarray"):
        check_size(rows.shape[0], rows.shape[-1], what)
        rows = rows.toarray()
    if np.ma.isMaskedArray(rows) and rows.ndim == 2:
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
