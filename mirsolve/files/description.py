"""What our JSON and binary formats share: the version, the names and the planted truth."""

from typing import Any

import numpy as np

from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem, Truth
from mirsolve.files.source import Source

FORMAT = "mirsolve-problem"
FORMAT_VERSION = 1


def describe(problem: Problem) -> dict[str, Any]:
    description: dict[str, Any] = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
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


def check_format(source: Source, description: Any) -> None:
    if not isinstance(description, dict) or description.get("format") != FORMAT:
        raise InputError(
            f'{source.name} is not a problem file: it lacks "format": "{FORMAT}". '
            "Give a table, or a file written by mirsolve convert or generate."
        )
    if str(description["format_version"]) != str(FORMAT_VERSION):
        raise InputError(
            f"{source.name} has format version {description['format_version']!r}, and this mirsolve reads version "
            f"{FORMAT_VERSION}. Upgrade mirsolve."
        )


def described_problem(source: Source, description: dict[str, Any], **fields: Any) -> Problem:
    """The problem with these `fields` and the description's names and truth. Call it inside `parsing`."""
    if not isinstance(description["feature_names"], list):
        raise ValueError("feature_names must be a list")
    names = tuple(map(str, description["feature_names"]))
    levels = {name: tuple(map(str, words)) for name, words in (description.get("levels") or {}).items()}
    if not all(levels.values()) or not {f"{name}={word}" for name in levels for word in levels[name]} <= set(names):
        raise ValueError("each level needs a feature named column=level")
    # JSON can spell half a character, which no output can hold. Encoding refuses it.
    "".join([*names, *fields["bag_ids"], *(() if fields["instance_ids"] is None else fields["instance_ids"])]).encode()
    truth = _truth(description["truth"], fields["offsets"], len(names)) if description.get("truth") else None
    try:
        return Problem(**fields, feature_names=names, levels=levels, truth=truth)
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from error


def _truth(saved: dict[str, Any], offsets: Any, width: int) -> Truth:
    positions, sizes = np.array(saved["primaries"]), np.diff(offsets)
    if positions.dtype.kind != "i" or positions.shape != sizes.shape or ((positions < 1) | (positions > sizes)).any():
        raise ValueError("the truth needs one primary a bag, as its position in the bag from 1")
    coefficients = None if saved.get("coefficients") is None else np.array(saved["coefficients"], dtype=np.float64)
    if coefficients is not None and coefficients.shape != (width,):
        raise ValueError("the truth needs one coefficient a feature")
    return Truth(offsets[:-1] + positions - 1, coefficients, float(saved.get("intercept", 0.0)))
