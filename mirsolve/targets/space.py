"""The fewest coordinates in which every distance to the instances can be had."""

from dataclasses import dataclass

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.targets.model import central_point, rounding_share

# A direction may be flat if its singular value is below this share of the largest.
FLAT = 1e-13
# Drift comes off every bound, so a flat that moves an instance by this share of the instances' spread is not used.
LARGEST_DRIFT = 1e-10
# Past this many rows and features, no reduction would bring a problem within reach of the box search.
LARGEST_REDUCED = 100


@dataclass(frozen=True)
class PointSpace:
    """Instances that lie in a flat of k dimensions need k + 1 axes: all directions out of the flat are alike.

    `drift` bounds how far the reduction has moved an instance. Without a reduction, none has moved at all.
    """

    features: Floats
    origin: Floats
    axes: Floats | None = None
    drift: float = 0.0

    @classmethod
    def of(cls, features: Floats) -> "PointSpace":
        origin = central_point(features)
        centred = features - origin
        # One of these two differences is always exact, so a column passes only if centring rounds none of its values.
        exact = ((features - centred == origin) & (centred + origin == features)).all(axis=0)
        if not exact.all():
            centred[:, ~exact] = features[:, ~exact]
        whole = cls(centred, np.where(exact, origin, 0.0))
        return whole if min(features.shape) > LARGEST_REDUCED else cls._flat(features) or whole

    @classmethod
    def _flat(cls, features: Floats) -> "PointSpace | None":
        centred = features - features[0]
        _, sizes, axes = np.linalg.svd(np.linalg.qr(centred, mode="r"), full_matrices=False)
        rank = int((sizes > FLAT * sizes[0]).sum())
        if rank + 1 >= features.shape[1]:
            return None
        reduced = centred @ axes[: rank + 1].T
        reduced[:, rank] = 0.0
        # The singular values only propose the flat: beside a fill value, real directions look flat too.
        lengths, moves = (np.linalg.norm(rows, axis=1) for rows in (centred, centred - reduced @ axes[: rank + 1]))
        drift = (moves + rounding_share(features.shape[1]) * lengths).max()
        if drift > LARGEST_DRIFT * np.median(np.linalg.norm(features - central_point(features), axis=1)) > 0:
            return None
        return cls(reduced, features[0], axes[: rank + 1], float(drift))

    @property
    def width(self) -> int:
        return self.features.shape[1]

    def restore(self, point: Floats) -> Floats:
        return self.origin + (point if self.axes is None else point @ self.axes)
