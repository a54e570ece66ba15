"""Each column of a table as numbers or as words."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from mirsolve.base.arrays import LARGEST_VALUE, Flags, Floats
from mirsolve.data.tables.left_out import LOG
from mirsolve.data.tables.numbers import holds_numbers, plain_numbers, read_numbers
from mirsolve.data.tables.table import CellError, Table, is_text

# Numbers with NaN, or text with "", where a cell is missing.
Values: TypeAlias = Floats | pd.Series
_MOST_ADVISED_LEVELS = 50
# With fewer cells to an item the time goes to Python, which threads do not share out.
_THREADED_CELLS = 30_000
_MOST_THREADS = 8


def read_columns(
    table: Table, columns: Iterable[int], *, numeric: Mapping[int, str], words: Collection[int]
) -> dict[int, Values]:
    """Read columns as what they hold, except for those known to be `words`, or `numeric` (with advice for a word)."""
    values: dict[int, Values] = {}
    columns, advice = list(columns), dict(numeric)
    table.refuse_faults(columns)
    words = {*words, *(_categories(table) - set(numeric))}
    texts = [column for column in columns if column not in words and is_text(table.columns[column])]
    found = map_threaded(lambda column: plain_numbers(table.columns[column]), texts, len(table.places))
    plain = {column: numbers for column, numbers in zip(texts, found, strict=True) if numbers}
    for column in columns:
        if column not in words and (typed := _typed_column(table.columns[column])) is not None:
            values[column] = typed
        elif column not in plain and column not in numeric:
            cells = table.texts(column)
            if column in words or not holds_numbers(cells):
                values[column] = cells.mask(cells.isin(("?", "#NULL!")), "")
            else:
                advice[column] = _advice_on_stray(table, column, cells)
    values |= read_numbers(table, sorted(set(columns) - set(values)), plain, advice)
    map_threaded(lambda column: _refuse_huge(table, column, values[column]), columns, len(table.places))
    return {column: values[column] for column in columns}


def map_threaded(work: Callable[[int], Any], items: Sequence[int], cells_each: int) -> list[Any]:
    """Spread work on the columns or rows of a large table over the cores. Arrow and NumPy release the GIL."""
    if cells_each < _THREADED_CELLS or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        return list(pool.map(work, items))


def _categories(table: Table) -> set[int]:
    return {column for column, cells in enumerate(table.columns) if isinstance(cells.dtype, pd.CategoricalDtype)}


def _typed_column(cells: pd.Series) -> Floats | None:
    """The values, if the source has typed them all as numbers."""
    numeric = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")
    if cells.dtype.kind in "biuf" or (not is_text(cells) and pd.api.types.infer_dtype(cells) in numeric):
        with suppress(OverflowError):
            return cells.to_numpy(dtype=np.float64, na_value=np.nan)
    return None


def _advice_on_stray(table: Table, column: int, cells: pd.Series) -> str:
    name = table.option_name(column)
    # One level for each value of a measurement would fit anything.
    measured = cells.nunique() > _MOST_ADVISED_LEVELS or cells.str.fullmatch(r"-?[0-9]*[.,][0-9]+").any()
    return (
        f"Correct it; or, for the whole column, add --ignore {name}{'' if measured else f' or --categorical {name}'}."
    )


def _refuse_huge(table: Table, column: int, found: Values) -> None:
    if isinstance(found, np.ndarray) and max(np.fmax.reduce(found), -np.fmin.reduce(found)) > LARGEST_VALUE:
        row = int((np.abs(found) > LARGEST_VALUE).argmax())
        size = "infinite" if np.isinf(found[row]) else f"beyond {LARGEST_VALUE:g} in size"
        raise table.error(row, column, f"{table.cell(row, column)} is {size}. Correct it, or remove the row.")


def clean_frame(table: Table) -> pd.DataFrame:
    """The named columns, as floats where they hold numbers. A fault in a column matters only once that is used."""
    columns = [column for column, name in enumerate(table.names) if name]
    words = {column for column in columns if table.names[column].lower() in ("bag", "instance")}
    words |= set(table.defaults.get("categorical", ()))
    words |= {column for column in columns if _has_leading_zeros(table.columns[column])}
    values: dict[int, Values] = {}
    while not values:
        try:
            values = read_columns(table, columns, numeric={}, words=words)
        except CellError as error:
            if error.column in words:
                columns.remove(error.column)
                LOG.warning("%s The column is left out.", error)
            words.add(error.column)
        if not columns:
            raise table.header_error("no column has both a name and plain values. Name the columns in a header.")
    frame = {
        column: cells if isinstance(cells, np.ndarray) else cells.mask(cells == "") for column, cells in values.items()
    }
    for column in frame.keys() & {*table.defaults.get("categorical", ()), *_categories(table)}:
        frame[column] = pd.Categorical(frame[column])
    return table.to_frame(frame)


def _has_leading_zeros(cells: pd.Series) -> bool:
    whole = is_text(cells) and not cells.iloc[:16].str.fullmatch(r"-?[0-9]*[.,][0-9]+").any()
    return whole and bool(cells.str.fullmatch("0[0-9]+").any())


def missing_cells(values: Values) -> Flags:
    return np.isnan(values) if isinstance(values, np.ndarray) else (values == "").to_numpy(dtype=bool)


def refuse_missing(table: Table, missing: Mapping[int, Flags], remedy: str) -> None:
    """Raise for the first row that has a missing cell."""
    firsts = [(int(rows.argmax()), column) for column, rows in missing.items() if rows.any()]
    if not firsts:
        return
    row, column = min(firsts)
    if missing[column].all():
        raise table.error(
            row, column, f"the column has no values. Fill it in, or add --ignore {table.option_name(column)}."
        )
    if table.cut_short is not None and table.cut_short[row]:
        fault = "the row has too few cells"
    elif table.cell(row, column) == "'nan'":
        # A blank cell is NaN too, once it has been in a DataFrame.
        fault = "the cell is empty or NaN"
    else:
        fault = "the cell is empty" if table.cell(row, column) == "''" else f"{table.cell(row, column)} is no value"
    count = int(missing[column].sum())
    others = f" ({count:,} rows lack this column)" if count > 1 else ""
    if "--drop-incomplete" in remedy and count > max(2, len(table.places) / 2):
        # Leaving out the rows would lose most of the table.
        remedy = f"Fill them in, or leave the column out, as with --ignore {table.option_name(column)}."
    raise table.error(row, column, f"{fault}{others}. {remedy}")
