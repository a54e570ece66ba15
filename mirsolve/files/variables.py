"""Finding the bags among named arrays, as MATLAB and NumPy save them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Floats, offsets_from_sizes
from mirsolve.base.errors import InputError
from mirsolve.data.problem import numbered_features
from mirsolve.data.tables import Table
from mirsolve.data.tables.left_out import LOG
from mirsolve.data.tables.size import check_size
from mirsolve.data.tables.table import counted_rows, listing, matrix_columns
from mirsolve.files.layout import Hints
from mirsolve.files.source import Source

_BAG_IDS = ("bag_ids", "bag_id", "bagids", "bags", "bag", "groups")
_LABELS = ("labels", "label", "bag_labels", "y", "targets", "target")
_FEATURES = ("features", "x", "data", "instances")


def table_of_variables(source: Source, variables: Mapping[str, Any], hints: Hints) -> Table:
    arrays = {name: value for name, value in variables.items() if hasattr(value, "dtype") and 0 not in value.shape}
    bag_ids, labels, features = (_named(arrays, names) for names in (_BAG_IDS, _LABELS, _FEATURES))
    if bag_ids and labels and features and not _holds_bags(arrays[features]) and not _holds_bags(arrays[bag_ids]):
        matrix = _matrix(source, features, arrays[features])
        matrix = matrix.T if hints.orientation == "columns" else matrix
        return _table_of_rows(source, vector(arrays[bag_ids]), vector(arrays[labels]), matrix, arrays)
    collections = [name for name, value in arrays.items() if _holds_bags(value)]
    if len(collections) == 1 and (found := _bags_and_labels(arrays, collections[0], labels)):
        return _table_of_bags(source, collections[0], *found, hints)
    matrices = [name for name, value in arrays.items() if _is_numeric(value) and not _is_vector(value)]
    if len(matrices) != 1 or (collections and hints.names):
        raise InputError(
            f"{source.name} holds the variables {listing(list(variables))}. Save one numeric matrix with a row for "
            "each instance; or bag_ids, labels and features; or one cell array of bags, and their labels."
            + " Or choose the bags with --sheet."
            * (len(collections) > 1)
        )
    matrix = _matrix(source, matrices[0], arrays[matrices[0]])
    matrix = matrix.T if hints.orientation == "columns" else matrix
    return Table(source.name, None, matrix_columns(matrix), counted_rows(len(matrix)))


def chosen_variables(source: Source, variables: Mapping[str, Any], hints: Hints) -> Mapping[str, Any]:
    """The variable that --sheet names. Bags come with their labels: the vector of their length, and of like name."""
    if hints.sheet is None:
        return variables
    if hints.sheet not in variables:
        raise InputError(f"{source.name} has no variable {hints.sheet!r}. Leave out --sheet, or correct it.")
    chosen = {hints.sheet: (bags := variables[hints.sheet])}
    if not holds_instances(bags) or not _holds_bags(bags) or (bags.dtype == object and not _is_vector(bags)):
        return chosen
    shape = (bags.size if bags.dtype == object else len(bags),)
    vectors = [name for name, value in variables.items() if _is_numeric(value) and _is_vector(value)]
    fitting = [name for name in vectors if vector(variables[name]).shape == shape]
    words = set(hints.sheet.lower().split("_"))
    labels = [name for name in fitting if words & set(name.lower().split("_"))] or fitting
    if len(labels) == 1:
        LOG.warning("%s: %s is taken for the labels of %s.", source.name, labels[0], hints.sheet)
    return chosen | {name: variables[name] for name in labels}


def holds_instances(value: Any) -> bool:
    return hasattr(value, "dtype") and (_holds_bags(value) or (_is_numeric(value) and not _is_vector(value)))


def vector(value: Any) -> np.ndarray:
    """Numbers or names, from a row, a column or a cell array. Anything else keeps its shape."""
    value = _dense(value) if _is_vector(value) else value
    if value.dtype == object and _is_vector(value) and all(np.size(cell) == 1 for cell in value.flat):
        return np.array([np.asarray(cell).item() for cell in value.flat])
    value = np.char.strip(value) if value.dtype.kind in "US" else value
    return np.asarray(value, value.dtype.newbyteorder("=")).ravel() if _is_vector(value) else value


def _named(arrays: Mapping[str, Any], names: Sequence[str]) -> str | None:
    return next((name for usual in names for name in arrays if name.lower() == usual), None)


def _is_numeric(value: Any) -> bool:
    return hasattr(value, "dtype") and value.dtype.kind in "biuf"


def _is_vector(value: Any) -> bool:
    return sum(length > 1 for length in value.shape) <= 1


def _is_one_number(cell: Any) -> bool:
    return _is_numeric(cell) and all(length == 1 for length in cell.shape)


def _holds_bags(value: Any) -> bool:
    if value.dtype == object:
        return any(_is_numeric(cell) and not _is_one_number(cell) for cell in value.flat)
    return _is_numeric(value) and value.ndim == 3


def _dense(value: Any) -> np.ndarray:
    if not hasattr(value, "toarray"):
        return np.asarray(value)
    # SciPy trusts a file's indices, and a wrong one would write outside the matrix.
    if value.format == "csc":
        value.check_format(full_check=True)
    return value.toarray()


def _matrix(source: Source, name: str, value: Any) -> Floats:
    if not _is_numeric(value) or value.ndim not in (1, 2):
        raise InputError(f"{source.name}: {name} is not a matrix of real numbers. Save it as one.")
    check_size(max(value.shape), min(value.shape) if value.ndim == 2 else 1, f"{source.name}, variable {name}")
    matrix = _dense(value)
    return np.asarray(matrix, matrix.dtype.newbyteorder("=")).reshape(len(matrix), -1)


def _table_of_rows(source: Source, bag_ids: Any, labels: Any, features: Floats, arrays: Mapping[str, Any]) -> Table:
    if len(features) != len(bag_ids) and features.shape[1] == len(bag_ids):
        features = features.T
    vectors = bag_ids.ndim == labels.ndim == 1
    bags, codes = np.unique(bag_ids if vectors else [], return_inverse=True)
    if not vectors or len(bag_ids) != len(features) or len(labels) not in (len(features), len(bags)):
        raise InputError(
            f"{source.name}: features has {len(features):,} rows, with {bag_ids.size:,} bag_ids and {labels.size:,} "
            "labels. Give a vector of one bag id a row, and a vector of one label a row or a bag."
        )
    if len(labels) != len(features):
        numbered = bags.dtype.kind in "iuf" and bags[0] in (0, 1) and (np.diff(bags) == 1).all()
        if (np.diff(codes) < 0).any() and not numbered:
            raise InputError(
                f"{source.name}: the labels may follow the order of the rows or of the bag ids. Number the bags from "
                "1, or give a label for each row."
            )
        labels = labels[codes]
    columns = {"bag": bag_ids, "label": labels}
    if "instance_ids" in arrays and vector(arrays["instance_ids"]).shape == bag_ids.shape:
        columns["instance"] = vector(arrays["instance_ids"])
    names = [*columns, *numbered_features(features.shape[1])]
    cells = [*map(pd.Series, columns.values()), *matrix_columns(features)]
    return Table(source.name, names, cells, counted_rows(len(features)))


def _bags_and_labels(arrays: Mapping[str, Any], name: str, labels: str | None) -> tuple[list[Any], Any] | None:
    """From a cell array with a column of bags and a column of labels, or from bags and a vector beside them."""
    cells = arrays[name]
    if cells.dtype == object and not _is_vector(cells):
        for lines in (cells.T, cells):
            bags = [line for line in lines if _holds_bags(line)]
            numbers = [line for line in lines if all(map(_is_one_number, line))]
            if cells.ndim == 2 and len(bags) == len(numbers) == 1:
                return list(bags[0]), vector(numbers[0])
        return None
    bags = list(cells.flat if cells.dtype == object else cells)
    others = [vector(value) for other, value in arrays.items() if other != name and labels in (None, other)]
    fitting = [values for values in others if values.shape == (len(bags),) and (labels or _is_numeric(values))]
    return (bags, fitting[0]) if len(fitting) == 1 else None


def _table_of_bags(source: Source, name: str, cells: list[Any], labels: Any, hints: Hints) -> Table:
    if empty := [number for number, cell in enumerate(cells, 1) if 0 in np.shape(cell)]:
        raise InputError(f"{source.name}: bag {empty[0]} of {name} is empty. Give it an instance or remove it.")
    bags = [_matrix(source, f"bag {number} of {name}", cell) for number, cell in enumerate(cells, 1)]
    heights, widths = (len({bag.shape[axis] for bag in bags}) for axis in (0, 1))
    orientation = hints.orientation or ("columns" if heights == 1 < widths else "rows")
    if (widths if orientation == "rows" else heights) > 1:
        raise InputError(
            f"{source.name}: the bags of {name} differ in their number of features, taking their {orientation} for "
            "instances. Give all the same features, or change --orientation."
        )
    if heights == widths == 1 and not hints.orientation and bags[0].size > 1:
        LOG.warning(
            "%s: every bag is %d x %d, and its rows are taken for the instances. If its columns are, add "
            "--orientation columns.",
            source.name,
            *bags[0].shape,
        )
    bags = bags if orientation == "rows" else [bag.T for bag in bags]
    sizes, features = [len(bag) for bag in bags], np.concatenate(bags)
    table = _table_of_rows(
        source, np.repeat(np.arange(1, len(bags) + 1), sizes), np.repeat(labels, sizes), features, {}
    )
    if features.shape[1] > 1 and _is_numeric(labels) and _labels_instances(features[:, -1], labels, sizes):
        return replace(table, left_out={len(table.columns) - 1: "it seems to hold the instances' labels"})
    return table


def _labels_instances(last: Floats, labels: Floats, sizes: list[int]) -> bool:
    """Whether a column repeats the bags' labels, or has two classes of which each bag's label is the highest."""
    if len(classes := np.unique(labels)) < 2:
        return False
    highest = np.maximum.reduceat(last, offsets_from_sizes(sizes)[:-1])
    binary = len(classes) == 2 == len(np.unique(last))
    return np.array_equal(last, np.repeat(labels, sizes)) or (
        binary and np.array_equal(highest == last.max(), labels == classes[1])
    )
