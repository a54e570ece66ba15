"""The data frames of any library, as pandas columns."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def as_pandas(value: Any) -> pd.DataFrame | None:
    """The same columns in pandas, or None if the value is no data frame."""
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, np.ndarray | list | tuple):
        return pd.DataFrame(value) if isinstance(value, np.ndarray) and value.dtype.names else None
    import narwhals

    if isinstance(value, pa.RecordBatch | pa.RecordBatchReader):
        value = pa.table(value)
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
