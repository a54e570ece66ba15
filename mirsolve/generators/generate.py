"""Generating a problem by the name of its family, and saving it with its truth and held-out rows."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from mirsolve import files
from mirsolve.base.saving import check_output, whole_file
from mirsolve.data.problem import Problem, Truth
from mirsolve.files.dimacs import read_clauses
from mirsolve.generators.catalogue import FAMILIES, complete_parameters

_SUFFIXES_WITH_TRUTH = (".json", ".npz")


def generate(family: str, **parameters: Any) -> Problem:
    """A seeded problem, such as ``generate("planted", bags=100, size=3, features=2, seed=1)``.

    The families and parameters are those of `mirsolve generate`, with underscores for hyphens in the parameters.
    """
    return generate_splits(family, **parameters)["train"]


def generate_splits(family: str, **parameters: Any) -> dict[str, Problem]:
    """The problem of `generate` under "train", and any "validation" and "test" instances as singleton bags."""
    parameters = complete_parameters(family, parameters)
    if "table" in parameters:
        reading = {name: parameters.pop(name) for name in ("decimal", "header", "sheet")}
        if isinstance(parameters["table"], str | Path):
            parameters["table"] = files.read_table(parameters["table"], **reading)
    if parameters.get("cnf") is not None:
        parameters["cnf"] = read_clauses(parameters["cnf"])
    builder = FAMILIES[family].builder
    made = resolve_name(f"mirsolve.generators.{builder}:{builder}")(**parameters)
    return {"train": made} if isinstance(made, Problem) else made


def save_splits(splits: Mapping[str, Problem], path: Path, *inputs: str | Path) -> dict[str, Path]:
    """Write the problem to `path` and the rest beside it, all or none. Returns the files by what they hold."""
    suffix = "".join(path.suffixes[-2:]) if path.suffix.lower() == ".gz" else path.suffix
    stem = path.name.removesuffix(suffix)
    paths = {name: path if name == "train" else path.with_name(f"{stem}.{name}{suffix}") for name in splits}
    problem = splits["train"]
    if problem.truth is not None and suffix.lower() not in _SUFFIXES_WITH_TRUTH:
        paths["truth"] = path.with_name(f"{stem}.truth.json")
    for target in paths.values():
        check_output(target, *inputs)
    with ExitStack() as stack:
        scratch = {name: stack.enter_context(whole_file(target)) for name, target in paths.items()}
        for name, split in splits.items():
            files.write(split, scratch[name])
        if problem.truth is not None and "truth" in paths:
            scratch["truth"].write_text(json.dumps(_truth_fields(problem, problem.truth)) + "\n", encoding="utf-8")
    return paths


def _truth_fields(problem: Problem, truth: Truth) -> dict[str, Any]:
    """The truth, under the field names of a result."""
    assert problem.instance_ids is not None
    fields: dict[str, Any] = {}
    if truth.coefficients is not None:
        fields["intercept"] = truth.intercept
        fields["coefficients"] = dict(zip(problem.feature_names, truth.coefficients.tolist(), strict=True))
    primaries = zip(problem.bag_ids, problem.instance_ids[truth.primaries], strict=True)
    return fields | {"assignment": [{"bag": bag, "instance": instance} for bag, instance in primaries]}
