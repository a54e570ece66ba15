"""What to expect of the label of a bag whose primary is missing."""

from dataclasses import replace

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.learning.forms import blocks
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.noise import Noise, moments_of

MOST_BAGS = 20_000
ROUNDS = 30
# Predictions are counted in this many bins on each side, out to this many deviations of the labels.
BINS, REACH = 200, 6.0
BIN = REACH / BINS
_GAPS = np.linspace(-2 * REACH, 2 * REACH, 4 * BINS + 1, dtype=np.float64)
# A narrower component would fit a heap of equal labels, which no model's noise can, and so declare them unmatched.
NARROWEST = 0.1


def with_unmatched_labels(bags: LinkedBags, trained: int) -> LinkedBags:
    """The missing primary is one more instance like the bag's others, so its label is like any bag's.

    It shares the columns that are constant in bags, and resembles the candidates as much as they do each other.
    The first `trained` bags count, and the last feature is the constant.
    """
    sample = bags.span(0, min(trained, MOST_BAGS))
    likeness = _intraclass_correlations(sample) if not bags.pooling else np.zeros(bags.features.shape[1])
    likeness[-1] = 1.0
    own = likeness > 1 - 1e-6
    alike, expected, rivals = (likeness > 0) & ~own, np.zeros(len(bags.labels)), np.zeros(len(bags.features))
    if alike.any():
        averaged, sizes = sample.averaged().features, bags.sizes[:, None]
        # The priors add up to the chance of a match, so the columns of the bag are taken whole.
        averaged[:, own] = sample.features[sample.offsets[:-1]][:, own]
        slopes = _regression(averaged, sample.labels, sample.weights)[alike]
        values, likeness = bags.features[:, alike], likeness[alike]
        sums, shrunk = bags.sums(values), slopes * likeness / (1 + (sizes - 1) * likeness)
        expected = np.vecdot(sums, shrunk)
        rivals = np.vecdot(
            bags.by_row(sums) - values, bags.by_row(slopes * likeness / (1 + (sizes - 2).clip(0) * likeness))
        )
    context = bags.features[np.ix_(bags.offsets[:-1], own)].astype(np.float64)
    shared = context @ _regression(context, bags.labels - expected, bags.weights)
    residuals = bags.labels - expected - shared
    noise = fitted_noise(residuals[: len(sample.labels)], sample.weights, not sample.discrete)
    means = {"unmatched_means": expected + shared, "rival_means": rivals + bags.by_row(shared)}
    return replace(bags, context=context, unmatched_logs=np.logaddexp.reduce(noise.logs(residuals)), **means)


def implied_logs(bags: LinkedBags, predictions: Floats, noise: Noise) -> Floats:
    """The log-density of each label if its primary were an instance at random, under the model.

    Against this, a false link has average odds of 1 for any label. So a label that the model fits poorly, in a heap or
    in a tail, is no likelier to be taken for unmatched.
    """
    count = min(len(bags.labels), MOST_BAGS)
    offsets, sizes = bags.offsets[: count + 1], bags.sizes[:count]
    deviations = predictions[: offsets[-1]] - bags.rival_means[: offsets[-1]]
    means = np.add.reduceat(deviations.clip(-2 * REACH, 2 * REACH), offsets[:-1]) / sizes
    shifts = bags.context @ _regression(bags.context[:count], means, sizes.astype(np.float64))
    deviations -= np.repeat(shifts[:count], sizes)
    places = (deviations.clip(-REACH, REACH) / BIN + (BINS + 0.5)).astype(np.int64)
    blurred = noise._replace(variances=np.maximum(noise.variances, BIN**2))
    kernel = np.exp(blurred.logs(_GAPS).clip(-600)).sum(axis=0)
    densities = np.convolve(kernel, np.bincount(places, minlength=2 * BINS + 1) / len(places), "valid")
    residuals = bags.labels - bags.unmatched_means - shifts
    logs, far = np.interp(residuals, _GAPS[BINS:-BINS], np.log(densities)), np.abs(residuals) > REACH
    logs[far] = np.logaddexp.reduce(noise._replace(variances=noise.variances + deviations.var()).logs(residuals[far]))
    return logs


def fitted_noise(residuals: Floats, weights: Floats, mixture: bool) -> Noise:
    noise = Noise.gaussian(np.average(residuals**2, weights=weights))
    if mixture:
        noise = noise.split()
        for _ in range(ROUNDS):
            logs = noise.logs(residuals)
            masses = np.exp(logs - logs.max(axis=0))
            noise = Noise.from_moments(moments_of(residuals, masses * (weights / masses.sum(axis=0))), 1, NARROWEST)
    return noise


def _intraclass_correlations(bags: LinkedBags) -> Floats:
    """For each feature, the correlation between two rows of a bag. What chance would explain counts as 0."""
    freedom = len(bags.features) - len(bags.labels)
    if not freedom:
        return np.zeros(bags.features.shape[1])
    means = bags.sums(bags.features) / bags.sizes[:, None]
    owners = bags.by_row(np.arange(len(means)))
    within = sum(((bags.features[part] - means[owners[part]]) ** 2).sum(axis=0) for part in blocks(len(owners)))
    shared = bags.by_row(bags.sizes > 1)
    correlations = 1 - within / freedom / bags.features[shared].var(axis=0).clip(1e-20)
    return np.where(correlations > min(4 * min(freedom, len(means)) ** -0.5, 0.99), correlations, 0.0)


def _regression(features: Floats, labels: Floats, weights: Floats) -> Floats:
    gram = (features.T * weights) @ features
    return np.linalg.solve(gram + 0.1 * np.eye(len(gram)), (labels * weights) @ features).astype(np.float64)
