"""The linear model by EM on all the bags, with no penalty where the bags can do without."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.learning.em import COLDEST, SETTLED, Expectation, converge
from mirsolve.learning.inference import Sandwich, by_likelihood
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.posterior import Beliefs
from mirsolve.learning.ridge import RidgeLearner, Terms
from mirsolve.learning.scores import constant_logs

# With fewer bags for each parameter, the fit has the usual penalty.
LEAST_BAGS_A_TERM = 2
# A fit is beyond doubt past this gain for each parameter, in twice the log-likelihood, and sharp past this one.
CONVINCING, SHARP = 10.0, 50.0
# As shares of the noise's variance: an error so small that no penalty is worth its bias, and a saving that is not.
SMALL_ERROR, SMALL_SAVING = 0.02, 0.005


class LinearFit:
    """Runs EM when it is made, from the model of `start` or from a constant."""

    def __init__(
        self,
        bags: LinkedBags,
        terms: Terms,
        beliefs: Beliefs,
        clock: Clock,
        start: Floats | None = None,
        tolerance: float = SETTLED,
        penalised: bool = False,
    ) -> None:
        self.bags, self.terms, self._clock = bags, terms, clock
        self.strength = float(penalised or len(bags.labels) < LEAST_BAGS_A_TERM * terms.rank)
        self.learner = RidgeLearner(terms, self.strength, 0.0, len(bags.labels), clock)
        self.expectation = Expectation(bags, beliefs)
        if start is not None:
            self.learner.move_to(start)
            self.expectation.temperature = COLDEST
        self.predictions = converge(
            self.expectation, self.learner, self.learner.predict(bags.features), clock, tolerance
        )

    def continued(self, bags: LinkedBags, beliefs: Beliefs, tolerance: float = SETTLED) -> LinearFit:
        return LinearFit(bags, self.terms, beliefs, self._clock, self.learner.arrays[0], tolerance)

    def polished(self, bags: LinkedBags, beliefs: Beliefs) -> LinearFit:
        """Converged to a small part of a standard error."""
        return self.continued(bags, beliefs, min(SETTLED, 0.02 / math.sqrt(len(bags.labels))))

    @property
    def beliefs(self) -> Beliefs:
        return self.expectation.posterior.beliefs

    @cached_property
    def log_likelihood(self) -> float:
        return self.expectation.posterior.log_likelihood(self.expectation.pooled(self.predictions))

    def log_likelihood_of(self, bags: LinkedBags) -> float:
        expectation = Expectation(bags, self.beliefs)
        return expectation.posterior.log_likelihood(expectation.pooled(self.learner.predict(bags.features)))

    @cached_property
    def gain(self) -> float:
        """Twice the log-likelihood, less that of a constant."""
        bags = replace(self.bags, weights=np.ones(len(self.bags.labels)))
        return 2 * (self.log_likelihood - float(constant_logs(bags, self.beliefs.noise.is_mixture).sum()))

    @property
    def evidence(self) -> float:
        """The gain, less what it costs to name the coefficients as precisely (Laplace's approximation).

        It is positive only if the fit is better than free choice among candidates would make it on any labels.
        """
        rank = self.terms.rank
        return self.gain - rank * (1 + math.log1p(len(self.bags.labels) / rank / self.beliefs.noise.variance))

    @property
    def convincing(self) -> bool:
        return not self.strength and self.gain > CONVINCING * self.terms.rank and self.evidence > 0.25 * self.gain

    @cached_property
    def sandwich(self) -> Sandwich:
        return by_likelihood(self.bags, self.beliefs, self.predictions, self.terms.bases()[0])

    @cached_property
    def determined(self) -> bool:
        """Whether a penalty has too little error left to save, in predictions, to be worth biasing the coefficients."""
        if self._clock.stopped or not (self.convincing or self.terms.rank < SMALL_ERROR * len(self.bags.labels)):
            return self.convincing
        # Along each axis, the squared error in predictions, and what the usual prior expects of their size.
        errors, sizes = self.sandwich.covariance.diagonal(), self.terms.moments[self.terms.moments > 0]
        error, saving = np.array([errors.sum(), (errors**2 / (errors + sizes)).sum()]) / self.beliefs.noise.variance
        sharp = self.gain > SHARP * self.terms.rank
        return bool(error < SMALL_ERROR or (self.convincing and (sharp or saving < SMALL_SAVING)))
