"""Linear and quadratic models under a Gaussian prior, fitted by conjugate gradients.

The quadratic's terms are never listed row by row, so memory is that of the features.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.clock import Clock
from mirsolve.engine.training.learners import Adam, Descend, bag_means
from mirsolve.learning.forms import blocks, polynomial
from mirsolve.learning.links.noise import LEAST_VARIANCE

# The prior deviation of the intercept, in label deviations: in effect it is free.
INTERCEPT_SPREAD = 30.0
MOST_ITERATIONS, FEW_ITERATIONS = 100, 3
# Up to this many terms, their axes come from a QR factorisation, which can tell a year from its square and cube.
FEW_TERMS = 64
# Smaller moments are rounding: by QR in double precision, and otherwise.
NULL_MOMENTS = {True: 1e-19, False: 1e-10}
# The symmetric matrix W of a loss e' W e, as a function of the errors e.
Weigh = Callable[[Floats], Floats]


class Terms:
    """The terms of a model, scaled so that under a standard normal prior each degree explains half of the variance."""

    def __init__(self, inputs: Floats, quadratic: bool = False) -> None:
        width = inputs.shape[1]
        self._pairs = np.triu_indices(width) if quadratic else None
        degrees = (np.arange(width) < width - 1).astype(int)
        if self._pairs is not None:
            degrees = degrees[self._pairs[0]] + degrees[self._pairs[1]]
        # The bags are in random order, so the first rows are a sample. A linear model must see every rare level.
        sample = inputs[: max(20 * len(degrees), 20_000)] if quadratic else inputs
        few = len(degrees) <= FEW_TERMS and inputs.dtype == np.float64
        summary: Any = np.zeros((len(degrees), len(degrees)))
        for part in blocks(len(sample)):
            terms = sample[part].astype(np.float64) / len(sample) ** 0.5
            if self._pairs is not None:
                terms = terms[:, self._pairs[0]] * sample[part][:, self._pairs[1]]
            summary = np.linalg.qr(np.concatenate([summary, terms]), "r") if few else summary + terms.T @ terms
        totals = np.bincount(degrees, (summary**2).sum(axis=0) if few else summary.diagonal()).clip(1.0)
        self.scales = np.where(degrees, (2 * totals[degrees]) ** -0.5, INTERCEPT_SPREAD)
        if few:
            self.axes, roots, _ = np.linalg.svd((summary * self.scales).T)
            moments = roots**2
        else:
            moments, self.axes = np.linalg.eigh(summary * np.outer(self.scales, self.scales))
        self.moments = np.where(moments > NULL_MOMENTS[few], moments, 0.0)
        self.rank = int(np.count_nonzero(self.moments))
        self._width, self._dtype = width, inputs.dtype

    def bases(self) -> tuple[Floats, Floats]:
        """Parameters whose predictions are uncorrelated and of unit size, and those that predict 0, as columns."""
        directions, seen = self.scales[:, None] * self.axes, self.moments > 0
        return directions[:, seen] / np.sqrt(self.moments[seen]), directions[:, ~seen]

    def array(self, parameters: Floats) -> Floats:
        if self._pairs is None:
            return parameters * self.scales
        matrix = np.zeros((self._width, self._width))
        matrix[self._pairs] = parameters * self.scales
        return matrix

    def predict(self, parameters: Floats, inputs: Floats) -> Floats:
        return polynomial(self.array(parameters).astype(self._dtype), inputs).astype(np.float64)

    def gradient(self, slopes: Floats, inputs: Floats) -> Floats:
        """The transpose of `predict`."""
        slopes = slopes.astype(self._dtype)
        if self._pairs is None:
            return slopes @ inputs * self.scales
        matrix = np.zeros((self._width, self._width))
        for part in blocks(len(inputs)):
            matrix += inputs[part].T @ (inputs[part] * slopes[part, None])
        return matrix[self._pairs] * self.scales


class RidgeLearner:
    """The penalty is `strength` times the noise variance, so it vanishes as the fit becomes exact."""

    activation = None

    def __init__(self, terms: Terms, strength: float, rate: float, bag_count: int, clock: Clock) -> None:
        self._terms, self._strength, self._rate, self._bag_count, self._clock = terms, strength, rate, bag_count, clock
        self._parameters = np.zeros(len(terms.scales))
        self._optimiser = Adam(self._parameters)

    @property
    def arrays(self) -> list[Floats]:
        return [self._terms.array(self._parameters)]

    def continue_from(self, other: "RidgeLearner") -> None:
        self._parameters = other._parameters

    def move_to(self, array: Floats) -> None:
        """For a linear model."""
        self._parameters = array / self._terms.scales

    def restart(self, random: np.random.Generator) -> None:
        self._parameters = random.standard_normal(len(self._parameters))
        self._parameters[-1] = 0.0

    def predict(self, features: Floats) -> Floats:
        return self._terms.predict(self._parameters, features)

    def fit(self, features: Floats, labels: Floats) -> None:
        self._fit(features, labels, lambda values: values * (self._bag_count / len(labels)))

    def fit_mean_predictions(self, features: Floats, labels: Floats, offsets: Ints) -> None:
        sizes = np.diff(offsets)
        self._fit(
            features, np.repeat(labels, sizes), lambda values: np.repeat(bag_means(values, offsets) / sizes, sizes)
        )

    def refit(self, features: Floats, labels: Floats, masses: Floats, predictions: Floats, variance: float) -> Floats:
        """An M-step. It need not be exact, since the masses are about to change."""
        return self._solve(features, labels, masses.__mul__, predictions, variance, 0.2)

    def freedom(self, variance: float) -> float:
        """The number of parameters that the data, rather than the prior, determine."""
        curvatures = self._bag_count * self._terms.moments
        return float((curvatures / (curvatures + self._strength * variance + 1e-300)).sum())

    def trace(self, features: Floats) -> tuple[Floats, Descend]:
        def descend(slopes: Floats, pace: float) -> None:
            # The penalty of `fit`, for noise of a tenth of the labels' variance.
            gradient = (
                self._terms.gradient(slopes, features) + 0.2 * self._strength / self._bag_count * self._parameters
            )
            step = self._rate * pace * self._optimiser.direction(gradient)
            step[-1] /= INTERCEPT_SPREAD
            self._parameters = self._parameters - step

        return self.predict(features), descend

    def _fit(self, features: Floats, labels: Floats, weigh: Weigh) -> None:
        predictions = self.predict(features)
        # The penalty follows the residuals, which the first solve changes.
        for _ in range(2):
            errors = labels - predictions
            variance = max(float(errors @ weigh(errors)) / self._bag_count, LEAST_VARIANCE)
            predictions = self._solve(features, labels, weigh, predictions, variance, 1e-3)

    def _solve(
        self, features: Floats, labels: Floats, weigh: Weigh, predictions: Floats, variance: float, tolerance: float
    ) -> Floats:
        """Weighted ridge regression from the present `predictions`. Returns the new ones."""
        terms, penalty = self._terms, self._strength * variance
        # Posterior probabilities average out, so the unweighted moments precondition well.
        curvatures = self._bag_count * terms.moments + penalty
        units = np.where(curvatures > 0, curvatures, np.inf) ** -0.5

        def descent(errors: Floats, parameters: Floats) -> Floats:
            return (terms.gradient(weigh(errors), features) - penalty * parameters) @ terms.axes * units

        tried: list[tuple[Floats, Floats]] = []

        def curvature(whitened: Floats) -> Floats:
            step = terms.axes @ (units * whitened)
            tried.append((whitened.copy(), terms.predict(step, features)))
            return descent(tried[-1][1], -step)

        system = LinearOperator(terms.axes.shape, curvature, dtype=np.float64)
        most = 1 if self._clock.stopped else MOST_ITERATIONS
        whitened = cg(system, descent(labels - predictions, self._parameters), rtol=tolerance, atol=1e-15, maxiter=most)
        self._parameters = self._parameters + terms.axes @ (units * whitened[0])
        if not 0 < len(tried) <= FEW_ITERATIONS:
            return self.predict(features)
        # The step is a combination of those that were tried, which saves a pass over the features.
        factors = np.linalg.lstsq(np.transpose([direction for direction, _ in tried]), whitened[0])[0]
        return sum((factor * change for factor, (_, change) in zip(factors, tried, strict=True)), predictions)
