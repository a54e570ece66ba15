"""The E step of soft EM for many models at once, in single precision. Inner loops run over the models."""

import numpy as np
from numpy.typing import NDArray

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import kernel

Singles = NDArray[np.float32]

# A logarithm is taken once in this many bags, which is too few for their product to overflow.
BAGS_PER_LOGARITHM = 32


@kernel
def e_step(
    values: Singles, rows: Singles, offsets: Ints, width: float, floor: float, sums: Singles, scores: Floats
) -> None:
    """Turn `values` (rows, models) from predictions into residuals, each times its row's share of its bag.

    `rows` holds each row's target, and its cost c as a square.
    A row's likelihood is (1 + (r^2 + c) / 32 width^2)^-16, a Gaussian that needs no exponential.
    A bag's is the sum over
    its rows, plus `floor` for the chance that its label is an outlier. `scores[0]` gets each model's negative log
    likelihood; `scores[1]` and `sums` are scratch.
    """
    models = values.shape[1]
    sharpness, one, least = np.float32(1 / (32 * width * width)), np.float32(1), np.float32(0.04)
    for model in range(models):
        scores[0, model], scores[1, model] = 0.0, 1.0
    for bag in range(len(offsets) - 1):
        for model in range(models):
            sums[model] = floor
        for row in range(offsets[bag], offsets[bag + 1]):
            target, start = rows[row, 0], one + sharpness * rows[row, 1]
            for model in range(models):
                residual = target - values[np.uint64(row), model]
                base = one / (start + sharpness * residual * residual)
                likelihood = base if base > least else least  # Smaller ones would end as slow subnormal numbers.
                likelihood *= likelihood
                likelihood *= likelihood
                likelihood *= likelihood
                likelihood *= likelihood
                sums[model] += likelihood
                values[np.uint64(row), model] = likelihood * base * residual
        for model in range(models):
            scores[1, model] *= sums[model]
            sums[model] = one / sums[model]
        for row in range(offsets[bag], offsets[bag + 1]):
            for model in range(models):
                values[np.uint64(row), model] *= sums[model]
        if (len(offsets) - 2 - bag) % BAGS_PER_LOGARITHM == 0:
            for model in range(models):
                scores[0, model] -= np.log(scores[1, model])
                scores[1, model] = 1.0
