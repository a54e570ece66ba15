"""A problem as a table with a row for each instance. The planted truth is left out."""

from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table
from mirsolve.data.tables.table import ROLE_MARK, counted_rows, tidy_text


def long_form(problem: Problem) -> dict[str, Any]:
    return _role_columns(problem) | dict(zip(problem.feature_names, problem.features.T, strict=True))


def as_table(problem: Problem, source: str) -> Table:
    roles = _role_columns(problem)
    columns = [pd.Series(column, copy=False) for column in (*roles.values(), *problem.features.T)]
    return Table(source, [*roles, *problem.feature_names], columns, counted_rows(problem.n_rows))


def _role_columns(problem: Problem) -> dict[str, Any]:
    columns = {
        "bag": np.repeat(problem.bag_ids, problem.sizes),
        "instance": problem.instance_ids,
        "label": np.repeat(problem.labels, problem.sizes),
        "cost": problem.costs,
        "score": problem.scores,
        "weight": None if problem.weights is None else np.repeat(problem.weights, problem.sizes),
        "known": None if problem.known is None else np.array(["false", "true", ""], dtype=object)[problem.known],
    }
    # With the bag and the label marked too, a release that knows no roles refuses the table. It would take a weight
    # for a feature.
    mark = ROLE_MARK if problem.extra_columns else ""
    return {mark + role: cells for role, cells in columns.items() if cells is not None}


def check_names(problem: Problem) -> None:
    """Refuse names and ids that would come back from a table as something else."""
    remedy = "Rename it, or write .json or .npz."
    for name in problem.feature_names:
        if name.lower() in ("bag", "label", "instance") or name.lower().startswith(ROLE_MARK):
            raise InputError(f"A table cannot hold a feature named {name!r}, which has its own meaning there. {remedy}")
    instance_ids = () if problem.instance_ids is None else problem.instance_ids
    for names in (problem.feature_names, problem.bag_ids, instance_ids):
        for name in names:
            if not name or name != tidy_text(name) or "\0" in name:
                raise InputError(
                    f"A table cannot keep the name {name!r}: it is empty, padded or oddly encoded. {remedy}"
                )
