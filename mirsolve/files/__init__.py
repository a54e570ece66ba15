"""Reading and writing problem files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.errors import InputError
from mirsolve.base.saving import whole_file
from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table, problem_fields
from mirsolve.data.tables.cells import clean_frame
from mirsolve.data.tables.roles import Column, Columns, as_list
from mirsolve.data.tables.table import tidy_text
from mirsolve.files.formats import read_content, writer_for
from mirsolve.files.layout import Hints
from mirsolve.files.long_form import as_table


def read(
    path: str | Path,
    *,
    bag: Column | None = None,
    label: Column | None = None,
    instance: Column | None = None,
    features: Columns | None = None,
    ignore: Columns | None = None,
    categorical: Columns | None = None,
    same_features: bool = False,
    drop_incomplete: bool = False,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
) -> Problem:
    """Read a problem in any format that mirsolve knows. The path "-" is standard input.

    Parameters
    ----------
    bag, label, instance : columns, by name or by number from 1. By default, the columns of these names.
    features, ignore : the only columns to use as features, and columns to leave out.
    categorical : columns to one-hot encode whatever they hold.
    same_features : treat equal feature vectors as one instance.
    drop_incomplete : leave out rows with a missing cell, and bags with no label.
    decimal : "point" or "comma", for a file that leaves 1,234 or 1.234 in doubt.
    header : whether the table starts with names, for a file that leaves this in doubt.
    sheet : the worksheet to read.
    """
    roles = {"bag": bag, "label": label, "instance": instance}
    lists = {"features": features, "ignore": ignore, "categorical": categorical}
    columns: dict[str, Any] = {role: _plain(name) for role, name in roles.items() if name is not None}
    columns |= {role: listed for role, names in lists.items() if (listed := _plain_list(names))}
    wanted = {role: tidy_text(str(columns.get(role, role))).lower() for role in roles}
    names = frozenset(name for name in (wanted["bag"], wanted["label"]) if not name.isdecimal())
    hints = Hints(names, header, sheet, ids=frozenset((wanted["bag"], wanted["instance"])))

    others = {"same_features": same_features or None, "drop_incomplete": drop_incomplete or None}
    options = columns | others | {"decimal": decimal, "header": header, "sheet": sheet}
    options = {name: value for name, value in options.items() if value is not None}

    content = read_content(path, hints)
    if isinstance(content, Problem) and not columns:
        problem = replace(content, read_options=options) if options else content
    else:
        fields = problem_fields(_table(path, content, decimal), drop_incomplete=drop_incomplete, **columns)
        problem = Problem(**fields, read_options=options)
    return problem.with_same_features() if same_features else problem


def read_table(
    path: str | Path, *, decimal: str | None = None, header: bool | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """Read a table that need not have bags or labels.

    Columns of numbers come as floats, and missing cells as NaN. Words, ids and columns with a faulty cell stay text.
    The index holds line numbers, so that `mirsolve.data.tables` can name the line when a faulty column is used.
    Without a header, the columns are named column1, column2 and so on.
    """
    return clean_frame(_table(path, read_content(path, Hints(header=header, sheet=sheet)), decimal))


def write(problem: Problem, path: str | Path) -> None:
    """Write a problem in the format that the name's suffix asks for, whole or not at all."""
    writer = writer_for(path)
    with whole_file(path) as scratch:
        writer(problem, scratch)


def _table(path: str | Path, content: Table | Problem, decimal: str | None) -> Table:
    if decimal not in (None, "point", "comma"):
        raise InputError(f"decimal is {decimal!r}. Give 'point' or 'comma'.")
    table = as_table(content, str(path)) if isinstance(content, Problem) else content
    return replace(table, decimal=decimal) if decimal else table


def _plain(column: Any) -> Column:
    return int(column) if isinstance(column, int | np.integer) else str(column)


def _plain_list(columns: Columns | None) -> list[Column]:
    return [_plain(column) for column in as_list(columns)]
