"""Which reader a file needs, judged by its content, and which writer a name asks for. Each loads on first use."""

import re
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.data.reductions import Reduction, sat_problem
from mirsolve.data.tables import Table
from mirsolve.files.layout import Hints
from mirsolve.files.source import Source, archive_members, as_utf8, load

_BINARY_READERS = {
    b"PAR1\x15": "arrow:read_parquet",
    b"ARROW1\0": "arrow:read_feather",
    b"MATLAB 5.0 MAT": "matlab:read_matlab",
    b"MATLAB 7.3 MAT": "matlab:read_matlab",
}
_TEXT_READERS = {
    rb"\s*[{\[]\s*(\"[^\"\n]*\"\s*:|[{\[])": "problem_json:read_json",
    rb"(?i)(\s*+%.*+)*+\s*@relation\s": "arff:read_arff",
    rb"(?i)\s*#\s*number of dimensions": "lennard_jones:read_lennard_jones",
    rb"(\s*+#.*+)*+(\s*+[^\s:,;]+:[^\s:,;]+:[^\s:,;]+[ \t]*\r?\n)*+\s*[^\s:,;]+:[^\s:,;]+:[^\s:,;]+[ \t]+\d+:": (
        "sparse:read_sparse"
    ),
}
_READERS_BY_SUFFIX = {".json": "problem_json:read_json", ".arff": "arff:read_arff", ".svm": "sparse:read_sparse"}
_FORMULA = rb"(?i)(\s*+c.*+)*+\s*p\s+cnf\s"
_WRITERS = {
    **dict.fromkeys((".csv", ".csv.gz", ".tsv", ".tsv.gz"), "delimited:write_delimited"),
    ".parquet": "arrow:write_parquet",
    ".arff": "arff:write_arff",
    ".json": "problem_json:write_json",
    ".npz": "problem_npz:write_binary",
}


def read_content(path: str | Path, hints: Hints, reduction: Reduction = sat_problem) -> Table | Problem:
    """A table, or a whole problem where the format holds more than a table can."""
    source = load(path)
    for start, reader in _BINARY_READERS.items():
        if source.starts_with(start):
            return _function(reader)(source)
    if source.starts_with(b"PK\x03\x04"):
        return _read_archive(source, hints)
    if source.suffix == ".mat" and b"\0" in source.data[:20]:
        # Version 4 has no signature.
        return _function("matlab:read_matlab")(source)

    source = as_utf8(source)
    if source.suffix == ".cnf" or re.match(_FORMULA, source.data):
        return _function("dimacs:read_formula")(source, reduction)
    readers = (reader for pattern, reader in _TEXT_READERS.items() if re.match(pattern, source.data))
    if text_reader := next(readers, _READERS_BY_SUFFIX.get(source.suffix)):
        return _function(text_reader)(source)
    return _function("c45:read_c45" if source.suffix == ".data" else "delimited:read_delimited")(source, hints)


def writer_for(path: str | Path) -> Callable[[Problem, Path], None]:
    for suffix, writer in _WRITERS.items():
        if str(path).lower().endswith(suffix):
            return _function(writer)
    raise InputError(f"Cannot tell which format to write from the name {path}. End it with {', '.join(_WRITERS)}.")


def _read_archive(source: Source, hints: Hints) -> Table | Problem:
    members = archive_members(source)
    if "xl/workbook.xml" in members:
        return _function("excel:read_excel")(source, hints)
    if all(member.endswith(".npy") for member in members):
        return _function("problem_npz:read_binary")(source)
    raise InputError(f"{source.name} is a zip archive, but not .xlsx or .npz. Unpack it, or save the table as CSV.")


def _function(name: str) -> Callable[..., Any]:
    return resolve_name(f"mirsolve.files.{name}")
