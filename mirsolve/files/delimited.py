"""CSV, TSV and space-separated text."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from mirsolve.base.csv_writer import save_csv
from mirsolve.base.spreadsheets import from_text_cell
from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table
from mirsolve.data.tables.numbers import is_number
from mirsolve.data.tables.size import check_size
from mirsolve.files.grid import Grid, collect, filled, make_table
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
from mirsolve.files.regular import read_regular
from mirsolve.files.source import Source, empty_error

# On a tie the earlier wins: commas and spaces also occur inside cells.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SNIFFED_CELLS = 40


def read_delimited(source: Source, hints: Hints) -> Table:
    if not re.search(rb"[^\s,;|]", source.data):
        raise empty_error(source.name)
    separator = _separator(source, hints)
    head = list(islice(_records(source, source.lines(), separator), HEAD_ROWS))
    header, skipped = locate(source.name, head, hints)
    if header:
        header = header[0], [from_text_cell(name) for name in header_names(header[1], spaced=separator == " ")]
    check_size(1, max(len(cells) for _, cells in head) - 3, source.name)

    grid = read_regular(source, separator, head[skipped:], _id_columns(header, hints)) if skipped < len(head) else None
    if grid is None:
        records: Iterator[Record] = islice(_records(source, source.lines(), separator), skipped, None)
        if separator == " ":
            records = (record for record in records if record[1][0] != "#")
        grid = collect(source.name, records, header)
    if source.data.find(b"'", 0) >= 0:
        grid.columns = [column if column.dtype.kind == "f" else _from_text_cells(column) for column in grid.columns]
    if separator == " " and grid.widths is not None and len(np.unique(grid.widths)) > 1:
        row = int(grid.widths.argmin())
        if header is None or grid.widths.max() == len(header[1]):
            raise source.error(
                grid.lines[row],
                f"the row has {grid.widths[row]} cells and others have {grid.widths.max()}. Spaces cannot show "
                "which cell is empty: write NA there.",
            )
    if header and _has_row_names(source, separator, header, grid):
        header = header[0], ["", *header[1]]
    return make_table(source.name, header, grid, decimal="either" if separator == ";" else None)


def write_delimited(problem: Problem, path: Path) -> None:
    check_names(problem)
    save_csv(long_form(problem), path, "\t" if path.name.lower().endswith((".tsv", ".tsv.gz")) else ",")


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


def _has_row_names(source: Source, separator: str, header: Record, grid: Grid) -> bool:
    """R's write.table starts each row with its number, and gives that column no place in the header."""
    width = len(header[1])
    if not 1 < width < len(grid.columns) or not filled(grid.columns[width]).all():
        return False
    # Between commas, an unquoted number is as likely the start of a row that has one decimal comma too many.
    if separator in ",;" and not next(islice(source.lines(), grid.lines[0] - 1, None)).startswith('"'):
        return False
    numbers = grid.texts(0)
    return bool(numbers.str.fullmatch("[0-9]+").all() and numbers.is_unique and (len(numbers) > 1 or numbers[0] == "1"))


def _id_columns(header: Record | None, hints: Hints) -> set[int] | None:
    if hints.ids is None:
        return None
    named = {column for column, name in enumerate(header[1] if header else ()) if name.lower() in {"", *hints.ids}}
    return named | {int(number) - 1 for number in hints.ids if number.isdecimal() and len(number) < 10}


def _from_text_cells(cells: pd.Series) -> pd.Series:
    marked = cells.str.startswith("'")
    return cells.mask(marked, cells[marked].map(from_text_cell)) if marked.any() else cells
