"""Reading and writing problem files."""

from pathlib import Path

import pandas as pd

from mirsolve.base.errors import InputError as InputError
from mirsolve.base.saving import whole_file
from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table as Table
from mirsolve.data.tables import problem_fields as problem_fields
from mirsolve.data.tables.cells import clean_frame
from mirsolve.data.tables.roles import Column, Columns
from mirsolve.data.tables.roles import as_list as as_list
from mirsolve.data.tables.table import tidy_text as tidy_text
from mirsolve.files.formats import read_content, writer_for
from mirsolve.files.layout import Hints
from mirsolve.files.reading import as_rows, read_problem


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
    return read_problem(path, locals())


def read_table(
    path: str | Path, *, decimal: str | None = None, header: bool | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """Read a table that need not have bags or labels.

    Columns of numbers come as floats, and missing cells as NaN. Words, ids and columns with a faulty cell stay text.
    The index holds line numbers, so that `mirsolve.data.tables` can name the line when a faulty column is used.
    Without a header, the columns are named column1, column2 and so on.
    """
    return clean_frame(as_rows(path, read_content(path, Hints(header=header, sheet=sheet)), decimal))


def write(problem: Problem, path: str | Path) -> None:
    """Write a problem in the format that the name's suffix asks for, whole or not at all."""
    writer = writer_for(path)
    with whole_file(path) as scratch:
        writer(problem, scratch)
