"""Closing a box because it can hold no optimum. Where bags share their instances, planes see almost nothing."""

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.linear.certificates.coordinates import TINY, CertifiedCoordinates
from mirsolve.linear.certificates.survivors import CENTRE, HALF, LOW, REACH

# With more instances for each bag than this, the balls are too small to be worth a matching.
MOST_INSTANCES = 2.0


class Balls:
    def __init__(self, coordinates: CertifiedCoordinates) -> None:
        a, self._coordinates = coordinates.a, coordinates
        distinct = np.unique(np.column_stack([coordinates.instances, a[:, 1:]]), axis=0)[:, 1:]
        self._error = 4 * (coordinates.error + len(a) * 2.0**-50)
        self._metric = np.abs(distinct.T @ distinct) + self._error * np.abs(distinct).T @ np.abs(distinct)
        self._targets = np.sqrt(np.maximum.reduceat(a[:, 0] ** 2, coordinates.offsets[:-1]).sum() + TINY)
        self._sizes = np.abs(a)

    @staticmethod
    def suit(coordinates: CertifiedCoordinates) -> bool:
        if coordinates.power != 2 or not len(coordinates.instances) or len(coordinates.rows.bounded_columns):
            return False
        featured = coordinates.instances[coordinates.a[:, 1:].any(axis=1)]
        return len(np.unique(featured)) <= MOST_INSTANCES * (len(coordinates.offsets) - 1)

    def exclude(self, box: Floats, prices: Floats, cutoff: float) -> bool:
        """Whether the priced loss at the centre is higher than any optimum in the box below the cutoff would allow."""
        coordinates, error, t = self._coordinates, self._error, box[CENTRE, 0]
        misses = (np.abs(coordinates.a @ box[CENTRE]) - error * (self._sizes @ box[REACH] + TINY)).clip(0)
        losses = misses**2 + (coordinates.costs + prices[coordinates.instances]) * t**2
        loss = np.minimum.reduceat(losses, coordinates.offsets[:-1]).sum()
        half = box[HALF] + error * box[REACH]
        radius, farthest = (np.sqrt(u @ self._metric @ u + TINY) for u in (half[1:], box[REACH, 1:]))
        rise = (radius + half[0] * min(self._targets, farthest / max(box[LOW, 0], 1e-300))) ** 2
        return bool(loss * (1 - 2 * error) >= ((cutoff + prices.sum() + 2 * TINY) * t**2 + rise) * (1 + 2 * error))
