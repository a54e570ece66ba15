"""Our JSON format: a description, then one bag a line."""

import json
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from mirsolve.base.arrays import Floats, offsets_from_sizes
from mirsolve.base.errors import InputError
from mirsolve.base.resources import without_collecting
from mirsolve.data.problem import ROW_FIELDS, Problem, as_texts
from mirsolve.files.metadata import Metadata, Name, checked, describe
from mirsolve.files.source import Source, parsing


class _Bag(msgspec.Struct):
    id: Name
    label: float
    instances: list[Any]
    instance_ids: list[Name] | None = None
    weight: float | None = None
    costs: list[float] | None = None
    scores: list[float] | None = None
    known: list[bool | None] | None = None


class _Saved(Metadata):
    bags: Annotated[list[_Bag], msgspec.Meta(min_length=1)]


@without_collecting()
def read_json(source: Source) -> Problem:
    with parsing(source, "JSON problem"):
        try:
            document = json.loads(bytes(source.data), object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            raise source.error(error.lineno, f"not valid JSON at column {error.colno}: {error.msg}.") from error
        saved = checked(source, document, _Saved)
        blocks = [_instances(source, bag, len(saved.feature_names)) for bag in saved.bags]
        rows = {name: _row_values(source, saved.bags, name) for name in ROW_FIELDS}
        weights = [bag.weight for bag in saved.bags]
        return saved.problem(
            source,
            features=np.concatenate(blocks),
            offsets=offsets_from_sizes([len(block) for block in blocks]),
            labels=[bag.label for bag in saved.bags],
            bag_ids=as_texts(bag.id for bag in saved.bags),
            weights=None if set(weights) == {None} else weights,
            **rows | {"instance_ids": rows["instance_ids"] and as_texts(rows["instance_ids"])},
        )


def write_json(problem: Problem, path: Path) -> None:
    rows = {name: values for name in ROW_FIELDS if (values := getattr(problem, name)) is not None}
    if "known" in rows:
        rows["known"] = np.array([False, True, None])[rows["known"]]
    with open(path, "w", encoding="utf-8", newline="\n") as stream:
        stream.write("{\n")
        stream.writelines(f'"{key}": {json.dumps(value)},\n' for key, value in describe(problem).items())
        stream.write('"bags": [')
        for number, (start, end) in enumerate(zip(problem.offsets[:-1], problem.offsets[1:], strict=True)):
            bag = {"id": problem.bag_ids[number], "label": float(problem.labels[number])}
            if problem.weights is not None:
                bag["weight"] = float(problem.weights[number])
            bag |= {name: values[start:end].tolist() for name, values in rows.items()}
            bag["instances"] = problem.features[start:end].tolist()
            stream.write(("," if number else "") + "\n" + json.dumps(bag, separators=(",", ":")))
        stream.write("\n]\n}\n")


def _instances(source: Source, bag: _Bag, width: int) -> Floats:
    where = f"{source.name}, bag {bag.id!r}"
    try:
        block = np.array(bag.instances, dtype=np.float64)
    except (TypeError, ValueError):
        block = np.empty(0)
    if block.shape[1:] != (width,):
        raise InputError(f"{where}: give the instances as one or more lists of {width} numbers.")
    return block


def _row_values(source: Source, bags: list[_Bag], name: str) -> list[Any] | None:
    if all(getattr(bag, name) is None for bag in bags):
        return None
    for bag in bags:
        if len(getattr(bag, name) or ()) != len(bag.instances):
            count = len(bag.instances)
            raise InputError(
                f"{source.name}, bag {bag.id!r}: give {name} as a list with one for each of its {count} instances."
            )
    return [value for bag in bags for value in getattr(bag, name)]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"one object has the key {key!r} twice")
        found[key] = value
    return found
