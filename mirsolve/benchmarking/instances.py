"""The problems of a batch: files and generator recipes, named without being read."""

import csv
import glob
import hashlib
import itertools
import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mirsolve.base.errors import InputError
from mirsolve.generators.catalogue import FAMILIES, complete_parameters

if TYPE_CHECKING:
    from mirsolve.data.problem import Problem

MOST_RUNS = 1_000_000
INDEX = "batch.json"
# Problem files are known by their content, not their suffix. So a search leaves out what is known to be no problem.
_NO_PROBLEM = re.compile(
    r"(\.|~\$|readme|licen[cs]e).*|.*\.(truth\.json|names|toml|md|rst|html|pdf|png|svg|tex|log|py|pyc|ipynb|sh|ya?ml)",
    re.IGNORECASE,
)
# A library of problems, such as instances/, lists them in this file, whose header starts with these columns.
LIBRARY_INDEX, LIBRARY_COLUMNS = "index.csv", ("name", "file", "model")
_HELD_OUT = re.compile(r"\.(test|validation)(?=\.|$)")


@dataclass(frozen=True)
class Instance:
    """`files` holds every file that the problem depends on, by role. `digest` covers their contents."""

    name: str
    family: str
    files: Mapping[str, str]
    reading: Mapping[str, Any] = field(default_factory=dict)
    generator: str | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    digest: str = ""
    problem: "Problem | None" = None  # Where it is in memory already.

    @cached_property
    def roles(self) -> tuple[str, ...]:
        """Which of cost, score, weight and known the problem brings with it."""
        from mirsolve.files.metadata import stored_roles

        if self.problem is not None:
            return self.problem.extra_columns
        return stored_roles(self.files["data"]) if "data" in self.files and not self.reading.get("ignore") else ()

    def current_digest(self) -> str:
        contents = {role: _file_digest(path) for role, path in self.files.items()}
        return digest_of([contents, self.reading, self.generator, self.parameters])


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _file_digest(path: str) -> str | None:
    try:
        with open(path, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return None  # Reading the problem will report it.


def as_text(name: str) -> str:
    """A file's name, with bytes that are not UTF-8 replaced."""
    return name.encode(errors="replace").decode()


def companions(path: Path) -> dict[str, str]:
    """The files beside a problem that belong to it."""
    unpacked = path.with_name(path.name.removesuffix(".gz"))
    beside = {"truth": unpacked.with_suffix(".truth.json"), "names": unpacked.with_suffix(".names")}
    return {role: str(other) for role, other in beside.items() if other.is_file()}


def file_instances(pattern: str, root: Path, reading: Mapping[str, Any], output: Path, model: str) -> list[Instance]:
    """The problems in a file, a folder or a glob. A search skips those in `output`, or listed for another model."""
    if (root / pattern).is_file():
        paths = [root / pattern]
    else:
        matches = [pattern] if (root / pattern).is_dir() else glob.glob(pattern, root_dir=root, recursive=True)
        found = {Path(os.path.abspath(path)) for match in matches for path in _files_in(root / match)}
        skipped = {path for index in found if index.name == LIBRARY_INDEX for path in _ruled_out(index, model)}
        paths = [
            path for path in sorted(found - skipped, key=_natural_order) if _is_problem(path, found, output.resolve())
        ]
    if not paths:
        raise InputError(f"No problem file was found at {root / pattern}. Give a file, a folder, a glob or a suite.")
    instances = []
    for path in (Path(os.path.abspath(path)) for path in paths):
        instance = Instance(
            as_text(path.name), as_text(path.parent.name), {"data": str(path)} | companions(path), reading
        )
        instances.append(replace(instance, digest=instance.current_digest()))
    return instances


def _files_in(path: Path) -> Iterator[Path]:
    yield path
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        yield from (Path(folder, name) for name in names)


def _ruled_out(index: Path, model: str) -> set[Path]:
    """A library's index, and the files that it lists only for other models. Nothing, if it is some other table."""
    with suppress(OSError, UnicodeError, csv.Error), open(index, encoding="utf-8-sig", newline="") as stream:
        rows = csv.DictReader(stream, restval="")
        if tuple(rows.fieldnames or ())[: len(LIBRARY_COLUMNS)] == LIBRARY_COLUMNS:
            listed = [(index.parent / row["file"], row["model"]) for row in rows]
            return {index, *(path for path, _ in listed)} - {path for path, own in listed if own == model}
    return set()


def _is_problem(path: Path, found: set[Path], output: Path) -> bool:
    if not path.is_file() or _NO_PROBLEM.fullmatch(path.name):
        return False
    if _HELD_OUT.search(path.name) and path.with_name(_HELD_OUT.sub("", path.name)) in found:
        return False
    home = path.parent.parent if path.parent.name in ("rows", "solutions") else path.parent
    made_by_bench = home != path.parent or path.name in (INDEX, "runs.csv")
    return not (made_by_bench and (home.resolve() == output or (home / INDEX).is_file())) and not _is_output(path)


def _is_output(path: Path) -> bool:
    from mirsolve.files.metadata import output_kind

    with suppress(OSError), open(path, "rb") as stream:
        return output_kind(stream) is not None
    return False  # Reading the problem will report it.


def _natural_order(path: Path) -> list[Any]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def recipe_instances(generator: str, given: Mapping[str, Any], root: Path) -> list[Instance]:
    """A problem for each combination of the parameters that are given as lists."""
    complete_parameters(generator, dict.fromkeys(given, None) | ({"table": ""} if "table" in given else {}))
    kinds = {parameter.name: parameter.kind for parameter in FAMILIES[generator].parameters}
    choices = [
        value if isinstance(value, list) and kinds[name] != "columns" else [value] for name, value in given.items()
    ]
    if not 0 < math.prod(map(len, choices)) <= MOST_RUNS:
        raise InputError(f"The parameters of {generator} must give between 1 and {MOST_RUNS:,} combinations.")
    instances = []
    for values in itertools.product(*choices):
        chosen = dict(zip(given, values, strict=True))
        parameters = complete_parameters(generator, chosen)
        files = {
            name: os.path.abspath(root / str(parameters.pop(name)))
            for name in chosen
            if kinds[name] in ("file", "table")
        }
        label = " ".join([generator, *(f"{name}={value}" for name, value in chosen.items())])
        instance = Instance(label, generator, files, generator=generator, parameters=parameters)
        instances.append(replace(instance, digest=instance.current_digest()))
    return instances


def distinct_names(instances: list[Instance]) -> dict[str, str]:
    """A name for each data file: its own, with as many folders before it as tell it from the others."""
    paths = {instance.files["data"] for instance in instances if instance.generator is None}
    names: dict[str, str] = {}
    depth = 0
    while left := paths - names.keys():
        depth += 1
        tails = {path: Path(*Path(path).parts[-depth:]).as_posix() for path in left}
        uses = Counter(tails.values())
        names |= {path: as_text(tail) for path, tail in tails.items() if uses[tail] == 1}
    return names
