"""Parquet and Feather."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table
from mirsolve.data.tables.size import check_size
from mirsolve.data.tables.table import counted_rows
from mirsolve.files.long_form import check_names, long_form
from mirsolve.files.source import Source, parsing


def read_parquet(source: Source) -> Table:
    with parsing(source, "Parquet"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(source.data))
        check_size(file.metadata.num_rows, file.metadata.num_columns - 3, source.name)
        return _table(source, file.read())


def read_feather(source: Source) -> Table:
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
    # pandas stores an unnamed index last, under a name of this form.
    table = table.select(
        [place for place, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    )
    # As floats, long whole-number ids beside a null would lose digits.
    columns = [column.to_pandas(integer_object_nulls=True) for column in table.columns]
    return Table(source.name, table.column_names, columns, counted_rows(table.num_rows))
