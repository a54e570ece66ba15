"""The one step from a table of rows to bags."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.arrays import Floats, offsets_from_sizes
from mirsolve.errors import InputError


def problem_fields(
    frame: pd.DataFrame,
    *,
    bag: Any = None,
    label: Any = None,
    instance: Any = None,
    features: Any = None,
    ignore: Any = None,
    drop_incomplete: bool = False,
) -> dict[str, Any]:
    names = {str(name).strip().lower(): name for name in frame.columns}

    def find(wanted: Any) -> Any:
        if str(wanted).lower() in names:
            return names[str(wanted).lower()]
        if str(wanted).isdigit() and 0 < int(wanted) <= len(names):
            return frame.columns[int(wanted) - 1]
        raise InputError(f"There is no column {wanted!r}. Name the columns with --bag and --label.")

    bag, label = find(bag or "bag"), find(label or "label")
    instance = find(instance) if instance else names.get("instance")
    others = {bag, label, instance, *map(find, ignore or ())}
    chosen = [find(name) for name in features] if features else [name for name in frame if name not in others]
    if drop_incomplete:
        frame = frame.dropna()
    codes, ids = pd.factorize(frame[bag].astype(str).str.removesuffix(".0"))
    order = np.argsort(codes, kind="stable")
    labels = frame[label].astype(float).groupby(codes)
    if (labels.nunique() > 1).any():
        raise InputError("A bag has two labels. Give each bag one.")
    return {
        "features": feature_matrix(frame, chosen, {})[order],
        "offsets": offsets_from_sizes(np.bincount(codes)),
        "labels": labels.first().to_numpy(),
        "feature_names": tuple(map(str, chosen)),
        "bag_ids": ids.to_numpy(dtype=object),
        "instance_ids": None if instance is None else frame[instance].astype(str).to_numpy(dtype=object)[order],
    }


def feature_matrix(rows: Any, feature_names: Sequence[str], levels: Mapping[str, Sequence[str]]) -> Floats:
    try:
        matrix = np.asarray(rows[list(feature_names)] if isinstance(rows, pd.DataFrame) else rows, dtype=np.float64)
    except (KeyError, ValueError) as error:
        raise InputError(f"The rows do not hold the features as numbers: {error}") from error
    if matrix.ndim != 2 or matrix.shape[1] != len(feature_names):
        raise InputError(f"The rows have shape {matrix.shape}. Give {len(feature_names)} features a row.")
    return matrix
