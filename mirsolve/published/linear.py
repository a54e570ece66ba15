"""The linear model of `solve` as a learner: exact fits under the run's loss, limits and clock."""

import numpy as np

from mirsolve.arrays import Floats, Ints
from mirsolve.clock import Clock
from mirsolve.descent import LARGEST_WEIGHT, refit
from mirsolve.kernels.bags import Bags
from mirsolve.published.learners import Adam, Descend, bag_means

# A fit of at most this many rows x width^2 is too quick to watch the clock.
QUICK_WORK = 2e7
GROWTH = 4


class LinearLearner:
    def __init__(self, bags: Bags, clock: Clock, rate: float = 0.0) -> None:
        self.weights = np.zeros(bags.width)
        self._bags, self._clock, self._rate = bags, clock, rate
        self._optimiser = Adam(self.weights)

    def move_to(self, weights: Floats) -> None:
        limits = self._bags.limits if self._bags.bounded else LARGEST_WEIGHT / 2
        self.weights = weights.clip(-limits, limits)

    def predict(self, features: Floats) -> Floats:
        return features @ self.weights

    def fit(self, features: Floats, labels: Floats) -> None:
        """A fit cannot be interrupted, so a large one grows through samples, and ends with the last that has time."""
        stride = 1
        while len(labels) // stride > max(QUICK_WORK / (len(self.weights) ** 2 + 1), len(self.weights)):
            stride *= GROWTH
        while stride:
            began = self._clock.elapsed
            rows = np.arange(0, len(labels), stride)
            self.move_to(refit(self._bags._replace(features=features, labels=labels[rows]), rows, self.weights))
            stride //= GROWTH
            if stride and 1.5 * GROWTH * (self._clock.elapsed - began) > self._clock.remaining + 0.3:
                self._clock.cancel()
                return

    def fit_mean_predictions(self, features: Floats, labels: Floats, offsets: Ints) -> None:
        self.fit(bag_means(features, offsets), labels)

    def trace(self, features: Floats) -> tuple[Floats, Descend]:
        def descend(slopes: Floats, pace: float) -> None:
            self.move_to(self.weights - self._rate * pace * self._optimiser.direction(slopes @ features))

        return self.predict(features), descend
