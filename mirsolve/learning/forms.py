"""What each model computes. Inputs are standardised features with a last column of ones.

Training and saved models both use these functions, and NumPy alone can run them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mirsolve.base.arrays import Floats

BLOCK_ROWS = 1024


def blocks(count: int, size: int = BLOCK_ROWS) -> list[slice]:
    """Slices of rows, so that intermediate values stay in the cache."""
    return [slice(start, start + size) for start in range(0, count, size)]


def standardised(features: Floats, centre: Floats, scale: Floats) -> Floats:
    inputs = np.ones((len(features), len(centre) + 1))
    inputs[:, :-1] = (features - centre) / scale
    return inputs


def polynomial(weights: Floats, inputs: Floats) -> Floats:
    """x . w for a vector of weights, and x' W x for a matrix."""
    if weights.ndim == 1:
        return inputs @ weights
    return np.concatenate([np.vecdot(inputs[part] @ weights, inputs[part]) for part in blocks(len(inputs))])


def network(
    weights: Any,
    inputs: Floats,
    activation: str,
    dot: Callable[..., Any] = np.dot,
    constant: Callable[..., Any] = np.asarray,
) -> Any:
    """One hidden layer. `weights` are its matrix, the output vector and the output bias.

    The smooth unit is a ReLU with a rounded corner: 0 below 0, h^2 / 2 up to 1, and h - 1/2 beyond.
    Training passes the `dot` that records derivatives, and the `constant` that stops them.
    """
    first, second, bias = weights
    hidden = dot(inputs, first)
    # Both units are the maximum over a gate g in [0, 1], of g h or of g h - g^2 / 2. So the gate that attains it
    # is a constant to the derivative, and is kept out of the trace, which is much quicker.
    values = constant(hidden)
    if activation == "relu":
        return dot(hidden * (values > 0), second) + bias
    gates = values.clip(0, 1)
    return dot((hidden - 0.5 * gates) * gates, second) + bias


def evaluate(weights: Any, inputs: Floats, activation: str | None) -> Floats:
    """The predictions of a network or, without an activation, of the polynomial in `weights[0]`."""
    if activation is None:
        return polynomial(weights[0], inputs)
    return np.concatenate([network(weights, inputs[part], activation) for part in blocks(len(inputs), 64)])
