"""Excel workbooks (.xlsx)."""

import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import openpyxl

from mirsolve.base.errors import InputError
from mirsolve.data.tables import Table
from mirsolve.data.tables.table import cell_text, listing
from mirsolve.files.grid import collect, make_table
from mirsolve.files.layout import HEAD_ROWS, Hints, Record, holds_names, is_remark, locate, trimmed
from mirsolve.files.source import Source, parsing

_MOST_ROWS = 1 << 20


def read_excel(source: Source, hints: Hints) -> Table:
    with parsing(source, "Excel"), warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it would lose on saving.
        warnings.simplefilter("ignore")
        book = openpyxl.load_workbook(io.BytesIO(source.data), read_only=True, data_only=True)
        sheet = _choose_sheet(source, book.worksheets, hints)
        name = source.name if len(book.worksheets) == 1 else f"{source.name}, sheet {sheet.title!r}"
        header, skipped = locate(name, _head(sheet), hints)
        grid = collect(name, islice(_records(sheet), skipped, None), header)
    # A worksheet does not store the empty cells that end a row, so a short row is no sign of a lost cell.
    return make_table(name, header, replace(grid, widths=None), unit="row")


def _choose_sheet(source: Source, sheets: list[Any], hints: Hints) -> Any:
    titles = listing([sheet.title for sheet in sheets])
    if hints.sheet is not None:
        for sheet in sheets:
            if sheet.title.lower() == hints.sheet.lower():
                return sheet
        raise InputError(f"{source.name} has no sheet {hints.sheet!r}. Choose among {titles}.")
    heads = {sheet: head for sheet in sheets if sheet.sheet_state == "visible" and (head := _head(sheet))}
    named = [sheet for sheet, head in heads.items() if any(holds_names(cells, hints) for _, cells in head)]
    candidates = named or list(heads) or sheets[:1]
    if len(candidates) > 1:
        raise InputError(f"{source.name} has several sheets with data. Choose among {titles} with --sheet.")
    return candidates[0]


def _head(sheet: Any) -> list[Record]:
    return list(islice(_records(sheet), HEAD_ROWS))


def _records(sheet: Any) -> Iterator[Record]:
    # The size that a sheet declares is often wrong, and would cut rows off or pad them.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > _MOST_ROWS:
            raise ValueError(f"a row is numbered beyond the {_MOST_ROWS:,} that a worksheet has")
        cells = trimmed([_text(cell) for cell in row])
        if not is_remark(cells):
            yield number, cells


def _text(cell: Any) -> str:
    text = cell_text(cell.value)
    # An id such as 007 is stored as 7, with a format that shows the zeros.
    if text.isdecimal() and cell.data_type == "n" and re.fullmatch("00+", cell.number_format or ""):
        return text.zfill(len(cell.number_format))
    return text
