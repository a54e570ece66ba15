"""MATLAB files: one matrix, or the variables `bag_ids`, `labels` and `features`."""

import io
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

from mirsolve.base.errors import InputError
from mirsolve.data.problem import numbered_features
from mirsolve.data.tables import Table
from mirsolve.data.tables.size import check_size
from mirsolve.data.tables.table import counted_rows, listing, matrix_columns
from mirsolve.files.source import Source, parsing

_VARIABLES = ("bag_ids", "labels", "features")


def read_matlab(source: Source) -> Table:
    if source.starts_with(b"MATLAB 7.3"):
        raise InputError(f"{source.name} is in MATLAB's v7.3 format. Save it again with save(..., '-v7').")
    with parsing(source, "MATLAB"):
        found = scipy.io.whosmat(io.BytesIO(source.data))
        shapes = {name: shape for name, shape, kind in found if kind not in ("char", "cell", "struct", "object")}
        matrices = [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1]
        if shapes.keys() >= set(_VARIABLES):
            return _three_variables(source, *(_load(source, name, shapes[name]) for name in _VARIABLES))
        if len(matrices) != 1:
            raise InputError(
                f"{source.name} holds the variables {listing([name for name, _, _ in found])}. Save one numeric "
                "matrix with a row for each instance, or the numeric arrays bag_ids, labels and features."
            )
        matrix = _load(source, matrices[0], shapes[matrices[0]])
    return Table(source.name, None, matrix_columns(matrix), counted_rows(len(matrix)))


def _load(source: Source, name: str, shape: tuple[int, ...]) -> Any:
    rows, columns = sorted(shape, reverse=True)[:2] if 1 in shape else shape[:2]
    check_size(rows, columns, f"{source.name}, variable {name}")
    value = scipy.io.loadmat(io.BytesIO(source.data), variable_names=[name], spmatrix=False)[name]
    if value.ndim != 2 or value.dtype.kind not in "biuf":
        raise InputError(f"{source.name}: {name} is not a matrix of real numbers. Save it as one.")
    if not scipy.sparse.issparse(value):
        return value
    # SciPy trusts a file's indices, and a wrong one would write outside the matrix.
    if value.format == "csc":
        value.check_format(full_check=True)
    return value.toarray()


def _three_variables(source: Source, bag_ids: Any, labels: Any, features: Any) -> Table:
    vectors = 1 in bag_ids.shape and 1 in labels.shape
    bag_ids, labels = bag_ids.ravel(), labels.ravel()
    bags, codes = np.unique(bag_ids, return_inverse=True)
    if not vectors or len(bag_ids) != len(features) or len(labels) not in (len(features), len(bags)):
        raise InputError(
            f"{source.name}: features has {len(features):,} rows, with {len(bag_ids):,} bag_ids and {len(labels):,} "
            "labels. Give a vector of one bag id a row, and a vector of one label a row or a bag."
        )
    if len(labels) != len(features):
        if (np.diff(codes) < 0).any() and not np.array_equal(bags, np.arange(1, len(bags) + 1)):
            raise InputError(
                f"{source.name}: the labels may follow the order of the rows or of the bag ids. Number the bags from "
                "1, or give a label for each row."
            )
        labels = labels[codes]
    columns = [pd.Series(bag_ids), pd.Series(labels), *matrix_columns(features)]
    names = ["bag", "label", *numbered_features(features.shape[1])]
    return Table(source.name, names, columns, counted_rows(len(features)))
