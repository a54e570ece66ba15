"""Reading and writing problem files."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.errors import InputError
from mirsolve.problem import Problem, numbered_features
from mirsolve.saving import whole_file
from mirsolve.tables import problem_fields


def read(path: str | Path, *, same_features: bool = False, **columns: Any) -> Problem:
    given = {name: value for name, value in {**columns, "same_features": same_features}.items() if value}
    problem = Problem(**problem_fields(read_table(path), **columns), read_options=given)
    return problem.with_same_features() if same_features else problem


def read_table(path: str | Path) -> pd.DataFrame:
    try:
        if Path(path).suffix == ".mat":
            from scipy.io import loadmat

            matrix = next(value for name, value in loadmat(path).items() if not name.startswith("__"))
            return pd.DataFrame(matrix, columns=numbered_features(matrix.shape[1]))
        if Path(path).suffix == ".parquet":
            return pd.read_parquet(path)
        return pd.read_csv(path, dtype={"bag": str, "instance": str}, float_precision="round_trip")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def write(problem: Problem, path: str | Path) -> None:
    frame = pd.DataFrame(problem.features, columns=problem.feature_names)
    frame.insert(0, "label", np.repeat(problem.labels, problem.sizes))
    if problem.instance_ids is not None:
        frame.insert(0, "instance", problem.instance_ids)
    frame.insert(0, "bag", np.repeat(problem.bag_ids, problem.sizes))
    with whole_file(path) as scratch:
        (frame.to_parquet if scratch.suffix == ".parquet" else frame.to_csv)(scratch, index=False)
