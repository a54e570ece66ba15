"""Columns to a feature matrix: numbers as they are, and words as one 0/1 feature a level."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.errors import InputError
from mirsolve.data.tables.cells import Values, missing_cells, read_columns, refuse_missing
from mirsolve.data.tables.ids import refuse_id_or_text, refuse_numeric_id
from mirsolve.data.tables.size import check_size
from mirsolve.data.tables.table import Table, listing
from mirsolve.data.tables.threads import map_threaded

Levels = dict[str, tuple[str, ...]]

# Rows are copied in blocks that stay in the cache while each column is written.
_BLOCK_ROWS = 4096


def encode_features(
    table: Table, values: Mapping[int, Values], rows: Ints, chosen: Collection[int] = ()
) -> tuple[Floats, tuple[str, ...], Levels]:
    """The features of `rows`, their names, and the levels. Columns not `chosen` are refused if they look like ids."""
    names: list[str] = []
    levels: Levels = {}
    numbers, ones = {}, []
    for column, found in values.items():
        name = table.names[column]
        if isinstance(found, np.ndarray):
            if column not in chosen:
                refuse_numeric_id(table, column, found, rows)
            numbers[len(names)] = found
            names.append(name)
            continue
        codes, words = pd.factorize(found.take(rows), sort=True)
        if column not in chosen:
            refuse_id_or_text(table, column, codes, words, rows, values)
        remedy = f"Column {name!r} has {len(words):,} levels: add --ignore {table.option_name(column)}."
        check_size(len(rows), len(names) + len(words), table.source, remedy)
        ones.append(len(names) + codes)
        levels[name] = tuple(words)
        names += [f"{name}={word}" for word in levels[name]]
    check_size(len(rows), len(names), table.source)
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise table.header_error(f"{name!r} names both a column and a level of another column. Rename the column.")
    return _assemble(rows, len(names), numbers, ones), tuple(names), levels


def feature_matrix(rows: Any, feature_names: Sequence[str], levels: Mapping[str, Sequence[str]]) -> Floats:
    """Encode new rows as a problem's features were encoded.

    `rows` is a DataFrame, whose columns are matched by name and may include others, or an array of shape
    (rows, features). Columns without names are taken in order, if there is one for each feature.
    """
    if not isinstance(rows, pd.DataFrame):
        return _checked_array(rows, len(feature_names))
    if len(rows) == 0:
        return np.empty((0, len(feature_names)))
    table = Table.from_frame(rows)
    places = {name: place for place, name in enumerate(feature_names)}
    levels = _implied_levels(table, feature_names) | dict(levels)
    # A table that is encoded already has no column of words.
    worded = {name: levels[name] for name in levels if table.find(f"{name}={levels[name][0]}") is None}
    encoded = {f"{name}={word}" for name in worded for word in worded[name]}
    numeric = [name for name in feature_names if name not in encoded]

    columns = {name: table.find(name) for name in [*numeric, *worded]}
    nameless = table.header is None or isinstance(rows.columns, pd.RangeIndex)
    if None in columns.values() and nameless and len(table.columns) == len(columns):
        in_order = sorted(columns, key=lambda name: places[f"{name}={worded[name][0]}" if name in worded else name])
        columns = {name: column for column, name in enumerate(in_order)}
    found = {name: column for name, column in columns.items() if column is not None}
    if len(set(found.values())) < len(columns):
        absent = [name for name in columns if name not in found] or [
            name for name in columns if name not in table.names
        ]
        raise table.header_error(
            f"the model needs the column{'s' * (len(absent) > 1)} {listing(absent)}. "
            f"The table has {listing(table.names)}. Add or rename columns to match."
        )

    advice = {found[name]: "The model takes a number here." for name in numeric}
    values = read_columns(table, found.values(), numeric=advice, words={found[name] for name in worded})
    refuse_missing(table, {column: missing_cells(cells) for column, cells in values.items()}, "Fill it in.")
    ones = []
    for name, words in worded.items():
        codes = pd.Index(words).get_indexer(values[found[name]])
        if codes.min() < 0:
            row = int(codes.argmin())
            fault = f"{table.cell(row, found[name])} is not a level that the model has seen. Use {listing(words)}."
            raise table.error(row, found[name], fault)
        ones.append(np.array([places[f"{name}={word}"] for word in words])[codes])
    check_size(len(rows), len(feature_names), table.source)
    numbers = {places[name]: values[found[name]] for name in numeric}
    return _assemble(np.arange(len(rows)), len(feature_names), numbers, ones)


def _implied_levels(table: Table, feature_names: Sequence[str]) -> dict[str, Sequence[str]]:
    """The levels of a problem that was saved as a table, which keeps them only in names of the form column=level."""
    levels: dict[str, list[str]] = {}
    for name, _, word in (feature.partition("=") for feature in feature_names):
        if word and name not in feature_names and table.find(name) is not None:
            levels.setdefault(name, []).append(word)
    return dict(levels)


def _assemble(rows: Ints, width: int, numbers: Mapping[int, Floats], ones: Sequence[Ints]) -> Floats:
    matrix = np.zeros((len(rows), width))

    def fill(start: int) -> None:
        block, sources = matrix[start : start + _BLOCK_ROWS], rows[start : start + _BLOCK_ROWS]
        for place, column in numbers.items():
            block[:, place] = column.take(sources)

    map_threaded(fill, range(0, len(rows), _BLOCK_ROWS), _BLOCK_ROWS * len(numbers))
    for places in ones:
        matrix[np.arange(len(rows)), places] = 1.0
    return matrix


def _checked_array(rows: Any, width: int) -> Floats:
    try:
        matrix = np.asarray(rows, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Give the rows as a DataFrame or as an array of numbers: {error}") from error
    if matrix.ndim != 2 or matrix.shape[1] != width:
        raise InputError(f"The rows have shape {matrix.shape}. Give an array of shape (rows, {width}).")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(f"rows[{row}, {column}] is {matrix[row, column]}. Give finite values.")
    return matrix
