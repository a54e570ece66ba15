"""A fitted predictor and its saved form. Loading and predicting need NumPy and pandas alone."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.documents import Document, Levels, ReadOptions
from mirsolve.base.errors import InputError
from mirsolve.learning.forms import predict_rows
from mirsolve.learning.settings import ACTIVATIONS, MODELS, POOLINGS

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from mirsolve.data.problem import Problem


@dataclass(frozen=True, kw_only=True, repr=False)
class Model(Document):
    """The fields are those of the JSON form; docs/fit.md describes each."""

    KIND = "model"

    model: str
    method: str
    injective: bool
    unmatched: bool = False
    pooling: str = "primary"
    seed: int
    stop_reason: str
    seconds: float
    noise: float
    unmatched_share: float = 0.0
    held_out_score: float | None
    held_out_mean_score: float | None
    criterion: str
    regularisation: float
    standard_errors: dict[str, float | None] | None = None
    intervals: dict[str, list[float] | None] | None = None
    intercept_standard_error: float | None = None
    intercept_interval: list[float] | None = None
    notes: list[str] = field(default_factory=list)
    feature_names: list[str]
    levels: Levels
    base: dict[str, str] = field(default_factory=dict)
    read_options: ReadOptions = field(default_factory=dict)
    left_out: dict[str, Any] = field(default_factory=dict)
    id_types: dict[str, str] = field(default_factory=dict)
    feature_centres: list[float]
    feature_scales: list[float]
    label_centre: float
    label_scale: float
    activation: str | None
    weights: list[list[Any]]
    assignment: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        width, arrays = len(self.feature_names), self._arrays()
        hidden = len(self.weights[1]) if len(self.weights) > 1 else 0
        shapes = ([(width + 1,)], [(width + 1, width + 1)], [(width + 1, hidden), (hidden,), (1,)])
        if [array.shape for array in arrays] != dict(zip(MODELS, shapes, strict=True)).get(self.model):
            raise InputError(f"its weights are not those of a model {self.model!r} with {width} features")
        if self.pooling not in POOLINGS:
            raise InputError(f"its pooling is {self.pooling!r}")
        if self.activation not in (ACTIVATIONS if self.model == "mlp" else (None,)):
            raise InputError(f"its activation is {self.activation!r}")
        if not len(self.feature_centres) == len(self.feature_scales) == width or not all(self.feature_scales):
            raise InputError("it does not have a centre and a scale for each feature")
        numbers: list[Any] = [*arrays, self.feature_centres, self.feature_scales, [self.label_centre, self.label_scale]]
        if not all(np.isfinite(array).all() for array in numbers):
            raise InputError("its numbers are not all finite")
        if not all(
            words and {f"{name}={word}" for word in words} <= {*self.feature_names}
            for name, words in self.levels.items()
        ):
            raise InputError("its levels are not among its features")

    @property
    def format_version(self) -> int:
        """Version 1 has a primary for every bag, chosen by its label."""
        return 2 if self.unmatched or self.pooling != "primary" else 1

    @property
    def coefficients(self) -> dict[str, float] | None:
        """Those of a linear model, in the user's units."""
        if self.model != "linear":
            return None
        values = np.array(self.weights[0][:-1]) / self.feature_scales * self.label_scale
        return dict(zip(self.feature_names, values.tolist(), strict=True))

    @property
    def intercept(self) -> float | None:
        return (
            float(self.predict_encoded(np.zeros((1, len(self.feature_names))))[0]) if self.model == "linear" else None
        )

    def predict(self, rows: Any) -> Floats:
        """One prediction a row. A DataFrame's columns are matched by name, an array's by position."""
        from mirsolve.data.tables import feature_matrix

        return self.predict_encoded(feature_matrix(rows, self.feature_names, self.levels))

    def predict_encoded(self, features: Floats) -> Floats:
        """`predict`, without checks, for the feature matrix of a problem like the one that was fitted."""
        centres, scales = np.array(self.feature_centres), np.array(self.feature_scales)
        predictions = predict_rows(self._arrays(), self.activation, features, centres, scales)
        return predictions * self.label_scale + self.label_centre

    def to_frame(self) -> pd.DataFrame:
        """A row for each training instance, with its probability of being its bag's primary."""
        import pandas as pd

        from mirsolve.data.id_types import with_id_types

        records = [
            (entry["bag"], instance, probability, instance == entry["instance"], entry.get("unmatched_probability"))
            for entry in self.assignment
            for instance, probability in zip(entry["instances"], entry["probabilities"], strict=True)
        ]
        frame = pd.DataFrame(records, columns=["bag", "instance", "probability", "primary", "unmatched_probability"])
        return with_id_types(frame if self.unmatched else frame.iloc[:, :-1], self.id_types)

    def summary(self) -> str:
        """What `mirsolve fit` prints: the regression table, how well the model predicts, and the first primaries."""
        from mirsolve.learning.report import summary

        return summary(self)

    def plot(self, problem: Problem | None = None, axes: Any = None) -> Figure:
        """Label against prediction for the primaries; with the problem that was fitted, for their rivals too."""
        from mirsolve.engine.plotting import primaries_plot

        return primaries_plot(self, problem, axes)

    def to_dict(self) -> dict[str, Any]:
        head = {"format_version": self.format_version, "kind": self.KIND, "intercept": self.intercept}
        return head | {"coefficients": self.coefficients} | super().to_dict()

    def __repr__(self) -> str:
        return (
            f"Model({self.model}, method={self.method}, noise={self.noise:.6g}, held_out_score={self.held_out_score})"
        )

    def _repr_html_(self) -> str:
        from mirsolve.base.notebook import html_summary
        from mirsolve.learning import report

        table = report.regression_table if self.model == "linear" else report.primaries_table
        return html_summary("Model", report.facts(self), *table(self))

    def _arrays(self) -> list[Floats]:
        return [np.array(values, np.float64) for values in self.weights]
