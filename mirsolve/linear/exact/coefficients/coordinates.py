"""Homogeneous coordinates, which cover all real coefficients with a few bounded boxes."""

import numpy as np

from mirsolve.base.arrays import Floats, split_costs
from mirsolve.engine.bags import Bags
from mirsolve.linear.presolve.whitening import ENTRY_ROUNDING
from mirsolve.linear.refit.descent import Solution

LEAST_GRAIN = 1e-8


class Coordinates:
    """beta is origin + unit * u / t, and row i's residual is rows[i, :-2] . (u, t) / t.

    The last two columns of `rows` are the rounding allowance and the cost. In a box, the allowance counts
    max(|u|, grain * t) times, so it shrinks near the origin as far as the primaries' residuals are exact there.
    Each bag's least cost is left out of the rows: `least_cost` is their sum.
    """

    def __init__(self, bags: Bags, incumbent: Solution, unit: float) -> None:
        self.bags, self.origin, self.unit = bags, incumbent.beta, unit
        sizes, residuals = np.abs(bags.features), bags.residuals(self.origin)
        slopes = ENTRY_ROUNDING * sizes.sum(axis=1)
        featured = slopes > 0
        errors = ENTRY_ROUNDING * (np.abs(bags.targets) + sizes @ np.abs(self.origin)) + bags.resolution @ np.abs(
            self.origin
        )
        self.grain = float(np.clip(errors[incumbent.primaries].mean() / ENTRY_ROUNDING / unit, LEAST_GRAIN, 1.0))
        allowances = errors / self.grain + unit * (slopes + bags.resolution.sum())
        costs = bags.costs
        if not featured.all():
            # A row without features, such as "no match", loses the same under every model.
            costs = costs + ~featured * np.abs(residuals) ** bags.power
            residuals, allowances = residuals * featured, allowances * featured
        self.least_cost = 0.0
        if costs.any():
            least, costs = split_costs(costs, bags.offsets)
            self.least_cost = float(least.sum())
        self.rows = np.column_stack([-unit * bags.features, residuals, allowances, costs])
        self.scales = np.abs(self.rows[:: len(self.rows) // 1000 + 1, :-2]).clip(max=10.0).mean(axis=0)
        self.costed, self.capped = bool(costs.any()), bool(costs[~featured].any())
        ranges = (np.stack([bags.lower, bags.upper]) - self.origin) / unit
        # The range of u / t on each axis, rounded outwards.
        self.ranges = ranges * (1 + 1e-15)

    def beta(self, point: Floats) -> Floats:
        return self.bags.clip(self.origin + self.unit * point[:-1] / point[-1])

    def near_box(self) -> Floats:
        """The corners of the box with t = 1 and u in [-1, 1]."""
        return np.column_stack([np.array([[-1.0], [1.0]]) * np.ones(self.bags.width), [1.0, 1.0]])

    def far_boxes(self) -> list[Floats]:
        """The rest of the space: scaled so that its largest entry of u is +1 or -1, a point has t in [0, 1]."""
        boxes = []
        for axis in range(self.bags.width):
            for side, end in zip((-1.0, 1.0), self.ranges[:, axis], strict=True):
                if abs(end) > 1:
                    boxes.append(self.near_box())
                    boxes[-1][:, axis], boxes[-1][0, -1] = side, (1 - 1e-15) / abs(end)
        return boxes
