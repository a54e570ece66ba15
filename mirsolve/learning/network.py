"""The network, trained by AdamW."""

import math

import numpy as np

from mirsolve.base.arrays import Floats, Ints, rows_of_bags
from mirsolve.base.clock import Clock
from mirsolve.engine.training.learners import Adam, Descend, bag_means, minibatches
from mirsolve.learning.forms import evaluate, hidden_units

# The spread of the hidden units' inputs at the start. Smooth units start within their rounded corner.
SPREADS = {"smooth": 0.25, "relu": 1.0}


class NetworkLearner:
    """`epochs` and `batches` (steps in an epoch) are those of one call of `fit`."""

    def __init__(
        self,
        inputs: Floats,
        random: np.random.Generator,
        clock: Clock,
        *,
        hidden: int,
        activation: str,
        rate: float,
        decay: float,
        epochs: int,
        batches: int,
    ) -> None:
        self.activation = activation
        self._random, self._clock, self._epochs, self._batches = random, clock, epochs, batches
        self._rate, self._shrink = rate, min(rate * decay, 0.5)
        self._shape = (inputs.shape[1], hidden)
        self._norm = math.sqrt(np.mean(inputs[:2000] ** 2) * inputs.shape[1])
        self.restart(random)

    @property
    def arrays(self) -> list[Floats]:
        first, second, bias = np.split(self._parameters, [math.prod(self._shape), -1])
        first = first.reshape(self._shape) * SPREADS[self.activation]
        if self.activation == "smooth":
            first[-1] += 0.5  # Weight decay draws a unit to the middle of its corner.
        return [first, second / SPREADS[self.activation], bias]

    def restart(self, random: np.random.Generator) -> None:
        first = random.standard_normal(math.prod(self._shape)) / self._norm
        second = random.standard_normal(self._shape[1]) * 0.3 / math.sqrt(self._shape[1])
        self._parameters: Floats = np.concatenate([first, second, [0.0]], dtype=np.float32)
        self._optimiser = Adam(self._parameters)

    def predict(self, features: Floats) -> Floats:
        return evaluate(self.arrays, features, self.activation).astype(np.float64)

    def fit(self, features: Floats, labels: Floats) -> None:
        self.fit_mean_predictions(features, labels, np.arange(len(labels) + 1))

    def fit_mean_predictions(self, features: Floats, labels: Floats, offsets: Ints) -> None:
        size = math.ceil(len(labels) / self._batches)
        for chosen, pace, _ in minibatches(len(labels), size, self._epochs, self._random):
            if self._clock.stopped:
                return
            rows, own_offsets = rows_of_bags(chosen, offsets)
            predictions, descend = self.trace(features[rows])
            sizes = np.diff(own_offsets)
            descend(
                np.repeat((bag_means(predictions, own_offsets) - labels[chosen]) / sizes, sizes) / len(chosen), pace
            )

    def trace(self, features: Floats) -> tuple[Floats, Descend]:
        first, second, bias = self.arrays
        units, unit_slopes = hidden_units(first, features, self.activation)

        def descend(slopes: Floats, pace: float) -> None:
            slopes = _flushed(slopes, 1e-12)
            # Adam ignores each parameter's scale, so the factors in `arrays` need no undoing here.
            first_gradient = (features.T * slopes) @ unit_slopes * second
            gradient = np.concatenate([first_gradient.ravel(), slopes @ units, [slopes.sum()]])
            step = self._rate * pace * self._optimiser.direction(gradient + np.float32(1e-15))
            self._parameters = _flushed(self._parameters * (1 - self._shrink * pace) - step, 1e-10)

        return (units @ second + bias).astype(np.float64), descend


def _flushed(values: Floats, least: float) -> Floats:
    """In single precision, without the tiny values whose products are subnormal, and many times slower."""
    return (values * (np.abs(values) > least)).astype(np.float32, copy=False)
