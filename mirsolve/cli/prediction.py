"""Applying a saved model to a table that need not have bags or labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from mirsolve.base.documents import load_document
from mirsolve.base.errors import InputError
from mirsolve.data.tables import Table, feature_matrix
from mirsolve.data.tables.cells import missing_cells, refuse_missing
from mirsolve.data.tables.features import instance_table
from mirsolve.data.tables.roles import find_columns
from mirsolve.engine.result import Result
from mirsolve.files.reading import read_rows
from mirsolve.learning.model import Model

if TYPE_CHECKING:
    from mirsolve.targets.result import TargetResult

Predictor: TypeAlias = "Model | Result | TargetResult"


def predict_table(
    model_file: str, path: str | Path, bag: str | None, aggregate: str | None, **reading: Any
) -> pd.DataFrame:
    """The columns that are not features, as text, and `prediction`.

    With `aggregate`, or a target point, there is a row for each bag instead. `reading` is as for `read_table`.
    """
    predictor: Predictor = load_document(
        model_file, model=Model, result=Result, target="mirsolve.targets.result:TargetResult"
    )
    names = _feature_names(predictor)
    table = instance_table(read_rows(path, **reading), names, predictor.levels)
    features = feature_matrix(table, names, predictor.levels)

    # Without a header, a table that has just the model's columns is read by position.
    width = len(names) - sum(len(levels) - 1 for levels in predictor.levels.values())
    bare = table.header is None and len(table.columns) == width
    saved: Mapping[str, Any] = {} if bare else predictor.read_options
    if hasattr(predictor, "distances_of"):
        if aggregate is not None:
            raise InputError("A target point gives one label a bag already. Leave out --aggregate.")
        nearest = _by_bag(table, bag, saved, predictor.distances_of(features), "min")
        return nearest.assign(prediction=predictor.labels_at(nearest["prediction"].to_numpy()))  # type: ignore[union-attr]
    predictions = predictor.predict(features)
    if aggregate is not None:
        return _by_bag(table, bag, saved, predictions, aggregate)
    used = {table.find(name) for name in [*names, *predictor.levels]}
    others = [column for column, name in enumerate(table.names) if name and column not in used and not bare]
    carried = {_title(table, column): table.texts(column) for column in others}
    return pd.DataFrame(carried | {"prediction": predictions})


def _feature_names(predictor: Predictor) -> list[str]:
    if isinstance(predictor, Model):
        return predictor.feature_names
    if (terms := getattr(predictor, "point", predictor.coefficients)) is None:
        raise InputError(f"The result is {predictor.status} and holds no model to predict with.")
    return list(terms)


def _by_bag(table: Table, given: str | None, saved: Mapping[str, Any], values: Any, how: str) -> pd.DataFrame:
    """The bag column is the one given, else the one that the model was fitted with, else the usual one."""
    name = str(saved.get("bag", "bag"))
    if given is None and name.isdecimal() and table.header is None:
        given = name
    found = [*find_columns(table, given, "--bag"), table.find(name), table.defaults.get("bag"), table.find("bag")]
    column = next((column for column in found if column is not None), None)
    if column is None:
        raise table.header_error("a row for each bag needs a bag column, and there is none. Name one with --bag.")
    ids = table.texts(column)
    refuse_missing(table, {column: missing_cells(ids)}, "Every row needs its bag's id. Fill it in.")
    combined = pd.Series(values).groupby(ids, sort=False).agg(how)
    return pd.DataFrame({_title(table, column): combined.index, "prediction": combined.to_numpy()})


def _title(table: Table, column: int) -> str:
    name = table.names[column] or "bag"
    return f"input {name}" if name.lower() == "prediction" else name
