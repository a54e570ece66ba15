"""How well predictions explain the labels of bags that the model has not seen, and which criterion to trust."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.noise import LEAST_VARIANCE, MIXTURE_MARGIN, Noise
from mirsolve.learning.links.posterior import Beliefs, Posterior
from mirsolve.learning.links.unmatched import fitted_noise

CRITERIA = {False: "likelihood", True: "bag means"}
# On the scale of chi-squared: chance exceeds it about once in a hundred fits.
REFUTATION = 6.0
# With scores the labels have less say in the links, so a wrong shape of noise does less harm.
SCORED_FACTOR = 3.0
# Noise of more than this share of the labels' variance has a shape that matters.
MUCH_NOISE, MOSTLY_NOISE = 0.1, 0.6
MOST_SHAPING_BAGS, SHAPING_ROUNDS = 10_000, 25
Attempt = TypeVar("Attempt")


class Scores(NamedTuple):
    """For singletons, both scores are the usual R^2."""

    likelihood: float  # Cox and Snell's R^2: the gain in likelihood over a constant prediction.
    means: float  # The R^2 of the bags' expected labels, which assumes nothing about the noise.
    noise: Noise  # By maximum likelihood.
    noise_share: float  # Its variance over that of the labels.
    slope: float  # Of the labels on their expected values. It is 1 for a calibrated model.
    slope_error: float
    bag_count: int

    def unexplained(self, by_means: bool) -> float:
        return 1 - (self.means if by_means else self.likelihood)


def score(predictions: Floats, bags: LinkedBags, noise: Noise | None = None) -> Scores:
    """The noise is fitted afresh, from `noise` if that is given and from a Gaussian otherwise."""
    if bags.pooling:
        rows = bags.pooled_rows(predictions)
        predictions, bags = predictions[rows], bags.singletons(rows)
    labels, shares = bags.labels, bags.weights / bags.weights.sum()
    spread = float(shares @ (labels - shares @ labels) ** 2) or 1.0
    noise, logs = _likeliest_noise(predictions, bags, noise or Noise.gaussian(spread))
    gain = 2 * shares @ (logs - constant_logs(bags, noise.is_mixture))
    # No label is expected far outside the range of them all, so one wild row need not ruin the score.
    means = bags.expected_labels(predictions.clip(labels.min() - 3 * spread**0.5, labels.max() + 3 * spread**0.5))
    error, centred = float(shares @ (labels - means) ** 2), means - shares @ means
    moment = float(shares @ centred**2) + LEAST_VARIANCE * spread
    slope, slope_error = float(shares @ (centred * labels)) / moment, math.sqrt(error / moment * (shares @ shares))
    likelihood = -math.expm1(min(-gain, 500.0))
    return Scores(likelihood, 1 - error / spread, noise, noise.variance / spread, slope, slope_error, len(labels))


def constant_logs(bags: LinkedBags, mixture: bool) -> Floats:
    """Each label's log-density under the best constant prediction, with noise as free as the model's."""
    residuals = bags.labels - np.average(bags.labels, weights=bags.weights)
    mixture = bool(mixture or bags.optional.any()) and not bags.discrete
    noise = fitted_noise(residuals[:MOST_SHAPING_BAGS], bags.weights[:MOST_SHAPING_BAGS], mixture)
    return np.logaddexp.reduce((noise if residuals.any() else Noise.gaussian(1.0)).logs(residuals))


def reshaped(predictions: Floats, bags: LinkedBags, noise: Noise) -> Noise | None:
    """A mixture in place of Gaussian noise, if these predictions call for one."""
    if noise.is_mixture or not bags.ambiguous or noise.variance <= 2 * LEAST_VARIANCE or bags.discrete:
        return None
    bags = bags.span(0, min(len(bags.labels), MOST_SHAPING_BAGS))
    predictions = predictions[: bags.offsets[-1]]
    noise, logs = _likeliest_noise(predictions, bags, noise)
    mixture, mixture_logs = _likeliest_noise(predictions, bags, noise.split())
    weights = bags.weights / np.average(bags.weights, weights=bags.weights)
    return mixture if 2 * weights @ (mixture_logs - logs) > MIXTURE_MARGIN else None


def sounder(bags: LinkedBags, attempt: Callable[[bool], tuple[Attempt, Scores, Scores]]) -> Attempt:
    """`attempt(by_means)` by likelihood, unless bag means refute it. It is scored on held-out bags, and on all."""
    chosen, own, overall = attempt(False)
    # Predictions may be imitating noise of the wrong shape if there is much, or if they vary too widely.
    plausible = own.noise_share <= MUCH_NOISE and own.slope >= 1 - max(own.slope_error, 0.1)
    if (plausible and not bags.discrete) or bags.pooling or not bags.ambiguous:
        return chosen
    rival, other, _ = attempt(True)
    if own.noise_share > MOSTLY_NOISE and not bags.clues.size and bags.discrete:
        # No continuous noise is near the truth, and only its shape would be left to tell the links by.
        return rival
    # A right likelihood is far more precise, so the rival must gain more than chance, unless the excess is plain.
    margin = 0 if overall.slope < 1 - max(3 * overall.slope_error, 0.1) else REFUTATION * (1 - other.means)
    margin *= SCORED_FACTOR if bags.scored else 1
    return rival if own.bag_count * (other.means - own.means) > margin else chosen


def _likeliest_noise(predictions: Floats, bags: LinkedBags, noise: Noise) -> tuple[Noise, Floats]:
    """The noise, and each label's log-density. The bags are taken one by one, with their priors."""
    posterior = Posterior(replace(bags, instances=bags.instances[:0]), Beliefs(noise))
    for _ in range(SHAPING_ROUNDS if noise.is_mixture else 100):
        before = posterior.noise
        posterior.fit_noise(posterior.weigh(predictions).moments)
        if np.abs(posterior.noise.variances / before.variances - 1).max() < 1e-3:
            break
    odds = posterior.odds(posterior.residuals(predictions))[0]
    return posterior.noise, odds.log_scales + np.log(bags.sums(odds.links) + odds.unmatched)
