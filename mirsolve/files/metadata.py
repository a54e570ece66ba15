"""What our JSON and binary formats share: the version, the names and the planted truth."""

import re
import zipfile
from contextlib import suppress
from typing import Any, BinaryIO, TypeVar

import msgspec
import numpy as np

from mirsolve.base.arrays import Ints
from mirsolve.base.documents import convert
from mirsolve.base.errors import InputError, errors_at
from mirsolve.data.problem import Problem, Truth
from mirsolve.files.source import Source

FORMAT = "mirsolve-problem"
# How each role shows near the start of our JSON.
_ROLE_KEYS = {
    "cost": rb'"costs": *\[ *\d',
    "score": rb'"scores": *\[ *\d',
    "weight": rb'"weight": *\d',
    "known": rb'"known": *\[ *[tfn]',
}
Name = str | int | float


class SavedTruth(msgspec.Struct):
    primaries: list[int]
    coefficients: list[float] | None = None
    intercept: float = 0.0

    def restored(self, offsets: Ints, width: int) -> Truth:
        positions, sizes = np.array(self.primaries, dtype=np.int64), np.diff(offsets)
        if positions.shape != sizes.shape or ((positions < 1) | (positions > sizes)).any():
            raise ValueError("the truth needs one primary a bag, as its position in the bag from 1")
        if self.coefficients is not None and len(self.coefficients) != width:
            raise ValueError("the truth needs one coefficient a feature")
        coefficients = None if self.coefficients is None else np.array(self.coefficients)
        return Truth(offsets[:-1] + positions - 1, coefficients, self.intercept)


class Metadata(msgspec.Struct, kw_only=True):
    feature_names: list[Name]
    levels: dict[str, list[Name]] | None = None
    truth: SavedTruth | None = None

    def problem(self, source: Source, **fields: Any) -> Problem:
        """The problem with these `fields`. Call it inside `parsing`."""
        names = tuple(map(str, self.feature_names))
        levels = {name: tuple(map(str, words)) for name, words in (self.levels or {}).items()}
        if not all(levels.values()) or {f"{name}={word}" for name in levels for word in levels[name]} - set(names):
            raise ValueError("each level needs a feature named column=level")
        instance_ids = () if fields["instance_ids"] is None else fields["instance_ids"]
        # JSON can spell half a character, which no output can hold. Encoding refuses it.
        "".join([*names, *fields["bag_ids"], *instance_ids]).encode()
        truth = self.truth.restored(fields["offsets"], len(names)) if self.truth else None
        with errors_at(source.name):
            return Problem(**fields, feature_names=names, levels=levels, truth=truth)


Shape = TypeVar("Shape", bound=Metadata)


def checked(source: Source, saved: Any, shape: type[Shape]) -> Shape:
    remedy = "Give a table, or a file written by mirsolve convert or generate."
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise InputError(f'{source.name} is not a problem file: it lacks "format": "{FORMAT}". {remedy}')
    return convert(saved, shape, source.name, "a problem file", remedy)


def output_kind(stream: BinaryIO) -> str | None:
    """What the file is, if one of our commands wrote it and it holds no problem."""
    start = stream.read(1 << 16)
    if start.startswith(b"PK"):
        with suppress(zipfile.BadZipFile, NotImplementedError, ValueError):
            names = zipfile.ZipFile(stream).namelist()
            if "certificate.json" in names:
                return "certificate"
            return "checkpoint" if {"index.npy", "array0.npy"} <= set(names) else None
    is_ours = start.startswith(b"{") and b'"format_version"' in start and FORMAT.encode() not in start
    return "result or model" if is_ours and b'"stop_reason"' in start else None


def stored_roles(path: str) -> tuple[str, ...]:
    """The further roles in a file of ours, as far as its start or its list of arrays shows them."""
    with suppress(OSError, zipfile.BadZipFile), open(path, "rb") as stream:
        start = stream.read(1 << 20)
        if start.startswith(b"PK") and "description.npy" in (names := zipfile.ZipFile(stream).namelist()):
            return tuple(role for role in _ROLE_KEYS if any(name.startswith(role) for name in names))
        if FORMAT.encode() in start:
            return tuple(role for role, key in _ROLE_KEYS.items() if re.search(key, start))
    return ()


def describe(problem: Problem) -> dict[str, Any]:
    description: dict[str, Any] = {
        "format": FORMAT,
        # Version 1 would open without these columns, as another problem.
        "format_version": 2 if problem.extra_columns else 1,
        "feature_names": problem.feature_names,
        "levels": dict(problem.levels),
    }
    if truth := problem.truth:
        description["truth"] = {
            "primaries": (truth.primaries - problem.offsets[:-1] + 1).tolist(),
            "coefficients": None if truth.coefficients is None else truth.coefficients.tolist(),
            "intercept": float(truth.intercept),
        }
    return description
