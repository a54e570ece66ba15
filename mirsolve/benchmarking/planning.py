"""From the paths of `bench`, suites among them, to the runs to make."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from mirsolve.base.checks import require_known
from mirsolve.base.errors import InputError, errors_at
from mirsolve.benchmarking.choices import Methods, parse_methods
from mirsolve.benchmarking.instances import MOST_RUNS, Instance, distinct_names, file_instances, recipe_instances
from mirsolve.benchmarking.models import model_of
from mirsolve.benchmarking.tasks import Task, make_tasks
from mirsolve.files.reading import READ_OPTIONS
from mirsolve.files.source import as_utf8, load

SUITE_VERSION = 1


def plan(
    paths: Sequence[str | Path], methods: Methods, options: Mapping[str, Any], reading: Mapping[str, Any], output: Path
) -> list[Task]:
    """`methods`, `options` and `reading` are the caller's, and override those of a suite."""
    tasks: list[Task] = []
    parsed = cache(lambda: None if methods is None else parse_methods(methods))
    for path in paths:
        if not isinstance(path, str | Path):
            raise InputError("bench takes the names of files, folders and suites. Save a Problem with mirsolve.write.")
        if Path(path).suffix.lower() == ".toml":
            tasks += _suite_tasks(Path(path), methods, options, reading, output)
        else:
            instances = file_instances(str(path), Path(), _checked_reading(reading), output, model_of(options))
            tasks += make_tasks(instances, parsed(), options, {})
        if len(tasks) > MOST_RUNS:
            raise InputError(f"The batch has more than {MOST_RUNS:,} runs. Split it.")
    names = distinct_names([task.instance for task in tasks])
    return [
        task
        if task.instance.generator
        else replace(task, instance=replace(task.instance, name=names[task.instance.files["data"]]))
        for task in tasks
    ]


def _suite_tasks(
    path: Path, chosen: Methods, forced: Mapping[str, Any], reading: Mapping[str, Any], output: Path
) -> list[Task]:
    suite = _read_suite(path)
    with errors_at(path):
        if suite.pop("format_version", SUITE_VERSION) != SUITE_VERSION:
            raise InputError(f"This mirsolve reads suites of format_version {SUITE_VERSION}. Upgrade it.")
        entries = suite.pop("problems", None)
        if not (isinstance(entries, list) and entries and all(isinstance(entry, dict) for entry in entries)):
            raise InputError('It lists no problems. Add a [[problems]] table, with files = ["data/*.csv"] for example.')
        known = parse_methods(suite["methods"], root=path.parent) if "methods" in suite else []
    tasks = []
    for number, entry in enumerate(entries, 1):
        with errors_at(f"{path}, [[problems]] number {number}"):
            options = suite | entry
            specs = options.pop("methods", None)
            methods = None if specs is None else parse_methods(specs, known, path.parent)
            if chosen is not None:
                methods = parse_methods(chosen, [*known, *(methods or ())])
            instances = _take_instances(options, path.parent, reading, output, model_of({**options, **forced}))
            tasks += make_tasks(instances, methods, options, forced)
    return tasks


def _read_suite(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(str(as_utf8(load(path)).data, "utf-8"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it.") from error


def _take_instances(
    options: dict[str, Any], root: Path, reading: Mapping[str, Any], output: Path, model: str
) -> list[Instance]:
    """The problems of a suite's entry. Their keys are removed from `options`."""
    files, generator, family = (options.pop(key, None) for key in ("files", "generate", "family"))
    parameters, read = (options.pop(key, {}) for key in ("parameters", "read"))
    if not (isinstance(parameters, dict) and isinstance(read, dict)):
        raise InputError("parameters and read must be tables, as in parameters = { bags = 100 }.")
    patterns = [files] if isinstance(files, str) else files
    if isinstance(generator, str) and files is None:
        instances = recipe_instances(generator, parameters, root)
    elif generator is None and isinstance(patterns, list) and patterns and not parameters:
        read = _checked_reading({**read, **reading})
        instances = [each for pattern in patterns for each in file_instances(str(pattern), root, read, output, model)]
    else:
        raise InputError('Give either files = ["data/*.csv"], or generate = "planted" with its parameters.')
    return instances if family is None else [replace(instance, family=str(family)) for instance in instances]


def _checked_reading(reading: Mapping[str, Any]) -> Mapping[str, Any]:
    require_known("mirsolve", "reading option", reading, READ_OPTIONS)
    return reading
