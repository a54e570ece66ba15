"""CSV, TSV and space-separated text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mirsolve.files.grid import Grid, collect, make_table
from mirsolve.files.layout import (
    HEAD_ROWS,
    Hints,
    Record,
    header_names,
    holds_names,
    is_remark,
    locate,
    trimmed,
    usual_width,
)
from mirsolve.files.long_form import check_names, long_form
from mirsolve.files.source import Source
from mirsolve.problem import Problem
from mirsolve.spreadsheets import as_text_cell, from_text_cell
from mirsolve.tables import Table
from mirsolve.tables.numbers import is_number
from mirsolve.tables.size import check_size

# On a tie the earlier wins: commas and spaces also occur inside cells.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SNIFFED_CELLS = 40
_WRITTEN_CELLS = 1 << 20


def read_delimited(source: Source, hints: Hints) -> Table:
    separator = _separator(source, hints)
    head = list(islice(_records(source, source.lines(), separator), HEAD_ROWS))
    header, skipped = locate(source.name, head, hints)
    if header:
        header = header[0], [from_text_cell(name) for name in header_names(header[1], spaced=separator == " ")]
    check_size(1, max(len(cells) for _, cells in head) - 3, source.name)

    grid = _read_regular(source, separator, head[skipped]) if skipped < len(head) else None
    if grid is None:
        records: Iterator[Record] = islice(_records(source, source.lines(), separator), skipped, None)
        if separator == " ":
            records = (record for record in records if record[1][0] != "#")
        grid = collect(source.name, records, header)
    if b"'" in source.data:
        grid.columns = [_from_text_cells(column) for column in grid.columns]
    if separator == " " and grid.widths is not None and grid.widths.min() < grid.widths.max():
        row = int(grid.widths.argmin())
        if header is None or grid.widths.max() == len(header[1]):
            raise source.error(
                grid.lines[row],
                f"the row has {grid.widths[row]} cells and others have {grid.widths.max()}. Spaces cannot show "
                "which cell is empty: write NA there.",
            )
    return make_table(source.name, header, grid, decimal="either" if separator == ";" else None)


def write_delimited(problem: Problem, path: Path, separator: str = ",") -> None:
    check_names(problem)
    names, texts, numbers = long_form(problem)
    names = [as_text_cell(name) for name in names]
    columns = [pa.array([as_text_cell(text) for text in column], pa.string()) for column in texts]
    header = io.StringIO()
    csv.writer(header, delimiter=separator).writerow(names)
    plain = not any(pc.any(pc.match_substring_regex(column, r'[,;\t"\r\n]')).as_py() for column in columns)
    style = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="none" if plain else "needed"
    )
    with pa.output_stream(path, compression="detect") as stream:
        # Without the byte-order mark, Excel takes UTF-8 for the local code page.
        only_ascii = header.getvalue().isascii() and all(pc.all(pc.string_is_ascii(cells)).as_py() for cells in columns)
        stream.write((header.getvalue().removesuffix("\r\n") + "\n").encode("utf-8" if only_ascii else "utf-8-sig"))
        step = max(1, _WRITTEN_CELLS // len(names))
        for start in range(0, problem.n_rows, step):
            block = [column[start : start + step] for column in (*columns, *numbers)]
            pyarrow.csv.write_csv(pa.table(block, names=names), stream, style)


def _records(source: Source, lines: Iterable[str], separator: str) -> Iterator[Record]:
    """The rows that hold anything."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # The extra line comes out as an empty row, unless an open quote swallows it.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
    line, pending = 1, None
    try:
        for cells in reader:
            if pending:
                yield pending
            pending = None if is_remark(cells) else (line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise source.error(line, "a cell is too long, or a quote is never closed. Close or remove it.") from error
    if pending:
        raise source.error(pending[0], "a quote is never closed. Close or remove it.")


def _separator(source: Source, hints: Hints) -> str:
    """The separator that shows the header's names, or else the most numbers, or else the most regular rows."""
    lines = list(islice(filter(str.strip, source.lines()), HEAD_ROWS))
    if lines and not re.search(r"[\t;|,]", lines[0]) and len(lines) > 1 and all(map(is_number, lines[1:])):
        return "\t"
    scores = {}
    for separator in _SEPARATORS:
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            continue
        width = usual_width(list(enumerate(rows))) if rows else 0
        regular = [cells for cells in rows if len(trimmed(cells)) == width]
        named = any(holds_names(cells, hints) and len(cells) > 1 for cells in rows)
        sample = [cell for cells in regular[-5:] for cell in cells[:_SNIFFED_CELLS] if cell.strip()]
        numeric = sum(map(is_number, sample)) / max(len(sample), 1)
        # Spaces between words prove nothing.
        if width > 1 and (separator != " " or named or numeric or len(regular) == len(rows)):
            # Splitting at a decimal comma yields numbers too, so a clean split at an earlier separator stands.
            clean = numeric > 0 and not any(re.search(r"[\t;|]", cell) for cell in sample)
            scores[separator] = (named, clean, numeric > 0, len(regular) > len(rows) / 2)
        elif named:
            scores[separator] = (named, False, False, False)
    return max(scores, key=scores.__getitem__, default="\t")


def _read_regular(source: Source, separator: str, first: Record) -> Grid | None:
    """Read the data with Arrow, many times faster than `_records`, if all its rows are alike and one line long."""
    data, (first_line, cells) = source.data, first
    start = sum(len(line.encode()) for line in islice(source.lines(), first_line - 1))
    quoted = data.find(b'"', start) >= 0
    if quoted and (data.find(separator.encode() + b' "', start) >= 0 or data.count(b'"', start) % 2):
        return None
    names = [str(column) for column in range(len(cells))]
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 22, len(cells) << 14)),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return None
    count = len(columns[0])
    if quoted and count != data.count(b"\n", start) + (not data.endswith(b"\n")):
        return None
    lines = np.arange(first_line, first_line + count)
    doubtful = np.flatnonzero(pc.match_substring_regex(columns[0], r"^\s*(#|$)").to_numpy())
    if separator == " " and (len(doubtful) or any(pc.any(pc.equal(column, "")).as_py() for column in columns)):
        return None
    remarks = doubtful
    for column in columns[1:]:
        if len(remarks):
            remarks = remarks[pc.equal(pc.utf8_trim_whitespace(column.take(remarks)), "").to_numpy()]
    if len(remarks):
        kept = np.ones(count, dtype=bool)
        kept[remarks] = False
        columns, lines = [column.filter(kept) for column in columns], lines[kept]
    return Grid([pd.Series(column, dtype="str") for column in columns], lines, None)


def _from_text_cells(cells: pd.Series) -> pd.Series:
    marked = cells.str.startswith("'")
    return cells.mask(marked, cells[marked].map(from_text_cell)) if marked.any() else cells
