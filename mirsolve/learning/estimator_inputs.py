"""The forms of `X` and `y` that `MIRRegressor` takes, and the rows that it hands to its regressor."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Floats, bag_of_rows
from mirsolve.base.errors import InputError
from mirsolve.data.numeric import bag_values
from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table
from mirsolve.data.tables.frames import as_pandas

# The option of `Problem.from_frame` for each column with a role, and its name or None.
Roles = Mapping[str, str | None]


def problem_of(X: Any, y: Any, weights: Any, roles: Roles, predictions: Floats | None = None) -> Problem:
    """With `predictions`, one for each row of `X`, they are the problem's only feature."""
    bag, label = str(roles["bag"]), str(roles["label"])
    if (frame := as_pandas(X)) is None and not isinstance(X, Problem):
        if not is_bags(X):
            raise InputError(
                "Give a list with an (instances, features) array for each bag, or a DataFrame with a bag column."
            )
        if y is None:
            raise InputError("A list of bags needs y, with a label for each bag.")
        frames = [as_pandas(each) for each in X]
        if any(each is None or each.empty or isinstance(each.columns, pd.RangeIndex) for each in frames):
            X = Problem.from_bags(X, y)
        else:
            frame = pd.concat(frames, ignore_index=True)
            frame[bag] = np.repeat(np.arange(len(frames)), list(map(len, X)))
        y, weights = (None if values is None else np.asarray(values) for values in (y, weights))
    if frame is None:
        return _changed(X, y, weights, roles, predictions)

    ids, options = frame[column_of(frame, bag)], {role: name for role, name in roles.items() if name is not None}
    labels = frame[column_of(frame, label)] if y is None else _by_row(y, "y", ids, bag)
    # `y` replaces a column of labels, which is never a feature.
    frame = frame.drop(columns=[name for name in frame if str(name).strip().lower() == label.lower()])
    frame[label] = np.asarray(labels)
    if weights is not None:
        if "weight" in options:
            raise InputError("Give the bags' weights once: in sample_weight, or in the column that `weight` names.")
        frame["(weight)"], options["weight"] = _by_row(weights, "sample_weight", ids, bag), "(weight)"
    if predictions is not None:
        frame["(prediction)"], options["features"] = predictions, "(prediction)"
    return Problem.from_frame(frame, **options)  # type: ignore[arg-type]


def _changed(problem: Problem, y: Any, weights: Any, roles: Roles, predictions: Floats | None) -> Problem:
    if strays := [role for role in ("score", "weight", "known") if roles[role] and role not in problem.extra_columns]:
        raise InputError(f"`{strays[0]}` names a column, and X has none. Give a DataFrame, or a Problem that has it.")
    ids, changes = pd.Series(problem.bag_ids[bag_of_rows(problem.offsets)]), {}
    for field, name, values in (("labels", "y", y), ("weights", "sample_weight", weights)):
        if values is not None:
            if len(values) != problem.n_bags:
                raise InputError(f"{name} has {len(values)} values, for {problem.n_bags} bags. Give one for each.")
            changes[field] = _by_row(values, name, ids, str(roles["bag"]))[problem.offsets[:-1]]
    if predictions is not None:
        changes |= {"features": predictions[:, None], "feature_names": ("prediction",), "levels": {}}  # type: ignore[dict-item]
    return replace(problem, **changes)  # type: ignore[arg-type]


def _by_row(values: Any, name: str, ids: pd.Series, bag: str) -> Floats:
    """From a value for each row, or for each bag: by id in a Series that is indexed so, else in order of appearance."""
    codes, bags = pd.factorize(ids)
    numbers, index = bag_values(values, name), values.index if isinstance(values, pd.Series | pd.DataFrame) else None
    named = index is not None and str(index.name).lower() == bag.lower()
    if len(numbers) == len(ids) and not (named and index is not None and index.is_unique):
        return numbers
    if len(numbers) != len(bags):
        raise InputError(
            f"{name} has {len(numbers)} values, for {len(ids)} rows in {len(bags)} bags. Give one for each."
        )
    if index is None or not index.is_unique or (places := index.astype(str).get_indexer(bags.astype(str))).min() < 0:
        return numbers[codes]
    if not named and index.equals(pd.RangeIndex(len(bags))) and (numbers[places] != numbers).any():
        raise InputError(
            f"{name} has the default index, which may be positions or bag ids. Give {name}.to_numpy() for the order in "
            f"which the bags first appear, or {name}.rename_axis({bag!r}) for ids."
        )
    return numbers[places][codes]


def column_of(frame: pd.DataFrame, name: str) -> Any:
    column = Table.from_frame(frame).find(name)
    if column is None or column >= frame.shape[1]:
        raise InputError(f"The table has no column {name!r}. Add it, or pass the name that it has.")
    return frame.columns[column]


def is_bags(X: Any) -> bool:
    return not hasattr(X, "toarray") and len(X) > 0 and len(np.shape(next(iter(X)))) == 2


def has_names(X: Any) -> bool:
    if isinstance(X, Problem):
        return True
    frame = as_pandas(X)
    frame = as_pandas(next(iter(X))) if frame is None else frame
    return frame is not None and not isinstance(frame.columns, pd.RangeIndex)


def selected_columns(estimator: Any, columns: Sequence[str]) -> set[str]:
    """Those that a column transformer within the estimator picks by name, or may pick by a function."""
    chosen: set[str] = set()
    for part in (estimator, *estimator.get_params().values()):
        for _, _, selector in getattr(part, "transformers", ()):
            chosen |= set(columns) if callable(selector) else {*map(str, np.ravel(selector))} & set(columns)
    return chosen


def named_rows(features: Floats, names: Sequence[str], levels: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """The features as a table, with the 0/1 features of each of these categorical columns made one column again."""
    frame = pd.DataFrame(features, columns=list(names))
    for column, own in levels.items():
        members = [f"{column}={level}" for level in own]
        frame.insert(frame.columns.get_loc(members[0]), column, np.array(own)[frame[members].to_numpy().argmax(axis=1)])
        frame = frame.drop(columns=members)
    return frame
