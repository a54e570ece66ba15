"""Columns to a feature matrix: numbers as they are, and words as one 0/1 feature a level."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.arrays import Floats, Ints
from mirsolve.errors import InputError
from mirsolve.tables.cells import Values, missing_cells, read_columns, refuse_missing
from mirsolve.tables.size import check_size
from mirsolve.tables.table import Table, listing

Levels = dict[str, tuple[str, ...]]

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|index|idx|row|row[\W_]?(id|no\.?|number)|(bag|instance)id|#)|.*[a-z]I[Dd]"
)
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
                _refuse_numeric_id(table, column, found, rows)
            numbers[len(names)] = found
            names.append(name)
            continue
        codes, words = pd.factorize(found.take(rows), sort=True)
        if column not in chosen:
            _refuse_id_or_text(table, column, codes, words, rows)
        remedy = f"Column {name!r} has {len(words):,} levels: add --ignore {table.option_name(column)}."
        check_size(len(rows), len(names) + len(words), table.source, remedy)
        ones.append(len(names) + codes)
        levels[name] = tuple(words)
        names += [f"{name}={word}" for word in levels[name]]
    check_size(len(rows), len(names), table.source)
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


def _assemble(rows: Ints, width: int, numbers: Mapping[int, Floats], ones: Sequence[Ints]) -> Floats:
    matrix = np.zeros((len(rows), width))
    for start in range(0, len(rows), _BLOCK_ROWS):
        block, sources = matrix[start : start + _BLOCK_ROWS], rows[start : start + _BLOCK_ROWS]
        for place, column in numbers.items():
            block[:, place] = column[sources]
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


def _refuse_numeric_id(table: Table, column: int, numbers: Floats, rows: Ints) -> None:
    if _ID_NAME.fullmatch(table.names[column]):
        kept = numbers[rows]
        if (kept == np.round(kept)).all() and kept.max() > 1:
            raise _id_error(table, column, rows[0], "the name and the whole numbers suggest an id", "--features")


def _refuse_id_or_text(table: Table, column: int, codes: Ints, words: pd.Index, rows: Ints) -> None:
    count = len(words)
    crowded = count == len(rows) > 3 or count > max(8, len(rows) / 2) or count > max(100, len(rows) / 10)
    if crowded or (count > 1 and _ID_NAME.fullmatch(table.names[column])):
        evidence = f"{count:,} different values in {len(rows):,} rows, such as {table.cell(rows[0], column)}"
        raise _id_error(table, column, rows[0], f"{evidence}, suggest an id or free text", "--categorical")
    twins = np.flatnonzero(words.str.lower().duplicated())
    if len(twins):
        alike = np.flatnonzero(words.str.lower() == words[twins[0]].lower())
        rare, *_, usual = alike[np.argsort(np.bincount(codes)[alike], kind="stable")]
        raise table.error(
            rows[(codes == rare).argmax()],
            column,
            f"{words[rare]!r} and {words[usual]!r} differ only in letter case. Spell them alike, or keep them apart "
            f"with --categorical {table.option_name(column)}.",
        )


def _id_error(table: Table, column: int, row: int, evidence: str, override: str) -> InputError:
    name = table.option_name(column)
    return table.error(
        row,
        column,
        f"{evidence}. Add --ignore {name}, or --instance {name} if it identifies instances. "
        f"If it is a feature, name it in {override}.",
    )
