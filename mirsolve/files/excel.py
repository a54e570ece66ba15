"""Excel workbooks (.xlsx)."""

import io
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

import openpyxl
import pandas as pd

from mirsolve.base.errors import InputError
from mirsolve.data.tables import Table
from mirsolve.data.tables.size import check_size
from mirsolve.data.tables.table import cell_text, listing
from mirsolve.files.layout import (
    HEAD_ROWS,
    Hints,
    Record,
    holds_names,
    is_remark,
    locate,
    text_columns,
    too_long,
    trimmed,
    usual_width,
)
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
        records = list(islice(_records(sheet), skipped, None))
    line, names = header or (None, None)
    width = len(names) if names else usual_width(records)
    check_size(len(records), width - 3, name)
    for number, cells in records:
        if len(cells) > width:
            raise too_long(f"{name}, row {number}", cells, width)
    rows, columns = text_columns(iter(records), width)
    return Table(name, names, columns, pd.Index(rows, name="row"), line)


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
