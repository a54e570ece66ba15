"""Bags that are each a data frame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Ints
from mirsolve.base.errors import InputError
from mirsolve.data.tables.cells import missing_cells, read_columns, refuse_missing
from mirsolve.data.tables.features import encode_features
from mirsolve.data.tables.frames import as_pandas
from mirsolve.data.tables.table import Table, listing


def stack_frames(bags: Sequence[Any]) -> tuple[Table, Ints] | None:
    """All rows, matched by column name, and the bags' sizes. None unless every bag has named columns."""
    frames = [frame for bag in bags if (frame := as_pandas(bag)) is not None]
    frames = [frame for frame in frames if not isinstance(frame.columns, pd.RangeIndex)]
    if len(frames) < len(bags):
        if len({tuple(frame.columns) for frame in frames}) > 1:
            raise InputError("Some bags have no column names, and others differ in theirs. Give all bags in one form.")
        return None
    first = frames[0].columns
    if not first.is_unique:
        raise InputError(f"Bag 1 has two columns named {first[first.duplicated()][0]!r}. Rename or remove one.")
    for number, frame in enumerate(frames, 1):
        if not frame.columns.equals(first) and (len(frame.columns) != len(first) or set(frame.columns) != set(first)):
            ours, theirs = (listing([str(name) for name in names]) for names in (frame.columns, first))
            raise InputError(f"Bag {number} has the columns {ours}, and bag 1 has {theirs}. Give all bags the same.")
    sizes = np.array([len(frame) for frame in frames])
    rows = pd.concat(frames, ignore_index=True)
    places = pd.Index(np.repeat(np.arange(1, len(frames) + 1), sizes), name="bag")
    return Table("The bags", [str(name) for name in rows], [cells for _, cells in rows.items()], places), sizes


def encode_frames(rows: Table, names: tuple[str, ...] | None) -> dict[str, Any]:
    """The features, their names and the levels. `names` choose among the columns, or rename them all."""
    columns = list(range(len(rows.columns)))
    if names is not None and set(names) <= set(rows.names):
        columns = [rows.names.index(name) for name in names]
    elif names is not None:
        if len(names) != len(columns):
            raise InputError(f"feature_names must choose among the columns {listing(rows.names)}, or rename them all.")
        rows = replace(rows, header=names)
    values = read_columns(rows, columns, numeric={}, words=())
    refuse_missing(rows, {column: missing_cells(cells) for column, cells in values.items()}, "Fill it in.")
    encoded = encode_features(rows, values, np.arange(len(rows.places)), columns)
    return dict(zip(("features", "feature_names", "levels"), encoded, strict=True))
