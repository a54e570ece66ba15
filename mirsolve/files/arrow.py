"""Parquet and Feather."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table
from mirsolve.data.tables.frames import arrow_cells
from mirsolve.data.tables.size import check_size
from mirsolve.data.tables.table import INDEX_LEVEL, numbers_rows
from mirsolve.files.layout import Hints
from mirsolve.files.long_form import check_names, long_form
from mirsolve.files.source import Source, parsing
from mirsolve.files.typed import typed_table


def read_parquet(source: Source, _: Hints) -> Table:
    with parsing(source, "Parquet"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(source.data))
        check_size(file.metadata.num_rows, file.metadata.num_columns - 3, source.name)
        return _table(source, file.read())


def read_feather(source: Source, _: Hints) -> Table:
    with parsing(source, "Feather"):
        from pyarrow.dataset import IpcFileFormat

        file = IpcFileFormat().make_fragment(pa.py_buffer(source.data))
        check_size(file.count_rows(), len(file.physical_schema) - 3, source.name)
        return _table(source, pa.ipc.open_file(pa.py_buffer(source.data)).read_all())


def write_parquet(problem: Problem, path: Path) -> None:
    check_names(problem)
    pyarrow.parquet.write_table(pa.table(long_form(problem)), path)


def _table(source: Source, table: pa.Table) -> Table:
    # Arrow trusts a file's offsets, and a wrong one would crash the process.
    table.validate(full=True)
    # Only its notes say that pandas held numbers as categories, or a run of ids as its index.
    notes = table.schema.pandas_metadata or {}
    categories = {
        entry.get("field_name") for entry in notes.get("columns", ()) if entry["pandas_type"] == "categorical"
    }
    indexes = notes.get("index_columns", [])
    names: list[str] = []
    columns, spare, doubts = [], [], {}
    for name, cells in zip(table.column_names, map(arrow_cells, table.columns), strict=True):
        if unnamed := re.fullmatch(r"__index_level_(\d+)__", name):
            if len(indexes) < 2 or f"level_{unnamed[1]}" in table.column_names:
                continue
            spare.append(len(names))
        elif name in indexes and (len(indexes) > 1 or numbers_rows(cells)):
            doubts[len(names)] = INDEX_LEVEL
        names.append(f"level_{unnamed[1]}" if unnamed else name)
        columns.append(cells.astype("category") if name in categories else cells)
    for index in indexes:
        if isinstance(index, dict) and index["name"] is not None and str(index["name"]) not in names:
            ids = pd.RangeIndex(index["start"], index["stop"], index["step"])
            if len(ids) == len(table):
                spare.append(len(names))
                names.append(str(index["name"]))
                columns.append(pd.Series(ids))
    return typed_table(source.name, names, columns, defaults={"ignore": spare}, doubts=doubts)
