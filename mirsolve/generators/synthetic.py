"""The synthetic benchmark of Chauhan et al. (2024), section 6.1: correlated, overlapping bags with quadratic labels."""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.generators.assembly import HELD_OUT_SPLITS, check_size, injective_bags, single_instances

FEATURES = 32
# By bag size and overlap: the authors' values, which they tuned for 8,000 bags.
TEMPERATURES = {
    2: {0.1: 2.4, 0.15: 2.7, 0.2: 3.2, 0.25: 5.0},
    5: {0.1: 2.8, 0.15: 3.3, 0.2: 3.8, 0.25: 4.4},
    10: {0.1: 3.7, 0.15: 4.9, 0.2: 6.5, 0.25: 10.3},
}
# Overlap weighs every pair of instances, so its time grows with the square of this.
MOST_OVERLAPPING_ROWS = 500_000
_BLOCK = 32
_CHUNK = 256


def synthetic(
    *, bags: int, size: int, overlap: float, temperature: float | None, noise: float, held_out: int, seed: int
) -> dict[str, Problem]:
    """Training bags, and validation and test instances. The overlap changes neither the model nor the held-out rows."""
    check_size((bags + 2 * held_out) * size, FEATURES)
    if overlap:
        if temperature is not None:
            raise InputError("overlap (--overlap) only chooses a temperature (--temperature). Give one of them.")
        temperature = _published_temperature(size, overlap)
    if temperature is not None and bags * size > MOST_OVERLAPPING_ROWS:
        raise InputError(
            f"Overlap here compares every pair of the {bags * size:,} rows, and is limited to "
            f"{MOST_OVERLAPPING_ROWS:,}. Use fewer bags, or the planted family."
        )
    rng = np.random.default_rng(seed)
    linear = rng.uniform(-1, 1, FEATURES)
    quadratic = np.triu(rng.uniform(-0.1, 0.1, (FEATURES, FEATURES)))

    def labels_of(vectors: Floats) -> Floats:
        return ((vectors @ quadratic + linear) * vectors).sum(axis=1) + noise * rng.standard_normal(len(vectors))

    splits = {}
    for name in HELD_OUT_SPLITS:
        vectors = _correlated_sets(held_out, size, rng)[np.arange(held_out), rng.integers(size, size=held_out)]
        splits[name] = single_instances(vectors, labels_of(vectors))

    instances = _correlated_sets(bags, size, rng).reshape(-1, FEATURES)
    slots = np.arange(bags * size).reshape(bags, size)
    redraw = np.copy if temperature is None else _neighbour_sampler(instances, temperature, rng)
    # The products are many and small: on a busy machine, threads spend longer waiting than working.
    with threadpool_limits(1):
        layout = injective_bags(lambda waiting: redraw(slots[waiting]), bags, size, rng)
    features = instances[layout.members]
    return {"train": layout.problem(features, labels_of(features[layout.primaries])), **splits}


def _published_temperature(size: int, overlap: float) -> float:
    if overlap not in TEMPERATURES.get(size, {}):
        raise InputError(
            f"The paper has no overlap of {overlap:g} at size {size}. It has --overlap 0.1, 0.15, 0.2 and 0.25 at "
            "--size 2, 5 and 10. For others, give --temperature."
        )
    return TEMPERATURES[size][overlap]


def _correlated_sets(count: int, size: int, rng: np.random.Generator) -> Floats:
    """(count, size, features) Gaussians, mixed within each set and feature by a random unit lower triangle."""
    sets = rng.standard_normal((count, size, FEATURES))
    # Last slot first, so that each mixes slots that are still independent.
    for slot in range(size - 1, 0, -1):
        for earlier in range(slot):
            sets[:, slot] += rng.random((count, FEATURES)) * sets[:, earlier]
    return sets


def _neighbour_sampler(instances: Floats, temperature: float, rng: np.random.Generator) -> Callable[[Ints], Ints]:
    """A function that replaces each instance in (bags, size) slots by one drawn with weight exp(-distance^2 / 2T)."""
    # Two extra columns make one matrix product give the exponents.
    half_norms = -0.5 * (instances**2).sum(axis=1)
    ones = np.ones(len(instances))
    queries = (np.column_stack([instances, half_norms, ones]) / temperature).astype(np.float32)
    keys = np.vstack([instances.T, ones, half_norms], dtype=np.float32)
    weights = np.zeros((_BLOCK, -(-len(instances) // _CHUNK) * _CHUNK), dtype=np.float32)

    def redraw(slots: Ints) -> Ints:
        drawn = np.empty_like(slots)
        for start in range(0, len(slots), _BLOCK):
            block, chosen = slots[start : start + _BLOCK], drawn[start : start + _BLOCK]
            rows = np.arange(len(block))
            used = weights[: len(block), : len(instances)]
            chunks = weights[: len(block)].reshape(len(block), -1, _CHUNK)
            for slot in range(slots.shape[1]):
                np.exp(np.matmul(queries[block[:, slot]], keys, out=used), out=used)
                used[rows[:, None], chosen[:, :slot]] = 0  # A bag holds an instance once.
                # A chunk first, then an instance in it: a running sum over all would take longer than the weights.
                chunk = _weighted_columns(chunks @ np.ones(_CHUNK, dtype=np.float32), rng)
                chosen[:, slot] = chunk * _CHUNK + _weighted_columns(chunks[rows, chunk], rng)
        return drawn

    return redraw


def _weighted_columns(weights: np.ndarray, rng: np.random.Generator) -> Ints:
    totals = weights.cumsum(axis=1, dtype=np.float64)
    return (totals > rng.random((len(totals), 1)) * totals[:, -1:]).argmax(axis=1)
