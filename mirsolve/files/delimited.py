"""CSV, TSV and space-separated text."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Flags
from mirsolve.base.csv_writer import from_text_cell, save_csv
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table
from mirsolve.data.tables.numbers import is_number
from mirsolve.data.tables.size import check_size
from mirsolve.files.csv_arrow import Grid, split_columns, split_records
from mirsolve.files.layout import (
    HEAD_ROWS,
    Hints,
    Record,
    header_names,
    holds_names,
    locate,
    too_long,
    trimmed,
    usual_width,
)
from mirsolve.files.long_form import check_names, long_form
from mirsolve.files.source import Source, empty_error

# On a tie the earlier wins: commas and spaces also occur inside cells.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SNIFFED_CELLS = 40
# R quotes neither these nor dates and times.
_BARE_IN_R = r"|NA|NaN|-?Inf|\d{4}-\d\d-\d\d|\d\d:\d\d:[\d.]+"
# Fewer rows of a very wide table show its layout.
_HEAD_CHARACTERS = 1 << 18
_FEWEST_ROWS = 20


def read_delimited(source: Source, hints: Hints) -> Table:
    if not re.search(rb"[^\s,;|]", source.data):
        raise empty_error(source.name)
    text = "".join(_first_lines(source))
    marks = hints.separator or [mark for mark in _SEPARATORS if mark in text or mark == "\t"]
    heads = {mark: split_records(text.encode(), mark) for mark in marks}
    separator = hints.separator or _separator(heads, hints)
    head = heads[separator]
    header, skipped = locate(source.name, head, hints)
    if header:
        header = header[0], [from_text_cell(name) for name in header_names(header[1], spaced=separator == " ")]
    check_size(1, max(len(cells) for _, cells in head) - 3, source.name)
    if skipped == len(head):
        raise InputError(f"{source.name} has no rows of data. Give one row for each instance, and close every quote.")

    first_line, first_row = head[skipped]
    usual = Counter(len(cells) for _, cells in head[skipped:]).most_common(1)[0][0]
    # One cell more than expected may be a row's name, or else shows the row to be too long.
    most = max(len(header[1]) if header else 0, len(first_row)) + 1
    bare_na = _quotes_all_text(text, (header or head[0])[0], separator)
    grid = split_columns(source, separator, first_line, usual, most, missing=("", "NA") if bare_na else ("",))
    if source.data.find(b"'", 0) >= 0:
        grid = grid._replace(columns=[_from_text_cells(column) for column in grid.columns])
    if separator == " " and len(np.unique(grid.widths)) > 1:
        row = int(grid.widths.argmin())
        if header is None or grid.widths.max() == len(header[1]):
            raise source.error(
                grid.lines[row],
                f"the row has {grid.widths[row]} cells and others have {grid.widths.max()}. Spaces cannot show "
                "which cell is empty: write NA there.",
            )
    if header and _has_row_names(source, separator, header, grid, bare_na):
        header = header[0], ["", *header[1]]
    return _table(source.name, header, grid, "either" if separator == ";" else None)


def write_delimited(problem: Problem, path: Path) -> None:
    check_names(problem)
    save_csv(long_form(problem), path, "\t" if path.name.lower().endswith((".tsv", ".tsv.gz")) else ",")


def _first_lines(source: Source) -> Iterator[str]:
    filled = size = 0
    for line in islice(source.lines(), 1000 * HEAD_ROWS):
        yield line
        filled += not re.match(r"[\s,;|]*(#(?!\w)|$)", line)
        size += len(line)
        if filled == HEAD_ROWS or (size > _HEAD_CHARACTERS and filled > _FEWEST_ROWS):
            return


def _separator(heads: dict[str, list[Record]], hints: Hints) -> str:
    """The separator that shows the header's names, or else the most numbers, or else the most regular rows."""
    lines = ["\t".join(cells) for _, cells in heads["\t"]]
    if len(lines) > 1 and not re.search(r"[\t;|,]", lines[0]) and all(map(is_number, lines[1:])):
        return "\t"
    scores = {}
    for separator, head in heads.items():
        rows, width = [cells for _, cells in head], usual_width(head)
        regular = [cells for cells in rows if len(trimmed(cells)) == width]
        named = any(holds_names(cells, hints) and len(cells) > 1 for cells in rows)
        sample = [cell for cells in regular[-5:] for cell in cells[:_SNIFFED_CELLS] if cell.strip()]
        numeric = sum(map(is_number, sample)) / max(len(sample), 1)
        # Spaces between words prove nothing.
        if width > 1 and (separator != " " or named or numeric or len(regular) == len(rows)):
            # Splitting at a decimal comma yields numbers too, so a clean split at an earlier separator stands.
            clean = numeric > 0 and not any(re.search(r"[\t;|]", cell) for cell in sample)
            clean &= separator != " " or usual_width(heads["\t"]) == 1
            scores[separator] = (named, clean, numeric > 0, len(regular) > len(rows) / 2)
        elif named:
            scores[separator] = (named, False, False, False)
    return max(scores, key=scores.__getitem__, default="\t")


def _quotes_all_text(text: str, first_line: int, separator: str) -> bool:
    """As R does, so that a bare NA is no text but a missing value."""
    table = "".join(text.splitlines(keepends=True)[first_line - 1 :])
    if '"' not in table:
        return False
    bare = re.split(f"[{re.escape(separator)}\\s]+", re.sub('"[^"]*"', "", table))
    return all(re.fullmatch(_BARE_IN_R, cell) or is_number(cell) for cell in bare[: _SNIFFED_CELLS**2])


def _has_row_names(source: Source, separator: str, header: Record, grid: Grid, bare_na: bool) -> bool:
    """R's write.table starts each row with its number, and gives that column no place in the header."""
    width = len(header[1])
    if not 1 < width < len(grid.columns) or not (filled := _filled(grid.columns[width])).any():
        return False
    if not (grid.widths > width if bare_na else filled).all():
        return False
    # Between commas, an unquoted number is as likely the start of a row that has one decimal comma too many.
    if separator in ",;" and not source.starts_with(b'"', source.start_of(grid.lines[0])):
        return False
    numbers = grid.columns[0].fillna("")
    return bool(numbers.str.fullmatch("[0-9]+").all() and numbers.is_unique and (len(numbers) > 1 or numbers[0] == "1"))


def _table(source: str, header: Record | None, grid: Grid, decimal: str | None) -> Table:
    columns = list(grid.columns)
    while len(columns) > len(header[1] if header else ()) and not _filled(columns[-1]).any():
        columns.pop()
    width = len(header[1]) if header else min(len(columns), int(np.bincount(grid.widths, minlength=1).argmax()))
    if len(columns) > width:
        row = int(np.logical_or.reduce([_filled(column) for column in columns[width:]]).argmax())
        cells = trimmed([column.fillna("")[row] for column in columns])
        raise too_long(f"{source}, line {grid.lines[row]}", cells, width)
    columns += [pd.Series("", index=range(len(grid.lines)), dtype="str")] * (width - len(columns))
    line, names = header or (None, None)
    places = pd.Index(grid.lines, name="line")
    return Table(source, names, columns, places, line, decimal, cut_short=grid.widths < width)


def _filled(cells: pd.Series) -> Flags:
    return (cells.fillna("").str.strip() != "").to_numpy(dtype=bool)


def _from_text_cells(cells: pd.Series) -> pd.Series:
    marked = cells.str.startswith("'").fillna(False)
    return cells.mask(marked, cells[marked].map(from_text_cell)) if marked.any() else cells
