"""The standard units in which models are trained."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.learning.forms import blocks, standardised

# Values that differ by less than this share of their size differ by rounding alone, as 0.3 and 0.1 + 0.2 do.
ROUNDING = 1e-14
# A constant column says nothing, so this scale keeps its other values from moving predictions.
CONSTANT_SCALE = 1e300
# Labels that the scaling has not seen are cut here, so that their squares stay finite.
FARTHEST = 1e8


class StandardUnits(NamedTuple):
    centres: Floats
    scales: Floats
    label_centre: float
    label_scale: float

    @classmethod
    def of(cls, features: Floats, rows: Ints, labels: Floats) -> StandardUnits:
        """Means and deviations. A 0/1 column is scaled as if balanced, so that a rare level is not blown up."""
        rows, width = np.sort(rows), features.shape[1]
        first = features[rows[0]]
        centres = first + sum((features[rows[part]] - first).sum(axis=0) for part in blocks(len(rows))) / len(rows)
        squares, reach, binary = np.zeros(width), np.zeros(width), np.ones(width, bool)
        for part in blocks(len(rows)):
            values = features[rows[part]]
            binary &= ((values == 0) | (values == 1)).all(axis=0)
            values -= centres
            squares += np.einsum("ij,ij->j", values, values)
            reach = np.maximum(reach, np.abs(values).max(axis=0))
        scales = np.where(binary, 0.5, np.sqrt(squares / len(rows)))
        scales = np.where((reach > ROUNDING * np.abs(centres)) & (scales > 0), scales, CONSTANT_SCALE)
        label_scale = labels.std() if np.ptp(labels) > 0 else abs(labels[0])
        return cls(centres, scales, float(labels.mean()), float(label_scale) or 1.0)

    def inputs(self, features: Floats, rows: Ints, dtype: Any = np.float64) -> Floats:
        inputs = np.empty((len(rows), len(self.centres) + 1), dtype)
        for part in blocks(len(rows)):
            inputs[part] = standardised(features[rows[part]], self.centres, self.scales)
        return inputs

    def standard_labels(self, labels: Floats) -> Floats:
        return ((labels - self.label_centre) / self.label_scale).clip(-FARTHEST, FARTHEST)

    def user_labels(self, labels: Floats) -> Floats:
        return labels * self.label_scale + self.label_centre
