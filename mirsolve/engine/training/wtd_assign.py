"""wtd-Assign (section 5): a share for each row (the paper's weight), trained together with the model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mirsolve.base.arrays import Floats, Ints, rows_of_bags
from mirsolve.engine.training.bags import LabelledBags
from mirsolve.engine.training.learners import Adam, GradientLearner, minibatches
from mirsolve.engine.training.settings import Penalties

# Logits stay where the sigmoid is distinct from 0 and 1, which also gives a singleton a finite start.
LARGEST_LOGIT = 15.0


class Minibatch(NamedTuple):
    labels: Floats
    offsets: Ints
    power: int
    instances: Ints  # Each row's instance, numbered from 0 within the batch. Empty unless injective.
    elsewhere: Floats  # Each of those instances' total share in bags outside the batch.


def weighted_loss(
    batch: Minibatch, predictions: Floats, logits: Floats, penalties: Penalties
) -> tuple[float, Floats, Floats]:
    """Equation 17, and its gradients in the predictions and in the logits.

    As in the authors' code, each term is a mean, a bag's prediction uses its shares normalised, and equation 15
    caps each instance's total.
    """
    starts, sizes, count = batch.offsets[:-1], np.diff(batch.offsets), len(batch.labels)
    shares = expit(logits)
    sums = np.add.reduceat(shares, starts)
    mixed = np.add.reduceat(shares * predictions, starts) / sums
    errors = mixed - batch.labels

    loss = penalties.bag_weight * (np.abs(errors) ** batch.power).mean()
    pulls = np.repeat((2 * errors if batch.power == 2 else np.sign(errors)) / sums, sizes)
    pulls *= penalties.bag_weight / count
    slopes = pulls * (predictions - np.repeat(mixed, sizes))

    loss += penalties.entropy_weight * (-np.log(shares) + (1 - shares) * logits).mean()
    slopes -= penalties.entropy_weight / len(logits) * logits

    loss += penalties.sum_weight * np.abs(sums - 1).mean()
    slopes += np.repeat(penalties.sum_weight / count * np.sign(sums - 1), sizes)

    if len(batch.instances):
        excess = batch.elsewhere + np.bincount(batch.instances, shares) - 1
        loss += penalties.overlap_weight * excess.clip(0).mean()
        slopes += penalties.overlap_weight / len(excess) * (excess > 0)[batch.instances]
    return float(loss), pulls * shares, slopes * shares * (1 - shares)


def train_weighted(
    bags: LabelledBags,
    learner: GradientLearner,
    penalties: Penalties,
    random: np.random.Generator,
    *,
    epochs: int,
    batch_size: int,
    assignment_rate: float,
) -> Iterator[tuple[Floats, bool]]:
    """After each step, yield the rows' shares (one array, updated in place) and whether an epoch has ended."""
    sizes = np.diff(bags.offsets)
    logits = np.repeat(-np.log(np.maximum(sizes - 1.0, np.exp(-LARGEST_LOGIT))), sizes)
    shares = expit(logits)
    totals = np.bincount(bags.instances, shares[: len(bags.instances)]).astype(np.float64)
    optimiser = Adam(logits)
    optimiser.age = 1
    for chosen, pace, ends_epoch in minibatches(len(sizes), batch_size, epochs, random):
        rows, offsets = rows_of_bags(chosen, bags.offsets)
        batch = Minibatch(bags.labels[chosen], offsets, bags.power, bags.instances, totals)
        if bags.injective:
            present, instances = np.unique(bags.instances[rows], return_inverse=True)
            elsewhere = totals[present] - np.bincount(instances, shares[rows])
            batch = batch._replace(instances=instances, elsewhere=elsewhere)
        predictions, descend = learner.trace(bags.features[rows])
        _, prediction_slopes, logit_slopes = weighted_loss(batch, predictions, logits[rows], penalties)
        descend(prediction_slopes, pace)
        moved = logits[rows] - assignment_rate * optimiser.direction_at(rows, logit_slopes)
        logits[rows] = moved = moved.clip(-LARGEST_LOGIT, LARGEST_LOGIT)
        shares[rows] = expit(moved)
        if bags.injective:
            totals[present] = elsewhere + np.bincount(instances, shares[rows])
        optimiser.age += ends_epoch
        yield shares, ends_epoch
