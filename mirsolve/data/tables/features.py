"""Columns to a feature matrix: numbers as they are, and words as one 0/1 feature a level."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.errors import InputError
from mirsolve.data.numeric import instance_rows
from mirsolve.data.tables.cells import Values, map_threaded, missing_cells, read_columns, refuse_missing
from mirsolve.data.tables.frames import as_pandas
from mirsolve.data.tables.ids import refuse_id_or_text, refuse_numeric_id
from mirsolve.data.tables.lists import holds_lists, holds_matrices, may_hold_lists, unnest
from mirsolve.data.tables.size import check_size
from mirsolve.data.tables.table import Table, listing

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
    matrix = _assemble(rows, len(names), numbers, ones)
    return matrix, tuple(names), levels | _encoded_levels(matrix, {names[k]: k for k in numbers}, table.names)


def _encoded_levels(matrix: Floats, places: Mapping[str, int], columns: Collection[str]) -> Levels:
    """The levels of columns that are one-hot encoded already, under names of the form column=level."""
    levels = {}
    for name, words in _named_levels(places).items():
        if len(words) > 1 and name not in columns:
            group = matrix[:, [places[f"{name}={word}"] for word in words]]
            if (np.count_nonzero(group, axis=1) == 1).all() and (group.sum(axis=1) == 1).all():
                levels[name] = words
    return levels


def feature_matrix(rows: Any, feature_names: Sequence[str], levels: Mapping[str, Sequence[str]]) -> Floats:
    """Encode new rows as a problem's features were encoded.

    `rows` is a problem, a data frame or a `Table`, whose columns are matched by name and may include others, or an
    array of shape (rows, features). Columns without names are taken in order, if there is one for each feature.
    """
    if hasattr(type(rows), "from_bags"):  # A Problem, whose module imports this one.
        if rows.feature_names == tuple(feature_names):
            return rows.features
        rows = _decoded(rows)
    frame = None if isinstance(rows, Table) else as_pandas(rows)
    if frame is None and not isinstance(rows, Table):
        return _checked_array(rows, len(feature_names))
    if frame is not None and len(frame) == 0:
        return np.empty((0, len(feature_names)))
    table = instance_table(rows if frame is None else Table.from_frame(frame), feature_names, levels)
    count = len(table.places)
    places = {name: place for place, name in enumerate(feature_names)}
    # A model that was saved without levels still has them in its features' names.
    named = _named_levels(feature_names)
    levels = {name: named[name] for name in named if table.find(name) is not None} | dict(levels)
    nameless = table.header is None or (frame is not None and isinstance(frame.columns, pd.RangeIndex))
    if nameless and len(table.columns) == len(feature_names) and all(len(words) > 1 for words in levels.values()):
        levels = {name: levels[name] for name in levels if table.find(name) is not None}
    # A table that is encoded already has no categorical column.
    worded = {name: levels[name] for name in levels if table.find(f"{name}={levels[name][0]}") is None}
    encoded = {f"{name}={word}" for name in worded for word in worded[name]}
    zeros = {name for name in feature_names if table.sparse and re.fullmatch("x[0-9]+", name)} - set(table.names)
    numeric = [name for name in feature_names if name not in encoded and name not in zeros]

    columns = {name: table.find(name) for name in [*numeric, *worded]}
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
    check_size(count, len(feature_names), table.source)
    numbers = {places[name]: values[found[name]] for name in numeric}
    return _assemble(np.arange(count), len(feature_names), numbers, ones)


def instance_table(table: Table, feature_names: Sequence[str], levels: Collection[str]) -> Table:
    """The table with a row for each instance. A model's features tell what the lists in its cells hold."""
    names = set(feature_names)
    lists = [column for column, cells in enumerate(table.columns) if may_hold_lists(cells)]
    lists = [column for column in lists if table.names[column] not in levels or holds_lists(table.columns[column])]
    vectors = [column for column in lists if f"{table.names[column]}[1]" in names]
    row_is_bag = any(table.names[column] in {*names, *levels} for column in lists) or any(
        holds_matrices(table.columns[column]) for column in vectors
    )
    return unnest(table, lists if row_is_bag else vectors, row_is_bag)[0]


def _named_levels(feature_names: Collection[str]) -> Levels:
    """The levels that names of the form column=level suggest."""
    levels: dict[str, list[str]] = {}
    for name, _, word in (feature.partition("=") for feature in feature_names):
        if name and word and name not in feature_names:
            levels.setdefault(name, []).append(word)
    return {name: tuple(words) for name, words in levels.items()}


def _decoded(problem: Any) -> pd.DataFrame:
    """The features, with each one-hot group as its categorical column, since the model may have other levels."""
    table = pd.DataFrame(problem.features, columns=list(problem.feature_names))
    for column, levels in problem.levels.items():
        names = [f"{column}={level}" for level in levels]
        table[column] = np.array(levels, dtype=object)[table[names].to_numpy().argmax(axis=1)]
        table = table.drop(columns=names)
    return table


def _assemble(rows: Ints, width: int, numbers: Mapping[int, Floats], ones: Sequence[Ints]) -> Floats:
    matrix = np.zeros((len(rows), width))

    def fill(start: int) -> None:
        block, sources = matrix[start : start + _BLOCK_ROWS], rows[start : start + _BLOCK_ROWS]
        in_order = (np.diff(sources) == 1).all()
        for place, column in numbers.items():
            block[:, place] = column[sources[0] : sources[-1] + 1] if in_order else column.take(sources)

    map_threaded(fill, range(0, len(rows), _BLOCK_ROWS), _BLOCK_ROWS * len(numbers))
    for places in ones:
        matrix[np.arange(len(rows)), places] = 1.0
    return matrix


def _checked_array(rows: Any, width: int) -> Floats:
    if hasattr(rows, "toarray"):
        check_size(rows.shape[0], rows.shape[-1], "The rows")
    matrix = instance_rows(rows, "The rows")
    if matrix.ndim != 2 or matrix.shape[1] != width:
        raise InputError(f"The rows have shape {matrix.shape}. Give an array of shape (rows, {width}).")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(f"rows[{row}, {column}] is {matrix[row, column]}. Give finite values.")
    return matrix
