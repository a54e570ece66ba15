"""The linear model of `solve` as a learner: exact fits under the run's loss, bounds and clock."""

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.clock import Clock
from mirsolve.engine.bags import Bags
from mirsolve.engine.training.learners import Adam, Descend, bag_means
from mirsolve.linear.refit.descent import LARGEST_BETA, refit, timely_refit

# A fit of fewer operations than this is too quick to watch the clock.
QUICK_WORK = 2e7
THINNING = 8
SETTLED = 1e-6


class LinearLearner:
    def __init__(self, bags: Bags, clock: Clock, rate: float = 0.0) -> None:
        self.beta = np.zeros(bags.width)
        self._bags, self._clock, self._rate = bags, clock, rate
        self._optimiser = Adam(self.beta)

    def move_to(self, beta: Floats) -> None:
        self.beta = self._bags.clip(beta).clip(-LARGEST_BETA, LARGEST_BETA)

    def restart(self, random: np.random.Generator, size: float = 1.0) -> None:
        """At size 1, predictions vary about as much as the labels do."""
        self.move_to(size * (random.standard_normal(len(self.beta)) / np.sqrt(max(len(self.beta), 1))))

    def predict(self, features: Floats) -> Floats:
        return features @ self.beta

    def fit(self, features: Floats, labels: Floats) -> None:
        """One exact fit if that is quick. A large fit goes in steps, until they gain nothing or the clock stops."""
        bags, rows = self._bags._replace(features=features, targets=labels), np.arange(len(labels))
        if (len(rows) + bags.width**2) * bags.width**2 < QUICK_WORK:
            self.move_to(refit(bags, rows, self.beta))
            return
        # A sample's fit is a close start, and is all that there may be time for.
        if len(rows) > THINNING**2 * bags.width and bags.power == 1:
            self.fit(features[::THINNING].copy(), labels[::THINNING].copy())
        loss = np.inf
        while not self._clock.stopped:
            self.move_to(timely_refit(bags, rows, self.beta))
            previous, loss = loss, np.sum(np.abs(labels - features @ self.beta) ** bags.power)
            if not loss < previous * (1 - SETTLED):
                return

    def fit_mean_predictions(self, features: Floats, labels: Floats, offsets: Ints) -> None:
        self.fit(bag_means(features, offsets), labels)

    def trace(self, features: Floats) -> tuple[Floats, Descend]:
        def descend(slopes: Floats, pace: float) -> None:
            self.move_to(self.beta - self._rate * pace * self._optimiser.direction(slopes @ features))

        return self.predict(features), descend
