"""Bags as the training methods see them."""

from dataclasses import dataclass

from mirsolve.base.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class LabelledBags:
    features: Floats  # (rows, width)
    labels: Floats  # One for each bag.
    offsets: Ints
    instances: Ints  # Each row's instance, numbered from 0. Empty unless primaries must be distinct instances.
    power: int = 2  # The loss is |label - prediction| ** power.

    @property
    def injective(self) -> bool:
        return len(self.instances) > 0
