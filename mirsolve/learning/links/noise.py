"""The distribution of a label about its primary's prediction: a Gaussian, or a mixture of three."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.data.precision import LOOSEST_FIT

# In units of the labels' variance.
LEAST_VARIANCE = LOOSEST_FIT**2
# Each component is fitted as if it also held this many typical residuals, so that none collapses on a few labels.
PSEUDO_COUNT = 2.0
# What a mixture must gain over a Gaussian, in twice the log-likelihood. Chance rarely gains as much.
MIXTURE_MARGIN = 12.0


class Noise(NamedTuple):
    shares: Floats
    means: Floats  # Their average is 0.
    variances: Floats

    @classmethod
    def gaussian(cls, variance: float) -> Noise:
        return cls(np.ones(1), np.zeros(1), np.array([max(variance, LEAST_VARIANCE)]))

    @classmethod
    def from_moments(cls, moments: Floats, inflation: float = 1.0, narrowest: float = 0.0) -> Noise:
        """From each component's sums of masses, residuals and squares. `narrowest` is a share of the variance."""
        variance = moments[:, 2].sum() / max(moments[:, 0].sum(), 1e-300)
        if len(moments) == 1:
            return cls.gaussian(variance * inflation)
        counts, sums, squares = (moments + PSEUDO_COUNT * np.array([1, 0, variance])).T
        shares, means = counts / counts.sum(), sums / counts
        variances = np.maximum(squares / counts - means**2, narrowest * variance) * inflation + LEAST_VARIANCE
        return cls(shares, means - shares @ means, variances)

    @property
    def is_mixture(self) -> bool:
        return len(self.shares) > 1

    @property
    def variance(self) -> float:
        return float(self.shares @ (self.variances + self.means**2))

    def moments(self, count: float) -> Floats:
        """Those that `count` residuals would have."""
        return count * (self.shares * [self.means**0, self.means, self.variances + self.means**2]).T

    def split(self) -> Noise:
        """A start for a mixture: two shoulders and a wide tail."""
        means = np.array([-0.45, 0.45, 0.0]) * self.variance**0.5
        return Noise(np.array([0.425, 0.425, 0.15]), means, np.array([0.45, 0.45, 3.0]) * self.variance)

    def logs(self, residuals: Floats) -> Floats:
        """The logarithm of each component's part in the density, as (components, residuals)."""
        logs = residuals - self.means[:, None]
        logs *= logs
        logs *= (-0.5 / self.variances)[:, None]
        logs += np.log(self.shares / np.sqrt(2 * np.pi * self.variances))[:, None]
        return logs

    def slopes(self, residuals: Floats, memberships: Floats) -> tuple[Floats, Floats]:
        """The derivatives of the log-density: in the prediction, and in each share's logit, mean and log-deviation."""
        deviations = np.sqrt(self.variances)[:, None]
        scores = (residuals - self.means[:, None]) / deviations
        own = [memberships - self.shares[:, None], memberships * scores, memberships * (scores**2 - 1)]
        return (own[1] / deviations).sum(axis=0), np.concatenate(own)

    def packed(self) -> Floats:
        """A mixture as a vector that can be extrapolated."""
        return np.concatenate([np.log(self.shares), self.means, np.log(self.variances)])

    @classmethod
    def unpacked(cls, vector: Floats) -> Noise:
        logits, means, logs = vector.reshape(3, -1)
        return cls(np.exp(logits) / np.exp(logits).sum(), means, np.exp(logs))


def moments_of(residuals: Floats, masses: Floats) -> Floats:
    """What `Noise.from_moments` takes, from each component's mass at each residual."""
    return np.stack([masses.sum(axis=1), masses @ residuals, masses @ residuals**2], axis=1)
