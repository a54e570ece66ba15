"""What the published methods ask of a model, and the optimiser that they share."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np

from mirsolve.base.arrays import Floats, Ints

# Takes the loss's slope in each prediction, and the share of the learning rate to use.
Descend = Callable[[Floats, float], None]


class Learner(Protocol):
    def predict(self, features: Floats) -> Floats: ...

    def fit(self, features: Floats, labels: Floats) -> None:
        """Regress the labels on the features, continuing from the present model where that matters."""

    def fit_mean_predictions(self, features: Floats, labels: Floats, offsets: Ints) -> None:
        """Like `fit`, with a label for each bag, which the mean of its predictions should match."""

    def restart(self, random: np.random.Generator) -> None:
        """Move to a random model."""


class GradientLearner(Protocol):
    def trace(self, features: Floats) -> tuple[Floats, Descend]:
        """The predictions, and a function that takes one step down a loss of them."""


def bag_means(values: Floats, offsets: Ints) -> Floats:
    """The mean value, or the mean row, of each bag."""
    sums = np.add.reduceat(values, offsets[:-1])
    return (sums.T / np.diff(offsets).astype(sums.dtype)).T


class Adam:
    """Kingma and Ba (2015)."""

    def __init__(self, like: Floats) -> None:
        self._mean, self._square = np.zeros_like(like), np.zeros_like(like)
        self.age = 0

    def direction(self, gradient: Floats) -> Floats:
        self.age += 1
        return self.direction_at(slice(None), gradient)

    def direction_at(self, places: Any, gradient: Floats) -> Floats:
        """For parameters that take turns. The caller raises `age` once a round."""
        self._mean[places] = mean = 0.9 * self._mean[places] + 0.1 * gradient
        self._square[places] = square = 0.999 * self._square[places] + 0.001 * gradient * gradient
        return mean * (math.sqrt(1 - 0.999**self.age) / (1 - 0.9**self.age)) / (np.sqrt(square) + 1e-12)


def minibatches(count: int, size: int, epochs: int, random: np.random.Generator) -> Iterator[tuple[Ints, float, bool]]:
    """Shuffled batches of range(count), each with its share of the learning rate and whether it ends an epoch."""
    per_epoch = -(-count // size)
    for epoch in range(epochs):
        order = random.permutation(count)
        for number in range(per_epoch):
            pace = 0.5 + 0.5 * math.cos(math.pi * (epoch + number / per_epoch) / epochs)
            yield order[number::per_epoch], pace, number == per_epoch - 1
