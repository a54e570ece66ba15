"""Which reader a file needs, judged by its content, and which writer a name asks for. Each loads on first use."""

import io
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.data.reductions import Reduction, sat_problem
from mirsolve.data.tables import Table
from mirsolve.files.layout import Hints, choose_part
from mirsolve.files.metadata import output_kind
from mirsolve.files.source import Source, archive_member, archive_members, as_utf8, empty_error, load

_BINARY_READERS = {
    rb"PAR1\x15": "arrow:read_parquet",
    rb"ARROW1\0": "arrow:read_feather",
    rb"MATLAB [57]\.[03] MAT": "matlab:read_matlab",
    rb"\x93NUMPY": "problem_npz:read_array",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01[\0\x01]": "statistics:read_labelled",
    rb"\$FL[23]": "statistics:read_labelled",
    rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]": "statistics:read_r",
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
_NO_DATA = r"(?i).*/|(.*/)?(__MACOSX/.*|\.[^/]*|(readme|licen[cs]e)[^/]*|[^/]*\.(pdf|md|names))"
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
    if source.starts_with(b"PK") or source.starts_with(b"{"):
        _refuse_output(source)
    if source.starts_with(b"PK\x03\x04") and not _archive_reader(source):
        members = [name for name in archive_members(source) if not re.fullmatch(_NO_DATA, name)]
        if "mimetype" in members or "[Content_Types].xml" in members:
            raise _unread_workbook(source)
        member = choose_part(source.name, members, hints.sheet if len(members) > 1 else None, "file")
        source, hints = archive_member(source, member), replace(hints, sheet=None) if len(members) > 1 else hints
    if reader := _binary_reader(source):
        return _function(reader)(source, hints)

    source = as_utf8(source, hints.encoding)
    if not source.data:
        raise empty_error(source.name)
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


def _refuse_output(source: Source) -> None:
    if kind := output_kind(io.BytesIO(source.data)):
        raise InputError(f"{source.name} is not a problem file, but a {kind}. Give the data that it was made from.")


def _binary_reader(source: Source) -> str | None:
    if source.starts_with(b"PK\x03\x04"):
        return _archive_reader(source)
    if source.starts_with(b"\xd0\xcf\x11\xe0"):
        raise _unread_workbook(source)
    if source.suffix == ".mat" and b"\0" in source.data[:20]:
        # Version 4 has no signature.
        return "matlab:read_matlab"
    return next((reader for start, reader in _BINARY_READERS.items() if re.match(start, source.data)), None)


def _archive_reader(source: Source) -> str | None:
    members = archive_members(source)
    if "xl/workbook.xml" in members:
        return "excel:read_excel"
    return "problem_npz:read_binary" if all(member.endswith(".npy") for member in members) else None


def _unread_workbook(source: Source) -> InputError:
    return InputError(f"{source.name} is an old, encrypted or foreign office document. Save it as .xlsx or CSV.")


def _function(name: str) -> Callable[..., Any]:
    return resolve_name(f"mirsolve.files.{name}")
