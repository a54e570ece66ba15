"""The outcome of a run, in the user's units, and its saved form."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.documents import Document, Levels, ReadOptions
from mirsolve.base.errors import InputError, MirsolveError
from mirsolve.data.objective import Objective
from mirsolve.data.problem import Problem
from mirsolve.engine.primaries import ASSIGNMENT_COLUMNS, AssignmentTable, Entries, LazyEntries
from mirsolve.engine.run import Status, StopReason
from mirsolve.engine.verification import linear_faults

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Document):
    """The fields are those of the JSON form; docs/results.md describes each."""

    method: str
    loss: str
    injective: bool
    fit_intercept: bool
    coef_bound: float | None
    bounds: dict[str, list[float | None]] = field(default_factory=dict)
    base: dict[str, str] = field(default_factory=dict)
    ridge: float = 0.0
    unmatched_cost: float | None = None
    columns: list[str] = field(default_factory=list)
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
    nodes: int = 0
    intercept: float | None = None
    coefficients: dict[str, float] | None = None
    alternatives: list[dict[str, Any]] = field(default_factory=list)
    within: float | None = None
    ranges: dict[str, list[float | None]] | None = None
    loose_ranges: list[str] = field(default_factory=list)
    levels: Levels = field(default_factory=dict)
    read_options: ReadOptions = field(default_factory=dict)
    left_out: Mapping[str, Any] = field(default_factory=dict)
    id_types: Mapping[str, str] = field(default_factory=dict)
    trace: list[dict[str, float]] = field(default_factory=list)
    assignment: Entries = LazyEntries()  # type: ignore[assignment]  # noqa: RUF009

    @staticmethod
    def fields_of(objective: Objective, problem: Problem) -> dict[str, Any]:
        """The fields that `minimised` reads."""
        return {
            "loss": objective.loss,
            "injective": bool(objective.injective),
            "fit_intercept": bool(objective.intercept),
            "coef_bound": None if objective.coef_bound is None else float(objective.coef_bound),
            "bounds": {name: list(ends) for name, ends in objective.bounds.items()},
            "base": dict(objective.base),
            "ridge": float(objective.ridge),
            "unmatched_cost": None if objective.unmatched_cost is None else float(objective.unmatched_cost),
            "columns": sorted(problem.extra_columns),
        }

    @property
    def minimised(self) -> Objective:
        terms = self.coef_bound, self.bounds, self.base, self.ridge, self.unmatched_cost
        return Objective(self.loss, self.injective, self.fit_intercept, *terms)

    @property
    def interrupted(self) -> bool:
        return self.stop_reason == StopReason.INTERRUPT

    @property
    def format_version(self) -> int:
        return 2 if self.bounds or self.base or self.ridge or self.unmatched_cost is not None or self.columns else 1

    def faults(self, problem: Problem) -> list[str]:
        """What `mirsolve.verify` returns."""
        return list(linear_faults(problem, self))

    def first_entries(self, count: int) -> tuple[Entries, int]:
        """The start of `assignment`, and its length."""
        stored = vars(self)["assignment"]
        return stored.entries(count) if isinstance(stored, AssignmentTable) else stored[:count], len(stored)

    def predict(self, rows: Any) -> Floats:
        """One prediction a row. A DataFrame's columns are matched by name, an array's by position."""
        from mirsolve.data.tables import feature_matrix

        if self.coefficients is None or self.intercept is None:
            raise MirsolveError(f"This result is {self.status} and holds no model to predict with.")
        features = feature_matrix(rows, tuple(self.coefficients), self.levels)
        return features @ np.array(list(self.coefficients.values())) + self.intercept

    def coefficients_for(self, problem: Problem) -> Floats:
        """The coefficients in the order of the problem's features."""
        return coefficients_for(problem, self.coefficients)

    def to_frame(self) -> pd.DataFrame:
        """The assignment, with a row for each bag."""
        import pandas as pd

        from mirsolve.data.id_types import with_id_types

        columns = [*ASSIGNMENT_COLUMNS, *["certain"] * (self.within is not None)]
        return with_id_types(pd.DataFrame(self.assignment, columns=columns), self.id_types)

    def plot(self, problem: Problem | None = None, axes: Any = None) -> Figure:
        """Label against prediction for the primaries; with the problem that was solved, for their rivals too."""
        from mirsolve.engine.plotting import primaries_plot

        return primaries_plot(self, problem, axes)

    def _repr_html_(self) -> str:
        from mirsolve.base.notebook import html_summary

        facts = {name: getattr(self, name) for name in ("status", "objective", "lower_bound", "method", "intercept")}
        facts["alternatives"] = len(self.alternatives) or None
        ranges, header = self.ranges or {}, ("feature", "coefficient", *("range from", "to") * bool(self.ranges))
        rows = [(name, value, *ranges.get(name, ())) for name, value in (self.coefficients or {}).items()]
        return html_summary(type(self).__name__, facts, header, rows)

    def __repr__(self) -> str:
        return (
            f"Result({self.status}, objective={self.objective}, lower_bound={self.lower_bound}, method={self.method})"
        )


def coefficients_for(problem: Problem, coefficients: Mapping[str, float] | None) -> Floats:
    if coefficients is None:
        raise InputError("The result holds no linear model.")
    if strays := set(coefficients) ^ set(problem.feature_names):
        raise InputError(
            f"The result and the data differ in the feature {min(strays)!r}. "
            "Use the file and the column options that the result came from."
        )
    return np.array([coefficients[name] for name in problem.feature_names], np.float64)
