"""Rows of text cells to a table, for text files and worksheets."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mirsolve.base.arrays import Flags, Ints
from mirsolve.base.errors import InputError
from mirsolve.data.tables import Table
from mirsolve.data.tables.size import check_size
from mirsolve.data.tables.table import Parsed, as_spelt, cell_text
from mirsolve.files.layout import Record, trimmed

_BATCH_ROWS = 4096


@dataclass
class Grid:
    """Columns, each row's line, and each row's number of cells where that varies. Columns are text unless `parsed`."""

    columns: list[pd.Series]
    lines: Ints
    widths: Ints | None
    parsed: Parsed | None = None

    def texts(self, column: int) -> pd.Series:
        return as_spelt(self.columns, column, self.parsed)


def collect(source: str, records: Iterator[Record], header: Record | None) -> Grid:
    """Gather rows of any lengths into columns, a batch at a time so that few cells are Python objects at once."""
    chunks: list[list[pa.Array]] = []
    lines: list[int] = []
    widths: list[int] = []
    while batch := list(islice(records, _BATCH_ROWS)):
        rows = [cells for _, cells in batch]
        if not chunks:
            # One cell more than expected shows a row to be too long; further ones would only take up memory.
            most = max(len(header[1]) if header else 0, len(rows[0])) + 1
            chunks = [[] for _ in range(most)]
        check_size(len(lines) + len(rows), most - 4, source)
        for line, cells in batch:
            if len(cells) > most and len(trimmed(cells)) > most:
                raise _too_long(source, line, trimmed(cells), len(header[1]) if header else most - 1)
        for column, texts in zip_longest(chunks, islice(zip_longest(*rows, fillvalue=""), most)):
            column.append(pa.array(texts or [""] * len(rows), pa.large_string()))
        lines += [line for line, _ in batch]
        widths += map(len, rows)
    return Grid(
        [pd.Series(pa.chunked_array(column), dtype="str") for column in chunks], np.array(lines), np.array(widths)
    )


def make_table(source: str, header: Record | None, grid: Grid, unit: str = "line", **details: Any) -> Table:
    columns = grid.columns
    names = None if header is None else header[1]
    while len(columns) > len(names or ()) and not filled(columns[-1]).any():
        columns = columns[:-1]
    width = len(columns) if names is None else len(names)
    if names is None and grid.widths is not None and len(grid.widths):
        width = min(width, int(np.bincount(grid.widths).argmax()))
    if len(columns) > width:
        row = int(np.logical_or.reduce([filled(column) for column in columns[width:]]).argmax())
        cells = trimmed(
            [cell_text(column.iloc[row]) for column in columns[:width]]
            + [grid.texts(column)[row] for column in range(width, len(columns))]
        )
        raise _too_long(source, grid.lines[row], cells, width, unit)
    if len(columns) < width:
        columns = columns + [pd.Series("", index=range(len(grid.lines)), dtype="str")] * (width - len(columns))
    return Table(
        source,
        names,
        columns,
        pd.Index(grid.lines, name=unit),
        header_line=header[0] if header else None,
        cut_short=None if grid.widths is None else grid.widths < width,
        parsed=grid.parsed,
        **details,
    )


def filled(cells: pd.Series) -> Flags:
    return (cells.notna() if cells.dtype.kind == "f" else cells.str.strip() != "").to_numpy(dtype=bool)


def _too_long(source: str, line: int, cells: list[str], width: int, unit: str = "line") -> InputError:
    return InputError(
        f"{source}, {unit} {line}: the row has {len(cells)} cells but the table has {width} columns; the last is "
        f"{cells[-1][:60]!r}. Remove the extra cell, name its column, or quote text that holds the separator."
    )
