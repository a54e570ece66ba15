"""Excel workbooks (.xlsx)."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

from mirsolve.base.arrays import Ints
from mirsolve.data.tables import Table
from mirsolve.data.tables.size import check_size
from mirsolve.data.tables.table import cell_text
from mirsolve.files.layout import (
    HEAD_ROWS,
    Hints,
    Record,
    choose_part,
    holds_names,
    is_remark,
    locate,
    too_long,
    trimmed,
    usual_width,
)
from mirsolve.files.source import Source, parsing

_MOST_ROWS = 1 << 20
_UNCALCULATED = (
    "the cell holds a formula that was never calculated, since a program wrote the workbook. Open it in a "
    "spreadsheet and save it, or write values."
)


def read_excel(source: Source, hints: Hints) -> Table:
    with parsing(source, "Excel"), warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it would lose on saving.
        warnings.simplefilter("ignore")
        book = openpyxl.load_workbook(io.BytesIO(source.data), read_only=True, data_only=True)
        sheet = _choose_sheet(source, book.worksheets, hints)
        name = source.name if len(book.worksheets) == 1 else f"{source.name}, sheet {sheet.title!r}"
        head = _head(sheet)
        header, skipped = locate(name, head, hints)
        line, names = header or (None, None)
        width = len(names) if names else usual_width(head[skipped:])
        rows, columns = _columns(name, islice(_rows(sheet), skipped, None), width)
        # openpyxl's fast mode gives cells only, so merged ranges, hidden columns and formulas are looked up here.
        with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
            markup = archive.read(sheet._worksheet_path)
            stale = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
        _fill_merged(markup, rows, columns)
        faults = _uncalculated(markup, rows, columns) if stale else {}
        doubts = dict.fromkeys(_hidden_columns(markup, width), "the column is hidden in the workbook")
    cells = [pd.Series(column).infer_objects() for column in columns]
    return Table(name, names, cells, pd.Index(rows, name="row"), line, doubts=doubts, faults=faults)


def _choose_sheet(source: Source, sheets: list[Any], hints: Hints) -> Any:
    if hints.sheet is None:
        heads = {sheet: head for sheet in sheets if sheet.sheet_state == "visible" and (head := _head(sheet))}
        named = [sheet for sheet, head in heads.items() if any(holds_names(cells, hints) for _, cells in head)]
        sheets = named or list(heads) or sheets[:1]
    by_title = {sheet.title: sheet for sheet in sheets}
    return by_title[choose_part(source.name, list(by_title), hints.sheet, "sheet")]


def _head(sheet: Any) -> list[Record]:
    return [(number, trimmed(list(map(cell_text, cells)))) for number, cells in islice(_rows(sheet), HEAD_ROWS)]


def _rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    # The size that a sheet declares is often wrong, and would cut rows off or pad them.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > _MOST_ROWS:
            raise ValueError(f"a row is numbered beyond the {_MOST_ROWS:,} that a worksheet has")
        cells = list(map(_value, row))
        while cells and cells[-1] is None:
            cells.pop()
        if len(cells) > 1 or not is_remark(list(map(cell_text, cells))):
            yield number, cells


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return value.strip() or None
    # An id such as 007 is stored as 7, with a format that shows the zeros.
    if type(value) is int and value >= 0 and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return value


def _columns(name: str, records: Iterator[tuple[int, list[Any]]], width: int) -> tuple[Ints, list[np.ndarray]]:
    numbers, rows = [], []
    for number, cells in records:
        if len(cells) > width:
            raise too_long(f"{name}, row {number}", list(map(cell_text, cells)), width)
        numbers.append(number)
        rows.append(cells)
    check_size(len(rows), width - 3, name)
    columns = [np.array(column, dtype=object) for column in zip_longest(*rows)]
    return np.array(numbers), columns + [np.full(len(rows), None) for _ in range(width - len(columns))]


def _fill_merged(markup: bytes, rows: Ints, columns: list[np.ndarray]) -> None:
    """A cell that is merged downwards holds its value for each of its rows."""
    for cells in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', markup):
        left, top, _, bottom = range_boundaries(cells.decode())
        first, end = np.searchsorted(rows, (top, bottom + 1))
        if left <= len(columns) and first < end and rows[first] == top:
            columns[left - 1][first:end] = columns[left - 1][first]


def _hidden_columns(markup: bytes, width: int) -> Iterator[int]:
    for tag in re.findall(rb"<(?:\w+:)?col [^>]*>", markup[: markup.find(b"sheetData")]):
        settings = dict(re.findall(rb'(\w+)="([^"]*)"', tag))
        if settings.get(b"hidden") in (b"1", b"true"):
            yield from range(int(settings[b"min"]) - 1, min(int(settings[b"max"]), width))


def _uncalculated(markup: bytes, rows: Ints, columns: list[np.ndarray]) -> dict[int, tuple[int, str]]:
    """A program that writes formulas asks for a calculation on loading, and stores 0 or nothing as their values."""
    formulas = defaultdict(list)
    for cell in (
        re.findall(rb' r="([A-Z]+\d+)"[^<>]*>\s*<(?:\w+:)?f[ >/]', markup) if re.search(rb"[<:]f[ >/]", markup) else ()
    ):
        row, column = coordinate_to_tuple(cell.decode())
        formulas[column - 1].append(row)
    places = {column: np.flatnonzero(np.isin(rows, found)) for column, found in formulas.items()}
    return {
        column: (int(found[0]), _UNCALCULATED)
        for column, found in places.items()
        if column < len(columns) and len(found) and not any(columns[column][found])
    }
