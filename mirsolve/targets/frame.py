"""The fewest coordinates in which every distance to the instances can be had."""

from dataclasses import dataclass

import numpy as np

from mirsolve.base.arrays import Floats

# A direction is dropped if its singular value is below this share of the largest.
FLAT = 1e-13
# Past this many rows and features, no reduction would bring a problem within reach of the box search.
LARGEST_REDUCED = 100


@dataclass(frozen=True)
class Frame:
    """Instances that lie in a flat of k dimensions need k + 1 axes: all directions out of the flat are alike.

    `drift` bounds how far the reduction has moved an instance.
    """

    features: Floats
    origin: Floats
    axes: Floats | None = None
    drift: float = 0.0

    @classmethod
    def of(cls, features: Floats) -> "Frame":
        origin = features[0]
        centred = features - origin
        if min(centred.shape) > LARGEST_REDUCED:
            return cls(centred, origin)
        _, sizes, axes = np.linalg.svd(np.linalg.qr(centred, mode="r"), full_matrices=False)
        rank = int((sizes > FLAT * sizes[0]).sum())
        if rank + 1 >= len(origin):
            return cls(centred, origin)
        reduced = centred @ axes[: rank + 1].T
        reduced[:, rank] = 0.0
        drift = np.linalg.norm(centred - reduced @ axes[: rank + 1], axis=1).max()
        return cls(reduced, origin, axes[: rank + 1], float(drift))

    @property
    def width(self) -> int:
        return self.features.shape[1]

    def restore(self, point: Floats) -> Floats:
        return self.origin + (point if self.axes is None else point @ self.axes)
