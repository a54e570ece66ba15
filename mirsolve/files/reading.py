"""From a file and the user's options to a problem, or to a table without bags."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.data.reductions import Reduction, sat_problem
from mirsolve.data.tables import Table, problem_fields
from mirsolve.data.tables.roles import Column, as_list
from mirsolve.data.tables.table import tidy_text
from mirsolve.files.formats import read_content
from mirsolve.files.layout import Hints
from mirsolve.files.long_form import as_table

_ROLES = ("bag", "label", "instance")
_LISTS = ("features", "ignore", "categorical")


def read_problem(path: str | Path, given: Mapping[str, Any], reduction: Reduction = sat_problem) -> Problem:
    """`given` holds the keywords of `read`. `reduction` makes the bags of a CNF formula."""
    columns: dict[str, Any] = {role: _plain(given[role]) for role in _ROLES if given.get(role) is not None}
    columns |= {role: listed for role in _LISTS if (listed := [_plain(name) for name in as_list(given.get(role))])}
    flags = {name: True for name in ("same_features", "drop_incomplete") if given.get(name)}
    layout = {name: given[name] for name in ("decimal", "header", "sheet") if given.get(name) is not None}
    wanted = {role: tidy_text(str(columns.get(role, role))).lower() for role in _ROLES}
    names = frozenset(name for name in (wanted["bag"], wanted["label"]) if not name.isdecimal())

    content = read_content(path, Hints(names, layout.get("header"), layout.get("sheet")), reduction)
    options = columns | flags | layout
    if isinstance(content, Problem) and not columns:
        problem = replace(content, read_options=options) if options else content
    else:
        table = as_rows(path, content, layout.get("decimal"))
        fields = problem_fields(table, drop_incomplete="drop_incomplete" in flags, **columns)
        problem = Problem(**fields, read_options=options)
    return problem.with_same_features() if "same_features" in flags else problem


def as_rows(path: str | Path, content: Table | Problem, decimal: str | None) -> Table:
    if decimal not in (None, "point", "comma"):
        raise InputError(f"decimal is {decimal!r}. Give 'point' or 'comma'.")
    table = as_table(content, str(path)) if isinstance(content, Problem) else content
    return replace(table, decimal=decimal) if decimal else table


def _plain(column: Any) -> Column:
    return int(column) if isinstance(column, int | np.integer) else str(column)
