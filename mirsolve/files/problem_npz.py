"""NumPy's files, without pickles: a user's plain arrays, or our archive that stores each distinct vector once."""

import io
import json
import zipfile
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem, as_texts
from mirsolve.data.tables import Table
from mirsolve.data.tables.size import check_size
from mirsolve.files.layout import Hints
from mirsolve.files.metadata import Metadata, Name, checked, describe
from mirsolve.files.source import Source, parsing
from mirsolve.files.variables import chosen_variables, table_of_variables

_OPTIONAL = ("costs", "scores", "weights", "known")


class _Saved(Metadata):
    bag_ids: list[Name]
    instance_ids: list[Name] | None = None


def read_array(source: Source, hints: Hints) -> Table:
    with parsing(source, "NumPy"):
        return table_of_variables(source, {"array": np.load(io.BytesIO(source.data), allow_pickle=False)}, hints)


def read_binary(source: Source, hints: Hints) -> Table | Problem:
    with parsing(source, "NumPy"), np.load(io.BytesIO(source.data), allow_pickle=False) as archive:
        if "description" not in archive or "offsets" not in archive:
            variables = {name: _plain(source, archive, name) for name in archive}
            return table_of_variables(source, chosen_variables(source, variables, hints), hints)
        description = json.loads(archive["description"].tobytes())
        saved = checked(source, description, _Saved)
        rows, vectors, offsets = archive["rows"], archive["vectors"], archive["offsets"]
        if vectors.ndim != 2 or rows.ndim != 1 or rows.dtype.kind + offsets.dtype.kind != "ii" or rows.min() < 0:
            raise ValueError("its arrays have the wrong shape or type")
        check_size(len(rows), vectors.shape[1], source.name)
        return saved.problem(
            source,
            features=vectors if np.array_equal(rows, np.arange(len(vectors))) else vectors[rows],
            offsets=offsets,
            labels=archive["labels"],
            bag_ids=as_texts(saved.bag_ids),
            instance_ids=None if saved.instance_ids is None else as_texts(saved.instance_ids)[archive["instances"]],
            **{name: archive[name] for name in _OPTIONAL if name in archive},
        )


def _plain(source: Source, archive: Any, name: str) -> np.ndarray:
    try:
        return archive[name]
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise InputError(
            f"{source.name}: {name} is a pickle, which could run code and is never opened. Save the plain arrays "
            "features and bag_ids, with a row for each instance, and labels."
        ) from error


def write_binary(problem: Problem, path: Path) -> None:
    # Keying by digest spares a second copy of the features.
    vectors: dict[bytes, int] = {}
    digests = (blake2b(row, digest_size=16).digest() for row in problem.features)
    rows = np.array([vectors.setdefault(digest, len(vectors)) for digest in digests], dtype=np.int64)
    shared = len(vectors) < problem.n_rows
    arrays = {
        "vectors": problem.features[np.unique(rows, return_index=True)[1]] if shared else problem.features,
        "rows": rows,
        "offsets": problem.offsets,
        "labels": problem.labels,
    }
    arrays |= {name: values for name in _OPTIONAL if (values := getattr(problem, name)) is not None}
    description = describe(problem) | {"bag_ids": problem.bag_ids.tolist()}
    if problem.instance_ids is not None:
        ids: dict[str, int] = {}
        arrays["instances"] = np.array([ids.setdefault(name, len(ids)) for name in problem.instance_ids])
        description["instance_ids"] = list(ids)
    arrays["description"] = np.frombuffer(json.dumps(description).encode(), dtype=np.uint8)
    # numpy.savez_compressed has no choice of level, and its own is slow on real-valued features.
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
