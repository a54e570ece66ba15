"""Soft EM, by whole refits or by gradient steps.

The E-step gives each row a target and a weight, and the M-step is weighted least squares. With `by_means`, the
E-step instead shifts a bag's predictions together until their mean is the label. That uses less of the data, but
holds for noise of any shape, since a label's expected value is the mean of its bag's predictions.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from mirsolve.base.arrays import Floats, Ints, rows_of_bags
from mirsolve.engine.training.bags import LabelledBags
from mirsolve.engine.training.learners import GradientLearner, bag_means, minibatches
from mirsolve.learning.posterior import LEAST_VARIANCE, Posterior, score, squared_errors

# EM has converged when a round moves the predictions by less than this share of the noise.
SETTLED = 1e-3


class WeightedLearner(Protocol):
    def refit(self, features: Floats, labels: Floats, weights: Floats, predictions: Floats, variance: float) -> Floats:
        """Improve on the last `predictions` by weighted least squares, and return the new ones."""

    def freedom(self, variance: float) -> float:
        """How many of the bags' residuals the fit has used up."""


class Targets(NamedTuple):
    labels: Floats
    weights: Floats  # They sum to 1 in each bag.
    error: float  # The weighted squared error, as a mean over bags.


class Expectation:
    def __init__(self, bags: LabelledBags, by_means: bool) -> None:
        self._posterior = None if by_means else Posterior(bags.instances)
        self.variance = float(bags.labels.var()) or 1.0
        self._least = LEAST_VARIANCE * self.variance

    def targets(self, predictions: Floats, labels: Floats, offsets: Ints, rows: Ints | slice = slice(None)) -> Targets:
        sizes = np.diff(offsets)
        if self._posterior is None:
            misses = labels - bag_means(predictions, offsets)
            return Targets(
                predictions + np.repeat(misses, sizes), np.repeat(1 / sizes, sizes), float(np.mean(misses**2))
            )
        squares = squared_errors(predictions, labels, offsets)
        weights = self._posterior.update(squares, offsets, self.variance, rows)
        return Targets(np.repeat(labels, sizes), weights, float(weights @ squares) / len(labels))

    def observe(self, error: float, share: float = 1.0) -> None:
        self.variance = max(float(self.variance + share * (error - self.variance)), self._least)


def em_by_refits(
    bags: LabelledBags, learner: WeightedLearner, by_means: bool, start: Floats | float = 0.0
) -> Iterator[tuple[Targets, Floats]]:
    """From the predictions `start`, yield each round's targets and new predictions, until they settle."""
    expectation, count = Expectation(bags, by_means), len(bags.labels)
    predictions = ahead = np.full(len(bags.features), start)
    if np.ndim(start):
        expectation.observe(score(predictions, bags.labels, bags.offsets).variance)
    streak = 0
    while True:
        targets = expectation.targets(ahead, bags.labels, bags.offsets)
        before = expectation.variance
        expectation.observe(min(targets.error / max(1 - learner.freedom(before) / count, 0.1), bags.labels.var()))
        fitted = learner.refit(bags.features, targets.labels, targets.weights, predictions, expectation.variance)
        yield targets, fitted
        change = fitted - predictions
        if (
            np.mean(change**2) <= SETTLED**2 * expectation.variance
            and expectation.variance > (1 - 10 * SETTLED) * before
        ):
            return
        # Plain EM needs rounds in proportion to the bag size. Nesterov's momentum, restarted when a step turns back
        # (O'Donoghue and Candes, 2015), cuts them several times over.
        streak = streak + 1 if (fitted - ahead) @ change > 0 else 0
        predictions, ahead = fitted, fitted + max(streak - 1, 0) / (streak + 2) * change


def em_by_steps(
    bags: LabelledBags,
    learner: GradientLearner,
    by_means: bool,
    random: np.random.Generator,
    *,
    epochs: int,
    batch_size: int,
) -> Iterator[bool]:
    """An E-step and one gradient step on each minibatch. After each, yield whether an epoch has ended."""
    expectation = Expectation(bags, by_means)
    for chosen, pace, ends_epoch in minibatches(len(bags.labels), batch_size, epochs, random):
        rows, offsets = rows_of_bags(chosen, bags.offsets)
        predictions, descend = learner.trace(bags.features[rows])
        targets = expectation.targets(predictions, bags.labels[chosen], offsets, rows)
        expectation.observe(targets.error, 0.05)
        descend(targets.weights * (predictions - targets.labels) / (len(chosen) * expectation.variance), pace)
        yield ends_epoch
