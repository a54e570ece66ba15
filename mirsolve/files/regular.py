"""Reading delimited text with Arrow, which is many times faster than `csv` but needs rows that are all alike."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from itertools import islice, pairwise
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mirsolve.base.arrays import Flags, Floats, offsets_from_sizes
from mirsolve.data.tables.numbers import shown_marks
from mirsolve.data.tables.table import Parsed
from mirsolve.data.tables.threads import map_threaded
from mirsolve.files.grid import Grid
from mirsolve.files.layout import Record
from mirsolve.files.source import Source

Cells: TypeAlias = Floats | pa.ChunkedArray

# With no mark shown, a character that no number holds lets only whole numbers through.
_MARKS = {"point": ".", "comma": ",", None: "\x01"}
_PLAIN = re.compile(r" *(-?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?)? *")
_SAMPLED_CELLS = 2000
_BLOCK_BYTES = 1 << 21


def read_regular(source: Source, separator: str, head: Sequence[Record], ids: Collection[int] | None) -> Grid | None:
    """The rows from the first of `head` on, or None unless each is one line long and has as many cells as the rest.

    Columns that start with plain numbers are parsed as they are read, which halves time and memory. `ids` are
    columns whose text will be needed instead; None stands for any column of whole numbers.
    """
    first_line, width = head[0][0], len(head[0][1])
    start = sum(len(line.encode()) for line in islice(source.lines(), first_line - 1))
    mark, numeric = _numeric_columns([cells for _, cells in head[: 1 + _SAMPLED_CELLS // width]], ids)
    blocks = _Blocks(source, start, separator, width, _MARKS[mark])
    columns = blocks.parse(range(width), numeric) or (numeric and blocks.parse(range(width)))
    if not columns:
        return None

    remarks = np.flatnonzero(_matches(columns[0], r"^\s*(#|$)"))
    if separator == " " and (len(remarks) or any(_matches(column, "^$").any() for column in columns)):
        return None
    for column in columns[1:]:
        if len(remarks):
            remarks = remarks[_matches(column.take(remarks), r"^\s*$")]
    kept = np.delete(np.arange(blocks.rows[-1]), remarks)

    def series(column: Cells) -> pd.Series:
        column = column.take(kept) if len(remarks) else column
        return pd.Series(column, dtype=None if isinstance(column, np.ndarray) else "str", copy=False)

    @cache
    def spelling(column: int) -> pd.Series:
        return series((blocks.parse([column]) or [])[0])

    parsed = Parsed(mark, spelling) if any(isinstance(column, np.ndarray) for column in columns) else None
    return Grid(map_threaded(series, columns, len(kept)), first_line + kept, None, parsed)


class _Blocks:
    """Text cut at line breaks. Each block's numbers go straight to their places, so no second copy is ever held."""

    def __init__(self, source: Source, start: int, separator: str, width: int, mark: str) -> None:
        self.data, self.separator, self.width, self.mark = source.data, separator, width, mark
        end, step = len(self.data), max(_BLOCK_BYTES, width * _BLOCK_BYTES >> 7)
        cuts = [start]
        while cuts[-1] < end:
            cuts.append(self.data.find(b"\n", cuts[-1] + step) + 1 or end)
        self.spans = list(pairwise(cuts))
        characters = np.frombuffer(self.data, np.uint8)
        breaks = [np.count_nonzero(characters[first : last - 1] == ord("\n")) for first, last in self.spans]
        self.rows = offsets_from_sizes(np.add(breaks, 1))

    def parse(self, wanted: Sequence[int], numeric: Collection[int] = ()) -> list[Cells] | None:
        """The wanted columns, as floats if they are `numeric`; None if a row is irregular or a number is not plain."""
        if self.rows[-1] * (self.width - 1) > len(self.data):
            # There are too few separators to go round, so nothing is allocated for them.
            return None
        numbers = {column: np.empty(self.rows[-1]) for column in numeric}
        names = [str(column) for column in range(self.width)]
        conversion = pyarrow.csv.ConvertOptions(
            column_types={names[column]: pa.float64() if column in numbers else pa.large_string() for column in wanted},
            include_columns=[names[column] for column in wanted],
            null_values=[""],
            decimal_point=self.mark,
            check_utf8=False,
        )

        def parse_block(block: int) -> dict[int, pa.ChunkedArray]:
            columns = dict(zip(wanted, self._read(block, names, conversion), strict=True))
            for column, values in numbers.items():
                cells, part = columns.pop(column), values[self.rows[block] : self.rows[block + 1]]
                part[:] = cells.to_numpy()
                if np.count_nonzero(np.isnan(part)) > cells.null_count:
                    raise pa.ArrowInvalid("NaN would pass for a blank")
            return columns

        try:
            texts = map_threaded(parse_block, range(len(self.spans)), self.rows[1] * self.width)
        except pa.ArrowInvalid:
            return None
        return [
            numbers[column]
            if column in numbers
            else pa.chunked_array([chunk for block in texts for chunk in block[column].chunks])
            for column in wanted
        ]

    def _read(self, block: int, names: list[str], conversion: pyarrow.csv.ConvertOptions) -> list[pa.ChunkedArray]:
        data, (first, last) = self.data, self.spans[block]
        if self.separator == " " and data.find(b"\t", first, last) >= 0:
            raise pa.ArrowInvalid("tabs among spaces")
        quoted = data.find(b'"', first, last) >= 0
        if quoted:
            # Arrow keeps a quote that follows a space, and closes one that is open at the end.
            last_line = data[max(first, data.rfind(b"\n", first, last - 1)) : last]
            if data.find(self.separator.encode() + b' "', first, last) >= 0 or last_line.count(b'"') % 2:
                raise pa.ArrowInvalid("a quote out of place")
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[first:last]),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=min(last - first + 1, 1 << 30)),
            pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False, newlines_in_values=quoted),
            conversion,
        )
        if table.num_rows != self.rows[block + 1] - self.rows[block]:
            raise pa.ArrowInvalid("rows are not lines")
        return table.columns


def _numeric_columns(rows: Sequence[Sequence[str]], ids: Collection[int] | None) -> tuple[str | None, set[int]]:
    """The decimal mark that these rows prove, and the columns that hold plain numbers in all of them."""
    plain = {
        column: cells
        for column, cells in enumerate(zip(*rows, strict=False))
        if column not in (ids or ()) and any(cells) and all(map(_PLAIN.fullmatch, cells))
    }
    marked = {column for column, cells in plain.items() if re.search("[.,]", "".join(cells))}
    marks = shown_marks(cell.strip() for column in marked for cell in plain[column])
    if len(marks) != 1:
        return None, set() if ids is None else plain.keys() - marked
    return marks.pop(), marked if ids is None else set(plain)


def _matches(column: Cells, pattern: str) -> Flags:
    """Which cells match a pattern that the empty cell matches, and no number."""
    return np.isnan(column) if isinstance(column, np.ndarray) else pc.match_substring_regex(column, pattern).to_numpy()
