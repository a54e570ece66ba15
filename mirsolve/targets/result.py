"""The outcome of `target`, and its saved form."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.engine.result import Result
from mirsolve.targets.links import Link
from mirsolve.targets.model import squared_distances
from mirsolve.targets.verification import verify_target

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_LINEAR_FIELDS = {"fit_intercept", "coef_bound", "bounds", "base", "ridge", "unmatched_cost", "columns", "nodes"}
_LINEAR_FIELDS |= {"crowded_bags", "intercept", "coefficients", "box", "box_bound"}
_LINEAR_FIELDS |= {"alternatives", "within", "ranges", "loose_ranges"}


@dataclass(frozen=True, kw_only=True, repr=False)
class TargetResult(Result):
    """The fields are those of the JSON form; docs/target.md describes each."""

    KIND: ClassVar[str] = "target"
    loss: str = "l2"
    injective: bool = False
    fit_intercept: bool = False
    coef_bound: float | None = None
    kind: Literal["target"] = "target"
    consistent: bool | None
    tolerance: float
    largest_error: float
    point: dict[str, float]
    link: str = "distance"
    link_scale: float = 1.0
    link_knots: list[tuple[float, float]] = field(default_factory=list)
    weights: dict[str, float] | None = None

    def predict(self, rows: Any) -> Floats:
        """A label for each bag of a Problem, whose features are matched by name, or of a list of arrays."""
        if not isinstance(rows, Problem):
            rows = Problem.from_bags(rows, np.zeros(len(rows)), feature_names=list(self.point))
        return self.labels_at(np.minimum.reduceat(self.distances(rows), rows.offsets[:-1]))

    def distances(self, problem: Problem) -> Floats:
        """The distance of each row from the point."""
        from mirsolve.data.tables import feature_matrix

        return self.distances_of(feature_matrix(problem, tuple(self.point), self.levels))

    def distances_of(self, features: Floats) -> Floats:
        """The same for a matrix with the features in the order of `point`."""
        return np.sqrt(squared_distances(features, *self.geometry(self.point)))

    def geometry(self, names: Collection[str]) -> tuple[Floats, Floats | None]:
        """The point and the features' weights, in this order of features."""
        if self.weights is not None and set(self.weights) != set(self.point):
            raise InputError("The result's weights and point differ in their features. Run `mirsolve target` again.")
        point = np.array([self.point[name] for name in names])
        return point, None if self.weights is None else np.array([self.weights[name] for name in names])

    @property
    def labels_at(self) -> Link:
        """The link function, which takes distances."""
        return Link(self.link, self.link_scale, tuple(self.link_knots))

    def faults(self, problem: Problem) -> list[str]:
        return verify_target(problem, self)

    def to_frame(self) -> pd.DataFrame:
        return super().to_frame().assign(distance=[entry.get("distance") for entry in self.assignment])

    def to_dict(self) -> dict[str, Any]:
        saved = {name: value for name, value in super().to_dict().items() if name not in _LINEAR_FIELDS}
        lists = {name: saved.pop(name) for name in ("trace", "assignment")}
        return {"kind": self.kind} | saved | lists

    def plot(self, problem: Problem | None = None, axes: Any = None) -> Figure:
        """Label against prediction for each bag's nearest instance. The other instances predict nothing."""
        return super().plot(None, axes)

    def _repr_html_(self) -> str:
        from mirsolve.base.notebook import html_summary

        facts = {name: getattr(self, name) for name in ("status", "consistent", "objective", "lower_bound", "method")}
        return html_summary(type(self).__name__, facts, ("feature", "target"), list(self.point.items()))

    def __repr__(self) -> str:
        return f"Target{super().__repr__()[:-1]}, consistent={self.consistent})"
