"""Splitting delimited text into cells with Arrow, and keeping each row's line number. Every cell stays text."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mirsolve.base.arrays import Flags, Ints
from mirsolve.data.tables.size import check_size
from mirsolve.files.layout import Record, is_remark, too_long, trimmed
from mirsolve.files.source import Source, parsing

_QUOTED = rb'("(?:[^"]|"")*+"?)'
_BLOCK_BYTES = 1 << 20


class Grid(NamedTuple):
    """Columns of text, and each row's line and number of cells."""

    columns: list[pd.Series]
    lines: Ints
    widths: Ints


class _Piece(NamedTuple):
    """The rows of one width, and their positions among all rows."""

    rows: Ints
    cells: pa.Table


def split_records(text: bytes, separator: str) -> list[Record]:
    """The rows of a short text that hold anything."""
    pieces = _pieces(_unpadded(text, separator), separator, 1, quoted=True)
    lines = _line_offsets(pieces) + 1
    rows = sorted(
        (int(line), [cell or "" for cell in cells])
        for piece in pieces
        for line, *cells in zip(lines[piece.rows], *piece.cells.to_pydict().values(), strict=True)
    )
    return [(line, cells) for line, cells in rows if not is_remark(cells)]


def split_columns(
    source: Source, separator: str, first_line: int, usual: int, most: int, missing: Sequence[str]
) -> Grid:
    """The rows from `first_line` on. They tend to have `usual` cells, and may fill `most`.

    A cell that is `missing`, and not in quotes, becomes null.
    """
    data, start = source.data, source.start_of(first_line)
    quoted = data.find(b'"', start) >= 0
    with parsing(source, "delimited text"):
        pieces = _pieces(_unpadded(data, separator, start), separator, usual, quoted, missing)
    count = sum(len(piece.rows) for piece in pieces)
    # Few files have line breaks inside cells, and counting them cell by cell is slow.
    broken = quoted and any(_may_hold_breaks(column) for _, cells in pieces for column in cells.columns)
    lines = first_line + (_line_offsets(pieces) if broken else np.arange(count))
    last_row = source.start_of(lines[-1]) if broken else max(start, data.rfind(b"\n", 0) + 1)
    if quoted and _ends_in_quotes(data[last_row:], separator):
        raise source.error(lines[-1], "a quote is never closed. Close or remove it.")
    widths, kept = np.empty(count, np.int64), np.empty(count, bool)
    for rows, cells in pieces:
        widths[rows], kept[rows] = cells.num_columns, ~_remarks(cells, separator == " ", usual)
    for rows, cells in pieces:
        if len(overfull := np.flatnonzero(kept[rows] & _any_filled(cells, most))):
            row = trimmed([column[overfull[0]].as_py() or "" for column in cells.columns])
            raise too_long(f"{source.name}, line {lines[rows[overfull[0]]]}", row, most - 1)
    width = min(most, widths[kept].max(initial=0))
    check_size(int(kept.sum()), width - 4, source.name)
    columns = [
        pd.Series(pd.arrays.ArrowExtensionArray(column), copy=False) for column in _merged(pieces, kept, width).columns
    ]
    return Grid(columns, lines[kept], widths[kept])


def _unpadded(data: Any, separator: str, start: int = 0) -> memoryview | bytes:
    """The text from `start` on. Arrow takes each space as a separator, and sees no quote that follows padding."""
    if separator == " ":
        return _single_spaced(data[start:])
    # A search for one byte is many times faster than one for two.
    if any(data.find(sign, start) < 0 for sign in (b'"', b" ", b' "')):
        return memoryview(data)[start:]
    return re.sub(rb"(?<![^\r\n" + re.escape(separator).encode() + rb"]) *" + _QUOTED, rb"\1", data[start:])


def _single_spaced(text: bytes) -> bytes:
    codes = np.frombuffer(b"\n" + text + b"\n", np.uint8)
    blank = (codes == ord(" ")) | (codes == ord("\t"))
    if b'"' in text:
        for start, end in (cell.span() for cell in re.finditer(rb'"(?<!\S")(?:[^"]|"")*+"', text)):
            blank[start + 1 : end + 1] = False
    # Of each run, the first blank stays, unless it starts or ends a line.
    kept = ~(blank & np.roll(blank | _is_break(codes), 1))
    codes, blank = codes[kept], blank[kept]
    codes[blank] = ord(" ")
    return codes[~(blank & np.roll(_is_break(codes), -1))][1:-1].tobytes()


def _is_break(codes: np.ndarray) -> Flags:
    return (codes == ord("\n")) | (codes == ord("\r"))


def _may_hold_breaks(cells: pa.ChunkedArray) -> bool:
    return any(np.frombuffer(chunk.buffers()[-1], np.uint8).min(initial=255) <= ord("\r") for chunk in cells.chunks)


def _ends_in_quotes(text: bytes, separator: str) -> bool:
    """Arrow closes a quote that is open at the end. Added lines then lengthen the last cell, and give no blank row."""
    pieces = _pieces(_unpadded(text + b"\n\n", separator), separator, 1, quoted=True)
    last = max(pieces, key=lambda piece: piece.rows.max(initial=-1))
    return last.cells.columns[-1][-1].is_valid


def _pieces(text: Any, separator: str, width: int, quoted: bool, missing: Sequence[str] = ("",)) -> list[_Piece]:
    """Arrow reads rows of one width at a time. It hands back the others, which are then read by their widths."""
    others: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        others[row.actual_columns][row.number - 1] = row.text
        return "skip"

    def read(text: Any, width: int, threads: bool) -> pa.Table:
        names = [str(column) for column in range(width)]
        block = _BLOCK_BYTES * (1 + width // 64) if threads else len(text) + 1
        return pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=threads, block_size=min(block, 1 << 30)),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                ignore_empty_lines=False,
                newlines_in_values=quoted,
                invalid_row_handler=None if threads else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=missing,
                quoted_strings_can_be_null=False,
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    try:
        usual = read(text, width, threads=len(text) > _BLOCK_BYTES)
    except pa.ArrowInvalid:
        # On several threads, Arrow cannot number the rows that it hands back.
        usual = read(text, width, threads=False)
    pieces = [
        _Piece(np.array(list(rows)), read("\n".join([*rows.values(), ""]).encode(), count, threads=False))
        for count, rows in list(others.items())
    ]
    aside = [row for rows in others.values() for row in rows]
    return [_Piece(np.delete(np.arange(len(usual) + len(aside)), aside), usual), *pieces]


def _line_offsets(pieces: list[_Piece]) -> Ints:
    spans = np.ones(sum(len(piece.rows) for piece in pieces), np.int64)
    for rows, cells in pieces:
        everything = pa.chunked_array([chunk for column in cells.columns for chunk in column.chunks], pa.string())
        breaks = pc.count_substring_regex(everything, r"\r\n|\r|\n").fill_null(0).to_numpy()
        spans[rows] += breaks.reshape(cells.num_columns, -1).sum(axis=0)
    return np.cumsum(spans) - spans


def _remarks(cells: pa.Table, spaced: bool, usual: int) -> Flags:
    """As `is_remark`, for all rows. A comment that holds the separator has further cells."""
    first = pc.utf8_trim_whitespace(cells.column(0)).fill_null("")
    remarks = pc.or_(pc.equal(first, ""), pc.starts_with(first, "#")).to_numpy().copy()
    if remarks.any():
        remarks[remarks] = ~_any_filled(cells.filter(remarks), 1)
    if cells.num_columns < usual:
        remarks |= pc.starts_with(first, "# ").to_numpy()
    return remarks | pc.equal(first, "#").to_numpy() if spaced else remarks


def _any_filled(cells: pa.Table, first_column: int) -> Flags:
    filled = np.zeros(len(cells), dtype=bool)
    for column in cells.columns[first_column:]:
        filled |= pc.match_substring_regex(column, r"\S").fill_null(False).to_numpy()
    return filled


def _merged(pieces: list[_Piece], kept: Flags, width: int) -> pa.Table:
    parts = [
        (rows[kept[rows]], _without(cells.select(range(min(width, cells.num_columns))), ~kept[rows]))
        for rows, cells in pieces
    ]
    table = pa.concat_tables([cells for _, cells in parts], promote_options="default")
    rows = np.concatenate([rows for rows, _ in parts])
    return table if (np.diff(rows) > 0).all() else table.take(np.argsort(rows))


def _without(cells: pa.Table, dropped: Flags) -> pa.Table:
    gaps = np.flatnonzero(dropped)
    if len(gaps) > len(cells) // 1000:
        return cells.filter(~dropped)
    # Slices copy nothing.
    return pa.concat_tables(cells[start:end] for start, end in zip([0, *gaps + 1], [*gaps, len(cells)], strict=True))
