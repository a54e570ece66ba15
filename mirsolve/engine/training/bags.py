"""Bags as the training methods see them."""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints, rows_of_bags


class LabelledBags(NamedTuple):
    features: Floats  # (rows, width)
    labels: Floats  # One for each bag.
    offsets: Ints
    instances: Ints  # Each row's instance, numbered from 0. Empty unless primaries must be distinct instances.
    power: int = 2  # The loss is |label - prediction| ** power.

    @property
    def injective(self) -> bool:
        return len(self.instances) > 0

    def select(self, chosen: Ints) -> "LabelledBags":
        """The chosen bags, in the given order."""
        rows, offsets = rows_of_bags(chosen, self.offsets)
        instances = np.unique(self.instances[rows], return_inverse=True)[1] if self.injective else self.instances
        return LabelledBags(self.features[rows], self.labels[chosen], offsets, instances, self.power)
