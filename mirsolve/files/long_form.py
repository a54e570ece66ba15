"""A problem as a table with a row for each instance. The planted truth is left out."""

from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Floats, Texts
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table
from mirsolve.data.tables.table import counted_rows, tidy_text


def long_form(problem: Problem) -> dict[str, Floats | Texts]:
    return _role_columns(problem) | dict(zip(problem.feature_names, problem.features.T, strict=True))


def as_table(problem: Problem, source: str) -> Table:
    roles = _role_columns(problem)
    columns = [pd.Series(column, copy=False) for column in (*roles.values(), *problem.features.T)]
    return Table(source, [*roles, *problem.feature_names], columns, counted_rows(problem.n_rows))


def _role_columns(problem: Problem) -> dict[str, Any]:
    ids = {} if problem.instance_ids is None else {"instance": problem.instance_ids}
    return {"bag": np.repeat(problem.bag_ids, problem.sizes), **ids, "label": np.repeat(problem.labels, problem.sizes)}


def check_names(problem: Problem) -> None:
    """Refuse names and ids that would come back from a table as something else."""
    remedy = "Rename it, or write .json or .npz."
    for name in problem.feature_names:
        if name.lower() in ("bag", "label", "instance"):
            raise InputError(f"A table cannot hold a feature named {name!r}, which has its own meaning there. {remedy}")
    instance_ids = () if problem.instance_ids is None else problem.instance_ids
    for names in (problem.feature_names, problem.bag_ids, instance_ids):
        for name in names:
            if not name or name != tidy_text(name) or "\0" in name:
                raise InputError(
                    f"A table cannot keep the name {name!r}: it is empty, padded or oddly encoded. {remedy}"
                )
