"""A label is the prediction of a uniformly chosen instance plus Gaussian noise. What follows from that model."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.data.options import EXACT_FIT
from mirsolve.engine.training.bags import LabelledBags
from mirsolve.engine.training.learners import bag_means

# As a share of the labels' variance.
LEAST_VARIANCE = EXACT_FIT**2
# Odds are capped, since a bag with one choice is infinitely sure of it.
LARGEST_ODDS = 1e6
CRITERIA = {False: "likelihood", True: "bag means"}
# On the scale of chi-squared: chance exceeds it about once in a hundred fits.
REFUTATION = 6.0
Attempt = TypeVar("Attempt")


def squared_errors(predictions: Floats, labels: Floats, offsets: Ints) -> Floats:
    return (np.repeat(labels, np.diff(offsets)) - predictions) ** 2


class Posterior:
    """Each row's probability of being primary.

    Under injectivity the exact values are ratios of permanents. Belief propagation approximates them: each row keeps
    the odds with which its bag claims the instance, and an instance is as available to a bag as the others leave it.
    """

    def __init__(self, instances: Ints) -> None:
        self._instances = instances
        self._odds = np.zeros(len(instances))
        self._claims = np.zeros(instances.max(initial=-1) + 1)

    def update(self, squares: Floats, offsets: Ints, variance: float, rows: Ints | slice = slice(None)) -> Floats:
        """The probabilities of these rows, which make up whole bags, after one round of messages."""
        likelihoods, sizes = _relative_likelihoods(squares, offsets, variance)[0], np.diff(offsets)
        weights = likelihoods
        if len(self._instances):
            instances = self._instances[rows]
            weights = likelihoods / (1 + (self._claims[instances] - self._odds[rows]).clip(0))
        sums = np.repeat(np.add.reduceat(weights, offsets[:-1]), sizes)
        if len(self._instances):
            odds = (likelihoods / (sums - weights + 1e-30)).clip(max=LARGEST_ODDS)
            np.add.at(self._claims, instances, odds - self._odds[rows])
            self._odds[rows] = odds
        return weights / sums


def primary_probabilities(bags: LabelledBags, predictions: Floats, variance: float) -> Floats:
    posterior, squares = Posterior(bags.instances), squared_errors(predictions, bags.labels, bags.offsets)
    probabilities = posterior.update(squares, bags.offsets, variance)
    for _ in range(200 * bags.injective):
        previous, probabilities = probabilities, posterior.update(squares, bags.offsets, variance)
        if np.abs(probabilities - previous).max() < 1e-4:
            break
    return probabilities


class Scores(NamedTuple):
    """How well predictions explain the labels of bags. For bags of one, both scores are the usual R^2."""

    likelihood: float  # Cox and Snell's R^2: the gain in likelihood over a constant prediction.
    means: float  # The R^2 of the bags' mean predictions, which assumes nothing about the noise.
    variance: float  # Of the noise, by maximum likelihood.
    noise_share: float  # The same, over the labels' variance.
    slope: float  # Of the labels on the bags' mean predictions. It is 1 for a calibrated model.
    slope_error: float
    bag_count: int

    def unexplained(self, by_means: bool) -> float:
        return 1 - (self.means if by_means else self.likelihood)


def sounder(attempt: Callable[[bool], tuple[Attempt, Scores, Scores]]) -> Attempt:
    """`attempt(by_means)` by likelihood, unless bag means refute it. It is scored on held-out bags, and on all."""
    chosen, own, overall = attempt(False)
    # Predictions may be imitating noise that is not Gaussian if there is much, or if they vary too widely.
    if own.noise_share <= 0.1 and own.slope >= 1 - max(own.slope_error, 0.1):
        return chosen
    rival, other, _ = attempt(True)
    # A right likelihood is far more precise, so the rival must gain more than chance, unless the excess is plain.
    margin = 0 if overall.slope < 1 - max(3 * overall.slope_error, 0.1) else REFUTATION * (1 - other.means)
    return rival if own.bag_count * (other.means - own.means) > margin else chosen


def score(predictions: Floats, labels: Floats, offsets: Ints) -> Scores:
    squares, sizes = squared_errors(predictions, labels, offsets), np.diff(offsets)
    spread = float(labels.var()) or 1.0
    variance = spread
    for _ in range(100):
        likelihoods, least = _relative_likelihoods(squares, offsets, variance)
        sums = np.add.reduceat(likelihoods, offsets[:-1])
        # Twice the mean log-likelihood, less that of the best constant.
        gain = float(np.mean(2 * np.log(sums / sizes) - least / variance)) + math.log(spread / variance) + 1
        previous = variance
        variance = max(
            float(np.mean(np.add.reduceat(likelihoods * squares, offsets[:-1]) / sums)), LEAST_VARIANCE * spread
        )
        if abs(variance - previous) < 1e-3 * previous:
            break
    means = bag_means(predictions, offsets)
    error, centred = float(np.mean((labels - means) ** 2)), means - means.mean()
    moment = float(centred @ centred) + LEAST_VARIANCE * spread
    slope = float(centred @ labels) / moment
    return Scores(
        -math.expm1(min(-gain, 500.0)),
        1 - error / spread,
        variance,
        variance / spread,
        slope,
        math.sqrt(error / moment),
        len(labels),
    )


def _relative_likelihoods(squares: Floats, offsets: Ints, variance: float) -> tuple[Floats, Floats]:
    """Each row's likelihood over that of its bag's best, and the best's squared error."""
    least = np.minimum.reduceat(squares, offsets[:-1])
    return np.exp(((np.repeat(least, np.diff(offsets)) - squares) / (2 * variance)).clip(-200)), least
