"""Linked files for the tests: blocks of labels and candidates, with a linker's scores and missing matches."""

import numpy as np
import pandas as pd
from scipy.special import expit

SLOPES = np.array([1.0, -0.6])


def linked_table(seed, blocks=400, missing=0.25, noise=0.5, confidence=1.0, curve=0.0):
    """Each block has 2 labels and 4 candidates. Column `true` marks the true links."""
    random = np.random.default_rng(seed)
    people = random.normal(size=(blocks, 6, 2))
    owners = np.where(random.random((blocks, 2)) < missing, 4, 0) + np.arange(2)
    own = np.take_along_axis(people, owners[..., None], axis=1)
    errors = noise * random.normal(size=(blocks, 2)) if np.isscalar(noise) else noise(random, (blocks, 2))
    labels = own @ SLOPES + curve * own[..., 1] ** 2 + errors
    block, bag, candidate = np.indices((blocks, 2, 4)).reshape(3, -1)
    true = owners[block, bag] == candidate
    evidence = 2.2 * (random.normal(size=len(true)) + 2.2 * (true - 0.5))
    return pd.DataFrame(
        {
            "bag": 2 * block + bag,
            "instance": 4 * block + candidate,
            "label": labels[block, bag],
            "a": people[block, candidate, 0],
            "b": people[block, candidate, 1],
            "score": expit(confidence * (evidence - 1.5)),
            "true": true,
        }
    )
