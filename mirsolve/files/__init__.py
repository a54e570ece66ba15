"""Reading and writing problem files."""

from pathlib import Path
from typing import Any

import pandas as pd

from mirsolve.base.saving import whole_file
from mirsolve.data.problem import Problem
from mirsolve.data.tables.cells import clean_frame
from mirsolve.data.tables.roles import Column, Columns
from mirsolve.files.formats import writer_for
from mirsolve.files.reading import read_problem, read_rows


def read(
    path: str | Path,
    *,
    bag: Column | None = None,
    label: Column | None = None,
    instance: Column | None = None,
    cost: Column | None = None,
    score: Column | None = None,
    weight: Column | None = None,
    known: Column | None = None,
    features: Columns | None = None,
    ignore: Columns | None = None,
    categorical: Columns | None = None,
    same_features: bool = False,
    drop_incomplete: bool = False,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    orientation: str | None = None,
    **unknown: Any,
) -> Problem:
    """Read a problem in any format that mirsolve knows. The path "-" is standard input.

    Parameters
    ----------
    bag, label, instance : columns, by name or by number from 1. By default, the columns of these names.
    cost : the column of a number >= 0 that `solve` adds to the loss if the row is primary.
    score : the column of a linker's match probabilities, for `fit`.
    weight : the column of each bag's weight.
    known : the column that is true for a known primary, false for a row that is not, and empty where it is open.
    features, ignore : the only columns to use as features, and columns to leave out.
    categorical : columns to one-hot encode whatever they hold.
    same_features : treat equal feature vectors as one instance.
    drop_incomplete : leave out rows with a missing cell, and bags with no label.
    decimal : "point" or "comma", for a file that leaves 1,234 or 1.234 in doubt.
    header : whether the table starts with names, for a file that leaves this in doubt.
    sheet : the worksheet, the file in a zip archive, or the R or MATLAB variable to read.
    separator : the character between the cells of a text file, or "tab" or "space".
    encoding : that of a text file, if it is not UTF-8, UTF-16 with a byte-order mark, or Windows-1252.
    orientation : "rows" or "columns": where a MATLAB or NumPy matrix has its instances.
    """
    given = dict(locals())
    del given["path"], given["unknown"]
    return read_problem(path, given | unknown)


def read_table(path: str | Path, **layout: Any) -> pd.DataFrame:
    """Read a table that need not have bags or labels. It takes the options of `read` from `decimal` on.

    Columns of numbers come as floats, and missing cells as NaN. Words, ids and columns with a faulty cell stay text.
    The index holds line numbers, so that `mirsolve.data.tables` can name the line when a faulty column is used.
    Without a header, the columns are named column1, column2 and so on.
    """
    return clean_frame(read_rows(path, **layout))


def write(problem: Problem, path: str | Path) -> None:
    """Write a problem in the format that the name's suffix asks for, whole or not at all."""
    writer = writer_for(path)
    with whole_file(path) as scratch:
        writer(problem, scratch)
