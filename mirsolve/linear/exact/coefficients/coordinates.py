"""Homogeneous coordinates, which cover all real coefficients with a few bounded boxes."""

import numpy as np

from mirsolve.base.arrays import Floats, bag_of_rows
from mirsolve.engine.bags import Bags

# Each residual is trusted only to this share of the terms that make it up: about 130 times their rounding unit.
ROUNDING_ALLOWANCE = 3e-14


class Coordinates:
    """The coefficients are origin + unit * u / t, and row i's residual is rows[i, :-1] . (u, t) / t.

    The last column of `rows` is the rounding allowance for coordinates up to 1.
    """

    def __init__(self, bags: Bags, origin: Floats, unit: float) -> None:
        self.bags, self.origin, self.unit = bags, origin, unit
        labels = bags.labels[bag_of_rows(bags.offsets)]
        allowances = ROUNDING_ALLOWANCE * (np.abs(labels) + np.abs(bags.features) @ (np.abs(origin) + unit))
        self.rows = np.column_stack([-unit * bags.features, labels - bags.features @ origin, allowances])

    def beta(self, point: Floats) -> Floats:
        return (self.origin + self.unit * point[:-1] / point[-1]).clip(-self.bags.limits, self.bags.limits)

    def near_box(self) -> Floats:
        """The corners of the box with t = 1: all that the limits allow or, without limits, u in [-1, 1]."""
        sides = np.array([[-1.0], [1.0]])
        if self.bags.bounded:
            corners = (sides * finite_limits(self.bags) - self.origin) / self.unit
        else:
            corners = sides * np.ones(self.bags.width)
        return np.column_stack([corners, [1.0, 1.0]])

    def far_boxes(self) -> list[Floats]:
        """The rest of the space: scaled so that its largest entry of u is +1 or -1, a point has t in [0, 1]."""
        boxes = []
        for axis in range(0 if self.bags.bounded else self.bags.width):
            for side in (-1.0, 1.0):
                boxes.append(self.near_box())
                boxes[-1][:, axis], boxes[-1][0, -1] = side, 0.0
        return boxes


def finite_limits(bags: Bags) -> Floats:
    """The limits of a bounded problem, with one on the intercept that every best fit meets.

    Whatever the primaries and the other coefficients, the best intercept is a mean or median of their residuals.
    """
    finite = np.isfinite(bags.limits)
    reach = np.abs(bags.labels).max() + (np.abs(bags.features[:, finite]) @ bags.limits[finite]).max()
    return np.where(finite, bags.limits, reach)
