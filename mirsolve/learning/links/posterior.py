"""A label is its primary's prediction plus noise, or has no primary. What a model's predictions then say of links."""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.calibration import UNCALIBRATED, Calibration, curvature, newton_step, prior_odds
from mirsolve.learning.links.marginals import Marginals, Odds, scaled_odds
from mirsolve.learning.links.noise import Noise, moments_of
from mirsolve.learning.links.unmatched import implied_logs

ROUNDS_PER_CURVATURE = 8
# A heap of equal labels counts as this many times its share wide, in deviations of the labels, up to this width.
HEAP_WIDTH, WIDEST_HEAP = 2.0, 0.3
# The noise of a constant model.
UNEXPLAINED = Noise.gaussian(1.0)


class Beliefs(NamedTuple):
    """What is learned beside the model."""

    noise: Noise = UNEXPLAINED
    calibration: Calibration = UNCALIBRATED


class Weighing(NamedTuple):
    probabilities: Floats
    moments: Floats  # Of the primaries' residuals, for `Noise.from_moments`.


class Posterior:
    """Without a calibration, links are weighed by the bags' priors."""

    def __init__(self, bags: LinkedBags, beliefs: Beliefs) -> None:
        self.bags = bags
        self.noise, self.calibration = beliefs
        self.marginals, self.prior_marginals = Marginals(bags), Marginals(bags)
        self.information = self.calibration.precision
        self._steps = 0
        self._fixed_logs = None if len(self.calibration.coefficients) else _prior_logs(bags)

    @property
    def beliefs(self) -> Beliefs:
        return Beliefs(self.noise, self.calibration)

    def residuals(self, predictions: Floats) -> Floats:
        return self.bags.by_row(self.bags.labels) - predictions

    def odds(self, residuals: Floats) -> tuple[Odds, Floats]:
        """The links' odds, and each noise component's part in them."""
        bags, unmatched_logs = self.bags, self.bags.unmatched_logs
        if bags.missing_at_random and bags.optional.any():
            unmatched_logs = implied_logs(bags, bags.by_row(bags.labels) - residuals, self.noise)
        return self._odds(bags, residuals, unmatched_logs)

    def weigh(self, predictions: Floats) -> Weighing:
        residuals = self.residuals(predictions)
        odds, terms = self.odds(residuals)
        return _weighing(self.bags, residuals, self.marginals.update(odds), odds, terms)

    def weigh_batch(self, batch: LinkedBags, rows: Ints, predictions: Floats) -> Weighing:
        residuals = batch.by_row(batch.labels) - predictions
        odds, terms = self._odds(batch, residuals, batch.unmatched_logs)
        return _weighing(batch, residuals, self.marginals.update_batch(batch, rows, odds), odds, terms)

    def probabilities(self, predictions: Floats) -> Floats:
        return self.marginals.settle(self.odds(self.residuals(predictions))[0])

    def priors(self) -> Floats:
        if self._fixed_logs is not None:
            return self.bags.priors
        return self.prior_marginals.settle(prior_odds(self.bags, self.calibration.coefficients))

    def log_likelihood(self, predictions: Floats) -> float:
        """Of the labels, without their weights. Without a calibration, up to a constant under injectivity."""
        total = self.marginals.log_sum(self.odds(self.residuals(predictions))[0])
        if self._fixed_logs is None:
            odds = prior_odds(self.bags, self.calibration.coefficients)
        else:
            odds = scaled_odds(self.bags, self._fixed_logs[0][None], self._fixed_logs[1])[0]
        return total - self.prior_marginals.log_sum(odds)

    def fit_noise(self, moments: Floats, inflation: float = 1.0) -> None:
        noise, bags = Noise.from_moments(moments, inflation), self.bags
        if noise.is_mixture or bags.optional.any():
            # Noise that need not explain every label could shrink onto a heap of equal ones, at any likelihood.
            narrowest = min(HEAP_WIDTH * bags.heaps.max(initial=0.0), WIDEST_HEAP)
            noise = noise._replace(variances=noise.variances.clip(narrowest**2))
        self.noise = noise

    def calibrate(self, probabilities: Floats) -> None:
        """One step towards the calibration under which these probabilities are to be expected."""
        if self._fixed_logs is not None:
            return
        bags, calibration = self.bags, self.calibration
        expected = self.prior_marginals.update(prior_odds(bags, calibration.coefficients))
        if self._steps % ROUNDS_PER_CURVATURE == 0:
            self.information = curvature(bags, expected) + calibration.precision
        self._steps += 1
        gradient = (bags.by_row(bags.weights) * (probabilities - expected)) @ bags.clues + calibration.pull
        step = newton_step(self.information, gradient, bags.clues)
        self.calibration = calibration._replace(coefficients=calibration.coefficients + step)

    def _odds(self, bags: LinkedBags, residuals: Floats, unmatched_logs: Floats) -> tuple[Odds, Floats]:
        logs = self.noise.logs(residuals)
        if self._fixed_logs is None:
            logs += bags.clues @ self.calibration.coefficients
            return scaled_odds(bags, logs, unmatched_logs)
        links, unmatched = self._fixed_logs if bags is self.bags else _prior_logs(bags)
        logs += links
        return scaled_odds(bags, logs, unmatched + unmatched_logs)


def _prior_logs(bags: LinkedBags) -> tuple[Floats, Floats]:
    return np.log(bags.priors.clip(1e-30)), np.log((1 - bags.sums(bags.priors)).clip(1e-30))


def _weighing(bags: LinkedBags, residuals: Floats, probabilities: Floats, odds: Odds, terms: Floats) -> Weighing:
    terms *= probabilities * bags.by_row(bags.weights) / odds.links
    return Weighing(probabilities, moments_of(residuals, terms))
