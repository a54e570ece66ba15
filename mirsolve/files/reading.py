"""From a file and the user's options to a problem, or to a table without bags."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mirsolve.base.checks import require_known
from mirsolve.base.errors import bad_option, errors_at
from mirsolve.data.problem import Problem
from mirsolve.data.reductions import Reduction, sat_problem
from mirsolve.data.tables import Table, problem_fields
from mirsolve.data.tables.roles import COLUMN_LISTS, COLUMN_OPTIONS, Column, as_list
from mirsolve.data.tables.table import ROLES, tidy_text
from mirsolve.files.formats import read_content
from mirsolve.files.layout import Hints
from mirsolve.files.long_form import as_table

_FLAGS = ("same_features", "drop_incomplete")
TABLE_OPTIONS = ("decimal", "header", "sheet", "separator", "encoding", "orientation")
READ_OPTIONS = (*COLUMN_OPTIONS, *_FLAGS, *TABLE_OPTIONS)


def read_problem(path: str | Path, given: Mapping[str, Any], reduction: Reduction = sat_problem) -> Problem:
    """`given` holds the keywords of `read`. `reduction` makes the bags of a CNF formula."""
    require_known("read", "option", given, READ_OPTIONS)
    columns: dict[str, Any] = {role: _plain(role, given[role]) for role in ROLES if given.get(role) is not None}
    for role in COLUMN_LISTS:
        if listed := [_plain(role, name) for name in as_list(given.get(role))]:
            columns[role] = listed
    flags = {name: True for name in _FLAGS if given.get(name)}
    layout = {name: given[name] for name in TABLE_OPTIONS if given.get(name) is not None}
    wanted = (tidy_text(str(columns.get(role, role))).lower() for role in ("bag", "label"))
    hints = Hints(frozenset(name for name in wanted if not name.isdecimal()), **layout)

    content = read_content(path, hints, reduction)
    options = columns | flags | layout
    if isinstance(content, Problem) and not columns:
        problem = replace(content, read_options=options) if options else content
    else:
        fields = problem_fields(_as_rows(path, content, hints), drop_incomplete="drop_incomplete" in flags, **columns)
        if isinstance(content, Problem):
            kept = set(fields["feature_names"])
            whole = {name: words for name, words in content.levels.items() if {f"{name}={w}" for w in words} <= kept}
            fields["levels"] |= whole
        with errors_at(path):
            problem = Problem(**fields, read_options=options)
    return problem.with_same_features() if "same_features" in flags else problem


def read_rows(path: str | Path, **options: Any) -> Table:
    """Any file as a table, whose cells are not yet read as numbers or words. It takes `TABLE_OPTIONS`."""
    require_known("read_table", "option", options, TABLE_OPTIONS)
    hints = Hints(**options)
    return _as_rows(path, read_content(path, hints), hints)


def _as_rows(path: str | Path, content: Table | Problem, hints: Hints) -> Table:
    table = as_table(content, str(path)) if isinstance(content, Problem) else content
    return replace(table, decimal=hints.decimal) if hints.decimal else table


def _plain(option: str, column: Any) -> Column:
    if not isinstance(column, str | int | float | np.number):
        raise bad_option(option, column, "a column's name, or its number from 1")
    return int(column) if isinstance(column, int | np.integer) else str(column)
