"""The choices of presolve as plain arrays, from which any machine builds the same coordinates.

Another machine may round differently, and so choose another basis. Given the basis, only the entries of the rows can
differ, and by no more than the rounding that every bound allows for.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mirsolve.data.objective import LinearModel
from mirsolve.linear.presolve.candidates import Candidates
from mirsolve.linear.presolve.compile import Frame, Presolved
from mirsolve.linear.presolve.whitening import Basis, Scaling


@dataclass(frozen=True)
class Recipe:
    """The fields of Candidates, Frame and Basis. Checkpoints store them under these names."""

    keys: np.ndarray
    instances: np.ndarray
    weights: np.ndarray
    coefficients: np.ndarray
    intercept: float
    label_unit: float
    lower: np.ndarray
    upper: np.ndarray
    scaling: str
    centre: np.ndarray
    matrix: np.ndarray
    columns: np.ndarray
    levels: np.ndarray
    magnitudes: np.ndarray
    has_wild_values: bool

    @classmethod
    def of(cls, design: Presolved) -> Self:
        (coefficients, intercept), unit, lower, upper, scaling = design.frame
        frame = coefficients, float(intercept), float(unit), lower, upper, scaling.name
        return cls(*design.candidates + frame + design.basis)

    def build(self, design: Presolved) -> Presolved:
        """`design` is any other of the same problem and objective."""
        candidates, own = Candidates(self.keys, self.instances, self.weights), design.candidates
        # A stage tells by identity whether it has left out bags.
        if np.array_equal(own.keys, self.keys) and np.allclose(own.weights, self.weights, rtol=1e-13, atol=0.0):
            candidates = own
        origin = LinearModel(self.coefficients, self.intercept)
        frame = Frame(origin, self.label_unit, self.lower, self.upper, Scaling[self.scaling])
        basis = Basis(self.centre, self.matrix, self.columns, self.levels, self.magnitudes, self.has_wild_values)
        return design.variant(candidates, basis, **frame._asdict())
