"""Bags that are held one by one, as arrays, masked arrays, sparse matrices or data frames, stacked into rows."""

from collections.abc import Iterable, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Floats, Ints, offsets_from_sizes
from mirsolve.base.errors import InputError
from mirsolve.data.tables import Table, encode_features
from mirsolve.data.tables.cells import missing_cells, read_columns, refuse_missing
from mirsolve.data.tables.frames import as_pandas, instance_rows, unmasked_rows
from mirsolve.data.tables.table import listing


def stack_bags(bags: Iterable[Any]) -> tuple[Table | Floats, Ints]:
    """The rows of all bags, in a form that `feature_matrix` takes, and the bags' sizes."""
    bags = list(bags)
    if not bags:
        raise InputError("There are no bags. Give at least one.")
    frames = [as_pandas(bag) for bag in bags]
    if all(frame is not None and not isinstance(frame.columns, pd.RangeIndex) for frame in frames):
        return _stack_frames(frames)
    named = {tuple(frame.columns) for frame in frames if frame is not None}
    if len(named) > 1 and len({len(columns) for columns in named}) == 1:
        raise InputError("Some bags have no column names, and others differ in theirs. Give all bags in one form.")
    arrays = [instance_rows(bag, f"Bag {number}") for number, bag in enumerate(bags, 1)]
    for number, array in enumerate(arrays, 1):
        if array.ndim != 2 or array.shape[1] != arrays[0].shape[1]:
            raise InputError(
                f"Bag {number} has shape {array.shape}. Give every bag as (instances, features), "
                "with the same number of features."
            )
    return np.concatenate(arrays), np.array([len(array) for array in arrays])


def feature_fields(bags: Sequence[Any], feature_names: Sequence[str] | None) -> dict[str, Any]:
    """The fields of a `Problem` that its bags give. `feature_names` choose among a frame's columns, or rename all."""
    rows, sizes = stack_bags(bags)
    names = None if feature_names is None else tuple(map(str, feature_names))
    fields: dict[str, Any] = {"offsets": offsets_from_sizes(sizes)}
    if not isinstance(rows, Table):
        return fields | {"features": rows, "feature_names": names}
    columns = list(range(len(rows.columns)))
    if names is not None and set(names) <= set(rows.names):
        columns = [rows.names.index(name) for name in names]
    elif names is not None:
        if len(names) != len(columns):
            raise InputError(f"feature_names must choose among the columns {listing(rows.names)}, or rename them all.")
        rows = replace(rows, header=names)
    values = read_columns(rows, columns, numeric={}, words=())
    refuse_missing(rows, {column: missing_cells(cells) for column, cells in values.items()}, "Fill it in.")
    encoded = encode_features(rows, values, np.arange(sizes.sum()), columns)
    return fields | dict(zip(("features", "feature_names", "levels"), encoded, strict=True))


def row_values(lists: Sequence[Any] | None, keyword: str, bags: Sequence[Any], sizes: Ints) -> Any:
    """One value a row, from a list a bag. A masked bag's list may cover its masked rows too."""
    if lists is None:
        return None
    remedy = f"{keyword} must hold a list for each bag, with one value for each of its instances."
    if not isinstance(lists, Sized) or len(lists) != len(bags):
        raise InputError(remedy)
    joined: list[Any] = []
    for values, bag, size in zip(lists, bags, sizes, strict=True):
        if np.ma.isMaskedArray(bag) and isinstance(values, Sized) and len(values) == len(bag):
            values = [value for value, kept in zip(values, unmasked_rows(bag), strict=True) if kept]  # type: ignore[call-overload]
        if not isinstance(values, Sized) or len(values) != size:
            raise InputError(remedy)
        joined += [None if value is pd.NA or value is np.ma.masked else value for value in values]  # type: ignore[attr-defined]
    return joined


def _stack_frames(frames: Sequence[Any]) -> tuple[Table, Ints]:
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
