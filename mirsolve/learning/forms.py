"""What each model computes. Inputs are standardised features with a last column of ones.

Training and saved models both use these functions, and NumPy alone can run them.
"""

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


def polynomial(array: Floats, inputs: Floats) -> Floats:
    """x . w for a vector w, and x' W x for a matrix W."""
    if array.ndim == 1:
        return inputs @ array
    return np.concatenate([np.vecdot(inputs[part] @ array, inputs[part]) for part in blocks(len(inputs))])


def hidden_units(first: Floats, inputs: Floats, activation: str) -> tuple[Floats, Floats]:
    """The units' values and slopes. A smooth unit is 0 below 0, h^2 / 2 up to 1, and h - 1/2 beyond."""
    hidden = inputs @ first
    slopes: Any = hidden > 0 if activation == "relu" else hidden.clip(0, 1)
    return (hidden if activation == "relu" else hidden - 0.5 * slopes) * slopes, slopes


def evaluate(arrays: Any, inputs: Floats, activation: str | None) -> Floats:
    """The predictions of a network or, without an activation, of the polynomial in `arrays[0]`."""
    if activation is None:
        return polynomial(arrays[0], inputs)
    first, second, bias = arrays
    parts = [hidden_units(first, inputs[part], activation)[0] @ second for part in blocks(len(inputs), 64)]
    return np.concatenate(parts) + bias


def predict_rows(arrays: Any, activation: str | None, features: Floats, centres: Floats, scales: Floats) -> Floats:
    """Standard predictions from the user's features."""
    predictions = np.empty(len(features))
    for part in blocks(len(features)):
        predictions[part] = evaluate(arrays, standardised(features[part], centres, scales), activation)
    return predictions
