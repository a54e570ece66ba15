"""The outcome of a run, in the user's units, and its saved form."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mirsolve.base.arrays import Floats, Ints, cheapest_rows
from mirsolve.base.errors import InputError, MirsolveError
from mirsolve.base.saving import whole_file
from mirsolve.data.problem import Problem

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
ASSIGNMENT_COLUMNS = ("bag", "instance", "prediction", "residual", "runner_up", "margin")


class Status(StrEnum):
    OPTIMAL = "optimal"
    OPTIMAL_IN_BOX = "optimal_in_box"
    FEASIBLE = "feasible"
    INFEASIBLE = "infeasible"
    UNKNOWN = "unknown"


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """The fields are those of the JSON form; docs/results.md describes each."""

    method: str
    loss: str
    injective: bool
    fit_intercept: bool
    coef_bound: float | None
    gap_limit: float
    seed: int
    status: Status
    stop_reason: str
    message: str | None = None
    crowded_bags: list[str] = field(default_factory=list)
    objective: float | None = None
    lower_bound: float = 0.0
    gap: float | None = None
    box: dict[str, list[float]] | None = None
    box_bound: float | None = None
    seconds: float
    intercept: float | None = None
    coefficients: dict[str, float] | None = None
    levels: Mapping[str, Any] = field(default_factory=dict)
    read_options: Mapping[str, Any] = field(default_factory=dict)
    trace: list[dict[str, float]] = field(default_factory=list)
    assignment: list[dict[str, Any]] = field(default_factory=list)

    def predict(self, rows: Any) -> Floats:
        """One prediction a row. A DataFrame's columns are matched by name, an array's by position."""
        from mirsolve.data.tables import feature_matrix

        if self.coefficients is None or self.intercept is None:
            raise MirsolveError(f"This result is {self.status} and holds no model to predict with.")
        features = feature_matrix(rows, tuple(self.coefficients), self.levels)
        return features @ np.array(list(self.coefficients.values())) + self.intercept

    def coefficients_for(self, problem: Problem) -> Floats:
        """The coefficients in the order of the problem's features."""
        if self.coefficients is None:
            raise InputError(f"The result is {self.status} and holds no model.")
        if strays := set(self.coefficients) ^ set(problem.feature_names):
            raise InputError(
                f"The result and the data differ in the feature {min(strays)!r}. "
                "Use the file and the column options that the result came from."
            )
        return np.array([self.coefficients[name] for name in problem.feature_names], np.float64)

    def to_frame(self) -> pd.DataFrame:
        """The assignment, with a row for each bag."""
        import pandas as pd

        return pd.DataFrame(self.assignment, columns=list(ASSIGNMENT_COLUMNS))

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION} | {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def to_json(self) -> str:
        # A line a field: `indent` would bypass the fast encoder, and spread each bag over nine lines.
        lines = (f'  "{name}": {json.dumps(value, allow_nan=False)}' for name, value in self.to_dict().items())
        return "{\n" + ",\n".join(lines) + "\n}"

    def save(self, path: str | Path) -> None:
        with whole_file(path) as scratch:
            scratch.write_text(self.to_json() + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Result:
        import msgspec

        remedy = "Give a file written by `mirsolve solve -o`."
        try:
            saved = json.loads(Path(path).read_bytes())
            if not isinstance(saved, dict) or not isinstance(saved.get("format_version"), int):
                raise InputError(f"{path} is not a result: it has no format_version. {remedy}")
            if saved["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} has format version {saved['format_version']}. Upgrade mirsolve to open it.")
            return msgspec.convert(saved, cls)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. {remedy}") from error
        except (json.JSONDecodeError, UnicodeError, RecursionError, msgspec.ValidationError) as error:
            raise InputError(f"{path} is not a result: {error}. {remedy}") from error

    def __repr__(self) -> str:
        return (
            f"Result({self.status}, objective={self.objective}, lower_bound={self.lower_bound}, method={self.method})"
        )


def relative_gap(objective: float, lower_bound: float, exact_fit: float) -> float:
    return 0.0 if objective <= exact_fit else (objective - lower_bound) / objective


def describe_assignment(problem: Problem, predictions: Floats, primaries: Ints) -> list[dict[str, Any]]:
    """Each bag's primary, and the runner-up: the other instance whose prediction is nearest to the label."""
    names, ids = problem.instance_names(), problem.instance_ids
    distances = np.abs(np.repeat(problem.labels, problem.sizes) - predictions)
    rivals = distances.copy()
    rivals[primaries] = np.inf
    if ids is not None:
        # A second listing of the primary is no rival.
        ties = np.flatnonzero(rivals == np.repeat(distances[primaries], problem.sizes))
        rivals[ties[ids[ties] == ids[np.repeat(primaries, problem.sizes)[ties]]]] = np.inf
    runners_up = cheapest_rows(rivals, problem.offsets)
    alone = np.isinf(rivals[runners_up])

    columns = (
        problem.bag_ids,
        names[primaries],
        predictions[primaries],
        problem.labels - predictions[primaries],
        np.where(alone, np.array(None), names[runners_up]),
        np.where(alone, np.array(None), rivals[runners_up] - distances[primaries]),
    )
    records = zip(*(column.tolist() for column in columns), strict=True)
    return [dict(zip(ASSIGNMENT_COLUMNS, record, strict=False)) for record in records]
