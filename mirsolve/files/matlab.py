"""MATLAB files of any version. `variables` finds the bags in them."""

import io
import tempfile
from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.errors import InputError, MissingExtraError
from mirsolve.base.isolated import call_isolated
from mirsolve.data.tables import Table
from mirsolve.data.tables.size import check_size
from mirsolve.files.layout import Hints
from mirsolve.files.source import Source, parsing
from mirsolve.files.variables import chosen_variables, holds_instances, table_of_variables, vector


def read_matlab(source: Source, hints: Hints) -> Table:
    with parsing(source, "MATLAB"):
        saved = _load_hdf5(source) if source.starts_with(b"MATLAB 7.3") else _load(source)
        variables = chosen_variables(source, {name: saved[name] for name in saved if not name.startswith("__")}, hints)
        if not any(map(holds_instances, variables.values())):
            variables = {key: part for name in variables for key, part in _opened(source, name, saved[name]).items()}
        return table_of_variables(source, variables, hints)


def _load(source: Source) -> dict[str, Any]:
    # SciPy's reader can crash on a damaged file.
    for name, shape, _ in call_isolated("scipy.io:whosmat", io.BytesIO(source.data)):
        check_size(prod(shape), 1, f"{source.name}, variable {name}")
    return call_isolated("scipy.io:loadmat", io.BytesIO(source.data), spmatrix=False)


def _load_hdf5(source: Source) -> dict[str, Any]:
    if not find_spec("matio"):
        raise MissingExtraError("The reader of MATLAB's v7.3 files", "formats")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "data.mat").write_bytes(source.data)
        return call_isolated("matio:load_from_mat", str(path))


def _opened(source: Source, name: str, value: Any) -> dict[str, Any]:
    """The fields of a struct or an object as variables of their own. Those of a struct array are cell arrays."""
    fields = getattr(value, "properties", None)
    if isinstance(value, np.ndarray) and value.dtype.names:
        fields = {field: value[field].item() if value.size == 1 else value[field] for field in value.dtype.names}
    if not isinstance(fields, dict):
        return {name: value}
    return _prtools(source, fields) if {"data", "ident"} <= fields.keys() else fields


def _prtools(source: Source, fields: dict[str, Any]) -> dict[str, Any]:
    """A PRTools dataset, as Tax's MIL toolbox fills it: the bag ids are the identifier `milbag`."""
    ident = _opened(source, "ident", fields["ident"])
    if "milbag" not in ident:
        raise InputError(f"{source.name} holds a PRTools dataset without bags. Give it the identifier milbag.")
    bag_ids = vector(ident["milbag"])
    if np.size(fields.get("targets", ())):
        return {"features": fields["data"], "bag_ids": bag_ids, "labels": fields["targets"]}
    names = fields["lablist"]
    if names.dtype == object and names.ndim == 2 and names.shape[1] == 4:
        # Several lists of labels: the last row holds their names and the number of the current one.
        current = int(names[-1, 1].item()) - 1
        names, numbers = names[current, 0], fields["nlab"][:, current]
    else:
        numbers = fields["nlab"][:, 0]
    labels = pd.Series(vector(names)).reindex(numbers.astype(np.int64) - 1).reset_index(drop=True)
    if labels.dropna().isin(("positive", "negative")).all():
        # The toolbox labels instances, and a bag is positive if any of them is.
        labels = labels.map({"positive": 1.0, "negative": 0.0}).groupby(bag_ids).transform("max")
    return {"features": fields["data"], "bag_ids": bag_ids, "labels": labels.to_numpy()}
