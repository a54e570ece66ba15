"""Soft EM, by whole refits or by gradient steps.

The E-step gives each row a target and a mass, and the M-step is weighted least squares, whatever the noise's shape.
So it aims at the model that least squares would give on the true links. With `by_means`, the E-step instead shifts a
bag's predictions together until they give the label as its expected value. That uses less of the data, but holds for
noise of any shape. Under pooling it shifts them until their soft maximum is the label, and that hardens by rounds.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from mirsolve.base.arrays import Floats, Ints, rows_of_bags
from mirsolve.base.clock import Clock
from mirsolve.engine.training.learners import GradientLearner, minibatches
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.marginals import scaled_odds
from mirsolve.learning.links.momentum import Momentum
from mirsolve.learning.links.noise import Noise, moments_of
from mirsolve.learning.links.posterior import UNEXPLAINED, Beliefs, Posterior, Weighing
from mirsolve.learning.scores import reshaped

# EM has converged when a round moves the predictions by less than this share of the noise.
SETTLED = 1e-3
MOST_ROUNDS = 300
# The soft maximum's temperature, as a share of the noise, falls by this factor a round to this least value.
COOLING, COLDEST = 0.8, 0.05
# In gradient training, each batch has this say in the noise.
BATCH_SHARE = 0.05


class WeightedLearner(Protocol):
    def refit(self, features: Floats, labels: Floats, masses: Floats, predictions: Floats, variance: float) -> Floats:
        """Improve on the last `predictions` by weighted least squares, and return the new ones."""

    def freedom(self, variance: float) -> float:
        """How many of the bags' residuals the fit has used up."""


class Targets(NamedTuple):
    labels: Floats
    masses: Floats  # In each bag they sum to its weight, times its probability of a match.
    weighing: Weighing


class Expectation:
    """The E-step, with the beliefs that it has reached. Labels must have a variance of about 1."""

    def __init__(self, bags: LinkedBags, beliefs: Beliefs, by_means: bool = False) -> None:
        self.bags, self.by_means, self.temperature = bags, by_means, 1.0 if bags.pooling else COLDEST
        self.posterior = Posterior(bags.singletons(bags.offsets[:-1]) if bags.pooling else bags, beliefs)

    def targets(self, predictions: Floats, chosen: Ints | None = None) -> Targets:
        """For the rows of all the bags, or of the chosen ones."""
        bags = self.bags if chosen is None else self.bags.select(chosen)
        if self.by_means:
            misses = bags.labels - bags.expected_labels(predictions)
            weighing = Weighing(bags.priors, moments_of(misses, bags.weights[None]))
            return Targets(predictions + bags.by_row(misses), bags.priors * bags.by_row(bags.weights), weighing)
        if not bags.pooling:
            weighing = self._weigh(bags, predictions, chosen)
            return Targets(bags.by_row(bags.labels), weighing.probabilities * bags.by_row(bags.weights), weighing)
        logs = bags.pooling / (self.temperature * self.posterior.noise.variance**0.5) * predictions
        shares = scaled_odds(bags, logs[None], -np.inf)[0].links
        shares /= bags.by_row(bags.sums(shares))
        pooled = bags.sums(shares * predictions)
        weighing = self._weigh(None if chosen is None else self.posterior.bags.select(chosen), pooled, chosen)
        masses = shares * bags.by_row(weighing.probabilities * bags.weights)
        return Targets(predictions + bags.by_row(bags.labels - pooled), masses, weighing)

    def pooled(self, predictions: Floats) -> Floats:
        """The predictions for the rows of the posterior's bags."""
        return predictions[self.bags.pooled_rows(predictions)] if self.bags.pooling else predictions

    def reshape(self, predictions: Floats) -> bool:
        """Make the noise a mixture if the predictions call for one, and say whether they do."""
        posterior = self.posterior
        if self.by_means:
            return False
        bags = replace(posterior.bags, priors=posterior.priors())
        mixture = reshaped(self.pooled(predictions), bags, posterior.noise)
        posterior.noise = mixture or posterior.noise
        return mixture is not None

    def _weigh(self, batch: LinkedBags | None, predictions: Floats, chosen: Ints | None) -> Weighing:
        if chosen is None or batch is None:
            return self.posterior.weigh(predictions)
        return self.posterior.weigh_batch(batch, rows_of_bags(chosen, self.posterior.bags.offsets)[0], predictions)


def em_by_refits(
    expectation: Expectation, learner: WeightedLearner, predictions: Floats, tolerance: float = SETTLED
) -> Iterator[tuple[Targets, Floats]]:
    """From these predictions, yield each round's targets and new predictions, until they settle."""
    bags, posterior, count = expectation.bags, expectation.posterior, len(expectation.bags.labels)
    ahead, momentum = predictions, Momentum(predictions, posterior.calibration.coefficients, posterior.noise.packed())
    for _ in range(MOST_ROUNDS):
        targets, before = expectation.targets(ahead), posterior.noise.variance
        inflation = 1 / max(1 - learner.freedom(before) / count, 0.1)
        posterior.fit_noise(targets.weighing.moments, inflation)
        if not posterior.noise.is_mixture and posterior.noise.variance > 1:
            posterior.noise = UNEXPLAINED
        noise = posterior.noise
        if not expectation.by_means:
            posterior.calibrate(targets.weighing.probabilities)
        predictions = learner.refit(bags.features, targets.labels, targets.masses, predictions, noise.variance)
        yield targets, predictions
        reached = predictions, posterior.calibration.coefficients, noise.packed()
        metric = targets.masses / (count * noise.variance), posterior.information.diagonal() / count, 0.0
        ahead, coefficients, shape = momentum.ahead(reached, metric)
        warm, expectation.temperature = (
            expectation.temperature > COLDEST,
            max(expectation.temperature * COOLING, COLDEST),
        )
        if momentum.step <= tolerance**2 and noise.variance > (1 - 10 * tolerance) * before and not warm:
            return
        posterior.calibration = posterior.calibration._replace(coefficients=coefficients)
        if noise.is_mixture:
            posterior.noise = Noise.unpacked(shape)


def converge(
    expectation: Expectation,
    learner: WeightedLearner,
    predictions: Floats,
    clock: Clock,
    tolerance: float = SETTLED,
    reshaping: bool = True,
) -> Floats:
    """EM with the present noise, and then with a mixture if that is called for. Returns the last predictions."""
    for last_stage in (not reshaping, True):
        for _, predictions in em_by_refits(expectation, learner, predictions, tolerance):  # noqa: B020
            if clock.stopped:
                return predictions
        if last_stage or not expectation.reshape(predictions):
            break
    return predictions


def em_by_steps(
    expectation: Expectation, learner: GradientLearner, random: np.random.Generator, *, epochs: int, batch_size: int
) -> Iterator[bool]:
    """An E-step and one gradient step on each minibatch. After each, yield whether an epoch has ended."""
    bags, posterior, count = expectation.bags, expectation.posterior, len(expectation.bags.labels)
    latest, finished = np.zeros(len(bags.features)), 0
    moments = posterior.noise.moments(count)
    for chosen, pace, ends_epoch in minibatches(count, batch_size, epochs, random):
        rows = rows_of_bags(chosen, bags.offsets)[0]
        predictions, descend = learner.trace(bags.features[rows])
        latest[rows], expectation.temperature = predictions, max(pace**2 / 2, COLDEST)
        targets = expectation.targets(predictions, chosen)
        moments += BATCH_SHARE * (targets.weighing.moments * (count / len(chosen)) - moments)
        posterior.fit_noise(moments)
        descend(targets.masses * (predictions - targets.labels) / (len(chosen) * posterior.noise.variance), pace)
        finished += ends_epoch
        if ends_epoch and bags.clues.size and not expectation.by_means:
            for _ in range(max(60 // epochs, 1)):
                posterior.calibrate(posterior.weigh(expectation.pooled(latest)).probabilities)
        # Until halfway, residuals are mostly the model's own error.
        if ends_epoch and finished == epochs // 2 and expectation.reshape(latest):
            moments = posterior.noise.moments(count)
        yield ends_epoch
