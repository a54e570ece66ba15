"""Our JSON format: a description, then one bag a line."""

import json
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from mirsolve.base.arrays import Floats, offsets_from_sizes
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem, as_texts
from mirsolve.files.metadata import Metadata, Name, checked, describe
from mirsolve.files.source import Source, parsing


class _Bag(msgspec.Struct):
    id: Name
    label: float
    instances: list[Any]
    instance_ids: list[Name] | None = None


class _Saved(Metadata):
    bags: Annotated[list[_Bag], msgspec.Meta(min_length=1)]


def read_json(source: Source) -> Problem:
    with parsing(source, "JSON problem"):
        try:
            document = json.loads(bytes(source.data), object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            raise source.error(error.lineno, f"not valid JSON at column {error.colno}: {error.msg}.") from error
        saved = checked(source, document, _Saved)
        with_ids = any(bag.instance_ids is not None for bag in saved.bags)
        blocks = [_instances(source, bag, len(saved.feature_names), with_ids) for bag in saved.bags]
        return saved.problem(
            source,
            features=np.concatenate(blocks),
            offsets=offsets_from_sizes([len(block) for block in blocks]),
            labels=[bag.label for bag in saved.bags],
            bag_ids=as_texts(bag.id for bag in saved.bags),
            instance_ids=as_texts(name for bag in saved.bags for name in bag.instance_ids or ()) if with_ids else None,
        )


def write_json(problem: Problem, path: Path) -> None:
    with open(path, "w", encoding="utf-8", newline="\n") as stream:
        stream.write("{\n")
        stream.writelines(f'"{key}": {json.dumps(value)},\n' for key, value in describe(problem).items())
        stream.write('"bags": [')
        for number, (start, end) in enumerate(zip(problem.offsets[:-1], problem.offsets[1:], strict=True)):
            bag = {"id": problem.bag_ids[number], "label": float(problem.labels[number])}
            if problem.instance_ids is not None:
                bag["instance_ids"] = problem.instance_ids[start:end].tolist()
            bag["instances"] = problem.features[start:end].tolist()
            stream.write(("," if number else "") + "\n" + json.dumps(bag, separators=(",", ":")))
        stream.write("\n]\n}\n")


def _instances(source: Source, bag: _Bag, width: int, with_ids: bool) -> Floats:
    where = f"{source.name}, bag {bag.id!r}"
    try:
        block = np.array(bag.instances, dtype=np.float64)
    except (TypeError, ValueError):
        block = np.empty(0)
    if block.shape[1:] != (width,):
        raise InputError(f"{where}: give the instances as one or more lists of {width} numbers.")
    if with_ids and len(bag.instance_ids or ()) != len(block):
        raise InputError(f"{where}: give instance_ids as a list with one id for each of its {len(block)} instances.")
    return block


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"one object has the key {key!r} twice")
        found[key] = value
    return found
