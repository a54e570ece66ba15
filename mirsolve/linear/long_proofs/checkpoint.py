"""The stored state of a proof: NumPy's .npz, with a JSON index that names the arrays. docs/proofs.md has the format."""

import hashlib
import json
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from mirsolve.base.documents import LATEST_VERSION
from mirsolve.base.errors import InputError
from mirsolve.base.saving import whole_file
from mirsolve.data.objective import Objective
from mirsolve.data.problem import Problem
from mirsolve.engine.result import Result
from mirsolve.linear.exact.remainder import Remainder
from mirsolve.linear.presolve.recipe import Recipe

FORMAT_VERSION = 2
_REMEDY = "It was left as it is. Name another file, or delete it to begin again."
_OPTIONS = {"fit_intercept": "no-intercept", "bounds": "bound", "columns": "cost, --weight or --known"}


@dataclass(frozen=True)
class Subject:
    """What is being proved."""

    digest: str
    objective: dict[str, Any]

    @classmethod
    def of(cls, problem: Problem, objective: Objective) -> Self:
        digest = hashlib.sha256(json.dumps(problem.feature_names).encode())
        instances = problem.instance_codes() if objective.injective else None
        columns = problem.costs, problem.weights, problem.known, instances
        for array in (problem.features, problem.offsets, problem.labels, *columns):
            numbers = np.ascontiguousarray([] if array is None else array, "<f8").ravel()
            digest.update(hashlib.sha256(numbers.data).digest())
        return cls(digest.hexdigest(), Result.fields_of(objective, problem))


@dataclass(frozen=True)
class Searches:
    """Those of one stage, by the names of their turns. Their losses are sums in the stage's units."""

    recipe: Recipe
    remainders: dict[str, list[Remainder]]
    spent: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Checkpoint:
    """All but the searches is in the user's units."""

    subject: Subject
    coefficients: np.ndarray
    intercept: float
    primaries: np.ndarray
    lower_bound: float
    cutoff: float
    seconds: float  # Of all commands so far.
    searches: Searches | None

    def save(self, path: str | Path) -> None:
        arrays: dict[str, Any] = {}

        def stash(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            arrays[name := f"array{len(arrays)}"] = value
            return name

        index = {"format_version": FORMAT_VERSION, "kind": "checkpoint"} | msgspec.to_builtins(self, enc_hook=stash)
        with whole_file(path) as scratch, open(scratch, "wb") as stream:
            np.savez(stream, index=np.frombuffer(json.dumps(index).encode(), np.uint8), **arrays)

    @classmethod
    def load(cls, path: str | Path, subject: Subject) -> Self | None:
        """None if there is none yet. A file that is anything but a checkpoint of this subject is refused."""
        if not Path(path).exists() or not Path(path).stat().st_size:
            return None
        try:
            # The archive has a checksum for each array, which reading it verifies.
            with open(path, "rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
                index = json.loads(arrays["index"].tobytes())
                version = index["format_version"]
                if version <= LATEST_VERSION:
                    saved = msgspec.convert(index, cls, dec_hook=lambda _, name: arrays[name])
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}. {_REMEDY}") from error
        except (ValueError, LookupError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is not a checkpoint, or is damaged. {_REMEDY}") from error
        if version > LATEST_VERSION:
            raise InputError(f"{path} has format version {version}. Upgrade mirsolve to open it.")
        for name, value in saved.subject.objective.items():
            if value != subject.objective.get(name):
                option = _OPTIONS.get(name, name.replace("_", "-"))
                raise InputError(f"{path} is the checkpoint of another objective: --{option} differs. {_REMEDY}")
        if saved.subject.digest != subject.digest:
            raise InputError(f"{path} is the checkpoint of other data, or of data read in another way. {_REMEDY}")
        return saved
