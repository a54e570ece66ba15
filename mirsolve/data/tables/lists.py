"""Tables with lists in their cells: a row for each bag, or a feature vector in one cell."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Ints
from mirsolve.base.resources import without_collecting
from mirsolve.data.tables.left_out import LOG
from mirsolve.data.tables.size import check_size
from mirsolve.data.tables.table import Table, is_text

_LISTS = (list, tuple, np.ndarray)
# NumPy prints an array without commas.
_GAP = re.compile(r"""(?<=[\w.\]'"])\s+(?=[-\w.\['"])""")


def holds_lists(cells: pd.Series) -> bool:
    nested = cells.dtype.type in (np.object_, list)
    return nested and any(isinstance(cell, _LISTS) for cell in cells.iloc[:100])


def holds_matrices(cells: pd.Series) -> bool:
    firsts = (cell[0] for cell in cells.iloc[:100] if isinstance(cell, _LISTS) and len(cell))
    return any(isinstance(first, _LISTS) for first in firsts) or str(cells.iloc[0]).startswith("[[")


def may_hold_lists(cells: pd.Series) -> bool:
    return holds_lists(cells) or _looks_like_lists(cells)


@without_collecting()
def unnest(table: Table, columns: Collection[int], row_is_bag: bool) -> tuple[Table, dict[int, range]]:
    """The table with a row for each instance, and the new columns that stand for each column of vectors.

    If a row is a bag, a list in one of `columns` has an entry for each instance. Otherwise it is a vector of features.
    """
    lists = {column: table.columns[column].tolist() for column in columns if holds_lists(table.columns[column])}
    for column in [column for column in columns if row_is_bag and _looks_like_lists(table.columns[column])]:
        with suppress(ValueError, RecursionError):
            lists[column] = [_parsed(text) for text in table.texts(column)]
            LOG.warning("%s: column %r is read as lists of instances.", table.source, table.names[column])
    if not lists:
        return table, {}
    blocks = {column: _blocks(table, column, cells, row_is_bag) for column, cells in lists.items()}
    sizes = _sizes(table, blocks)
    # A bag without instances keeps one row of missing cells.
    rows = np.repeat(np.arange(len(sizes)), np.maximum(sizes, 1))
    cells = [column.take(rows).reset_index(drop=True) for column in table.columns]
    names, vectors = list(table.names), {}
    for column, parts in blocks.items():
        joined = np.concatenate([part for part in parts if len(part)] or [np.empty(0)])
        check_size(len(rows), joined.size // max(len(joined), 1), table.source)
        places = np.flatnonzero([len(parts[row]) > 0 for row in rows])
        series = [pd.Series(part, places).reindex(range(len(rows))) for part in np.atleast_2d(joined.T)]
        if joined.ndim == 1:
            cells[column] = series[0]
        else:
            vectors[column] = range(len(cells), len(cells) + len(series))
            names += [f"{names[column]}[{number}]" for number in range(1, len(series) + 1)]
            cells += series
            cells[column], names[column] = pd.Series("", range(len(rows)), "str"), ""
    return replace(table, header=names, columns=cells, places=table.places[rows], cut_short=None), vectors


def _looks_like_lists(cells: pd.Series) -> bool:
    return is_text(cells) and bool(re.fullmatch(r"\s*\[.*\]\s*", str(cells.array[0]), re.DOTALL))


def _parsed(text: str) -> list[Any]:
    text = text if "," in text else _GAP.sub(",", text)
    text = re.sub(r"(?<=[0-9])\.(?=[\s,\]e])", ".0", text if '"' in text else text.replace("'", '"'))
    parsed = json.loads(re.sub(r"(?<=[\s,\[])(nan|None)(?=[\s,\]])", "null", text) or "[]")
    if not isinstance(parsed, list):
        raise ValueError("no list")
    return parsed


def _blocks(table: Table, column: int, cells: list[Any], row_is_bag: bool) -> list[np.ndarray]:
    """Each cell as an array with an entry, or a row, for each instance."""
    blocks, shape = [], None
    for row, cell in enumerate(cells):
        if not isinstance(cell, _LISTS) and not pd.isna(cell):
            raise table.error(
                row, column, f"{table.cell(row, column)} is no list, as the other cells are. Make it one."
            )
        try:
            block = np.array(list(cell) if isinstance(cell, _LISTS) else [])
        except ValueError:
            raise table.error(row, column, "the lists in the cell differ in length. Make them alike.") from None
        block = block if row_is_bag or not len(block) else block[None]
        if len(block):
            shape = block.shape[1:] if shape is None else shape
            if block.ndim > 2 or block.shape[1:] != shape:
                remedy = "Give every instance as many features." if row_is_bag else "Give each bag a single row."
                raise table.error(
                    row, column, f"a cell of shape {np.shape(list(cell))} does not fit the column. {remedy}"
                )
        blocks.append(block)
    return blocks


def _sizes(table: Table, blocks: dict[int, list[np.ndarray]]) -> Ints:
    lengths = np.array([[len(block) for block in parts] for parts in blocks.values()])
    sizes = lengths.max(axis=0)
    if len(clashes := np.argwhere(((lengths != sizes) & (lengths > 0)).T)):
        row, place = clashes[0]
        column, longest = list(blocks)[place], list(blocks)[lengths[:, row].argmax()]
        raise table.error(
            row,
            column,
            f"the list has {lengths[place, row]} entries, and {table.names[longest]!r} has {sizes[row]}. Give one for "
            f"each instance, or add --ignore {table.option_name(column)}.",
        )
    return sizes
