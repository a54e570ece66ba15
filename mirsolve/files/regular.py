"""Reading delimited text with Arrow, which is many times faster than `csv` but needs rows that are all alike."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mirsolve.arrays import Flags
from mirsolve.files.grid import Grid
from mirsolve.files.layout import Record
from mirsolve.files.source import Source
from mirsolve.tables.numbers import shown_marks
from mirsolve.tables.table import Parsed
from mirsolve.tables.threads import map_threaded

# With no mark shown, a character that no number holds lets only whole numbers through.
_MARKS = {"point": ".", "comma": ",", None: "\x01"}
_PLAIN = re.compile(r" *(-?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?)? *")
_SAMPLED_CELLS = 2000


def read_regular(source: Source, separator: str, head: Sequence[Record], ids: Collection[int] | None) -> Grid | None:
    """The rows from the first of `head` on, or None unless each is one line long and has as many cells as the rest.

    Columns that start with plain numbers are parsed as they are read, which halves time and memory. `ids` are
    columns whose text will be needed instead; None stands for any column of whole numbers.
    """
    data, first_line, width = source.data, head[0][0], len(head[0][1])
    start = sum(len(line.encode()) for line in islice(source.lines(), first_line - 1))
    quoted = data.find(b'"', start) >= 0
    if quoted and data.find(separator.encode() + b' "', start) >= 0:
        return None
    if separator == " " and data.find(b"\t", start) >= 0:
        return None
    names = [str(column) for column in range(width)]
    mark, numeric = _numeric_columns([cells for _, cells in head[: 1 + _SAMPLED_CELLS // width]], ids)

    def parse(numeric: Collection[int], wanted: Sequence[str] = ()) -> list[pa.ChunkedArray] | None:
        types = {name: pa.float64() if int(name) in numeric else pa.large_string() for name in names}
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)[start:]),
                pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 20, width << 14)),
                pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, newlines_in_values=quoted),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    include_columns=wanted,
                    null_values=[""],
                    decimal_point=_MARKS[mark],
                    check_utf8=False,
                ),
            ).columns
        except pa.ArrowInvalid:
            return None

    columns = parse(numeric) or (numeric and parse(()))
    if not columns:
        return None
    count = len(columns[0])
    if quoted and not _has_lines(source, start, count):
        return None
    doubtful = np.flatnonzero(_matches(columns[0], r"^\s*(#|$)"))
    if separator == " " and (len(doubtful) or any(_matches(column, "^$").any() for column in columns)):
        return None
    remarks = doubtful
    for place in range(1, width):
        if len(remarks):
            remarks = remarks[_matches(columns[place].take(remarks), r"^\s*$")]
    kept = np.ones(count, dtype=bool)
    kept[remarks] = False

    def series(column: pa.ChunkedArray) -> pd.Series:
        column = column.filter(kept) if len(remarks) else column
        return (
            pd.Series(column.to_numpy(), copy=False) if column.type == pa.float64() else pd.Series(column, dtype="str")
        )

    @cache
    def spelling(column: int) -> pd.Series:
        return series((parse((), [names[column]]) or [])[0])

    # Each column is let go as soon as it is converted, so that the next can use its memory.
    waiting = dict(enumerate(columns))
    columns.clear()
    converted = map_threaded(lambda place: series(waiting.pop(place)), range(width), count)
    parsed = Parsed(mark, spelling) if any(column.dtype.kind == "f" for column in converted) else None
    return Grid(converted, first_line + np.flatnonzero(kept), None, parsed)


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


def _matches(column: pa.ChunkedArray, pattern: str) -> Flags:
    """Which cells match a pattern that the empty cell matches, and no number."""
    found = column.is_null() if column.type == pa.float64() else pc.match_substring_regex(column, pattern)
    return found.to_numpy()


def _has_lines(source: Source, start: int, count: int) -> bool:
    """Whether the text from `start` on has `count` lines, so that no quote is left open at the end of one."""
    data = source.data
    characters = np.frombuffer(data, np.uint8)[start:-1]
    breaks = sum(np.count_nonzero(block == ord("\n")) for block in np.array_split(characters, len(data) // 2**20 + 1))
    # Arrow closes a quote that is open at the end of the file.
    last_line = data[data.rfind(b"\n", 0, len(data) - 1) + 1 :]
    return breaks + 1 == count and last_line.count(b'"') % 2 == 0
