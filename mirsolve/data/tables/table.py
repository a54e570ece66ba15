"""Named columns of cells that remember where they came from, so that errors can point at a line."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mirsolve.base.arrays import Flags, Floats
from mirsolve.base.errors import InputError
from mirsolve.data.tables.frames import as_pandas

ROLES = ("bag", "label", "instance", "cost", "score", "weight", "known")
# A table that mirsolve writes with any of the last four marks every role in its header, as in role:weight.
ROLE_MARK = "role:"
INDEX_LEVEL = "the column is part of the index, which suggests an id"
# What pandas and R call a column that had no name, usually their own row index.
_PLACEHOLDER = re.compile(r"Unnamed: \d+(\.\d+)?|\.\.\.\d+")
_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\u200b\ufeff")


class CellError(InputError):
    """A fault in one column of a table."""

    column: int


@dataclass(frozen=True, eq=False)
class Table:
    """A table as a reader found it.

    Attributes
    ----------
    source : the file's name, for messages.
    header : a name for each column, or None where the file has no header.
    columns : numbers or text, all of one length.
    places : for each row, where it stands in the source. The index's name is the unit, such as "line".
    header_line : where the header stands, if the source has lines.
    decimal : "point" or "comma" where the user has said which; "either" where the format leaves 1.234 in doubt.
    defaults : the column that the format itself gives each role. Lists of columns stand under "categorical", under
        "labels" where the user must choose one, and under "ignore" for those that are used only if they are named.
    left_out : columns that evidently are no features, each with the reason.
    doubts : columns that are features only if the user says so, each with the reason.
    faults : columns that cannot be used, each with a row and what is wrong there.
    value_labels : for columns of codes, the text of each code.
    sparse : whether a feature that the table lacks is 0.
    cut_short : rows that ended before the last column, and were padded with empty cells.
    """

    source: str
    header: Sequence[str] | None
    columns: list[pd.Series]
    places: pd.Index
    header_line: int | None = None
    decimal: str | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    cut_short: Flags | None = None
    left_out: Mapping[int, str] = field(default_factory=dict)
    doubts: Mapping[int, str] = field(default_factory=dict)
    faults: Mapping[int, tuple[int, str]] = field(default_factory=dict)
    value_labels: Mapping[int, Mapping[Any, str]] = field(default_factory=dict)
    sparse: bool = False

    def __post_init__(self) -> None:
        if not len(self.places) or not self.columns:
            raise InputError(f"{self.source} has no rows of data. Give one row for each instance.")
        seen: dict[str, int] = {}
        for column, name in enumerate(self.names):
            if name and seen.setdefault(name, column) != column:
                raise self.header_error(
                    f"columns {seen[name] + 1} and {column + 1} are both named {name!r}. Rename or remove one."
                )
        if f"{ROLE_MARK}label" in seen:
            marked = {name.removeprefix(ROLE_MARK): seen[name] for name in seen if name.startswith(ROLE_MARK)}
            defaults = {role: column for role, column in marked.items() if role in ROLES}
            object.__setattr__(self, "defaults", {**self.defaults, **defaults, "ignore": list(marked.values())})

    @classmethod
    def from_frame(cls, value: Any) -> Table:
        """Wrap a data frame. One from `to_frame` keeps its file and line numbers; a named index counts as columns."""
        if (frame := as_pandas(value)) is None:
            raise InputError(
                f"Expected a DataFrame of pandas or polars, or an Arrow table, not {type(value).__name__}."
            )
        source = frame.attrs.get("source")
        header, columns = [str(name) for name in frame.columns], [column for _, column in frame.items()]
        if source and frame.index.name in ("line", "row"):
            named = frame.attrs.get("header", True)
            return cls(source, header if named else None, columns, frame.index, decimal=frame.attrs.get("decimal"))
        spare, doubts = [], {}
        for level, name in enumerate(frame.index.names):
            title = f"level_{level}" if name is None else str(name)
            if title in header or (name is None and frame.index.nlevels == 1):
                continue
            if name is None:
                spare.append(len(columns))
            elif frame.index.nlevels > 1 or numbers_rows(frame.index):
                doubts[len(columns)] = INDEX_LEVEL
            header.append(title)
            columns.append(frame.index.get_level_values(level).to_series())
        # Tuples for all the rows of a MultiIndex would be slow to make.
        places = frame.index.rename("index") if frame.index.nlevels == 1 else frame.index
        return cls("The table", header, columns, places, defaults={"ignore": spare}, doubts=doubts)

    @cached_property
    def names(self) -> list[str]:
        """The columns' names without surrounding space; empty for a column that the header leaves unnamed."""
        if self.header is None:
            return [f"column{number}" for number in range(1, len(self.columns) + 1)]
        return ["" if _PLACEHOLDER.fullmatch(name) else tidy_text(name) for name in self.header]

    def to_frame(self, columns: Mapping[int, Any]) -> pd.DataFrame:
        """The given columns as a DataFrame, which `from_frame` can trace back to the source."""
        frame = pd.DataFrame({self.names[column]: values for column, values in columns.items()})
        frame.index = self.places
        frame.attrs = {"source": self.source, "header": self.header is not None, "decimal": self.decimal}
        return frame

    def find(self, name: str) -> int | None:
        """The column of this name, or else the one that differs from it only in letter case."""
        name = tidy_text(name)
        if name in self._positions:
            return self._positions[name]
        return self.find_in_any_case(name)

    def find_in_any_case(self, name: str) -> int | None:
        matches = [column for column, other in enumerate(self.names) if other and other.lower() == name.lower()]
        if len(matches) > 1:
            first, second = (self.names[column] for column in matches[:2])
            raise self.header_error(f"the columns {first!r} and {second!r} could both be {name!r}. Rename one.")
        return matches[0] if matches else None

    def texts(self, column: int, labelled: bool = True) -> pd.Series:
        """A column as text without surrounding space. Empty cells are "", and the number 7.0 is "7"."""
        cells = self.columns[column].reset_index(drop=True)
        if labelled and column in self.value_labels:
            cells = cells.map(self.value_labels[column]).astype("str")
        if not is_text(cells):
            try:
                codes, values = pd.factorize(cells)
            except (TypeError, NotImplementedError):
                raise self.error(0, column, "a cell holds a list. Give each value a column of its own.") from None
            cells = pd.Series([*map(cell_text, values), ""], dtype="str").take(codes).reset_index(drop=True)
        cells = cells.fillna("").astype("str")
        if not cells.str.isascii().all():
            codes, values = pd.factorize(cells)
            cells = pd.Series(map(tidy_text, values), dtype="str").take(codes).reset_index(drop=True)
        return cells.str.strip()

    def cell(self, row: int, column: int) -> str:
        cells = self.columns[column]
        text = "" if is_text(cells) and pd.isna(cells.iloc[row]) else cell_text(cells.iloc[row]).strip()
        return repr(text if len(text) <= 60 else text[:57] + "...")

    def place(self, row: int) -> str:
        return f"{self.places.name or 'index'} {self.places[[row]].tolist()[0]}"

    def refuse_faults(self, columns: Iterable[int]) -> None:
        for column in columns:
            if column in self.faults:
                row, fault = self.faults[column]
                raise self.error(row, column, fault)

    def discard(self, columns: Iterable[int]) -> None:
        """Give back the memory of columns that have been read. Text takes more of it than its numbers."""
        empty = pd.Series()
        for column in columns:
            self.columns[column] = empty
        # Arrow's allocator would keep it, where NumPy cannot use it.
        pa.default_memory_pool().release_unused()

    def option_name(self, column: int) -> str:
        """How a user would name the column on the command line."""
        name = "" if self.header is None else self.names[column]
        return str(column + 1) if not name else name if re.fullmatch(r"[\w.]+", name) else f'"{name}"'

    def error(self, row: int, column: int, fault: str) -> InputError:
        title = repr(self.names[column][:60]) if self.header is not None and self.names[column] else column + 1
        if self.header is None and row == 0 and "not a number" in fault:
            fault += " If this row holds the columns' names, add --header."
        error = CellError(f"{self.source}, {self.place(row)}, column {title}: {fault}")
        error.column = column
        return error

    def doubt_error(self, column: int, doubt: str) -> InputError:
        name = self.option_name(column)
        instance = f", or --instance {name} if it identifies instances" if doubt.endswith("an id") else ""
        return self.error(
            0, column, f"{doubt}. Add --ignore {name}{instance}. If it is a feature, name it in --features."
        )

    def header_error(self, fault: str) -> InputError:
        place = f", {self.places.name} {self.header_line}" if self.header_line else ""
        return InputError(f"{self.source}{place}: {fault}")

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names) if name}


def numbers_rows(cells: pd.Series | pd.Index) -> bool:
    return cells.dtype.kind in "iu" and cells.is_unique


def is_text(cells: pd.Series) -> bool:
    return cells.dtype.type is str


def tidy_text(text: str) -> str:
    """One spelling for text that looks the same: accents composed, plain spaces within, and no space around."""
    return (text if text.isascii() else unicodedata.normalize("NFC", text).translate(_INVISIBLE)).strip()


def cell_text(value: Any) -> str:
    if value is None or value is pd.NA:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return str(value)


def matrix_columns(matrix: Floats) -> list[pd.Series]:
    return [pd.Series(column, copy=False) for column in matrix.T]


def counted_rows(count: int) -> pd.Index:
    return pd.RangeIndex(1, count + 1, name="row")


def listing(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
