"""The four baselines of section 6. Each trains the learner in place; callers stop one by ceasing to iterate."""

from collections.abc import Iterator

import numpy as np

from mirsolve.base.arrays import Ints, bag_of_rows, cheapest_rows, offsets_from_sizes
from mirsolve.engine.assignment import assign
from mirsolve.engine.training.bags import LabelledBags
from mirsolve.engine.training.learners import Learner, bag_means


def baseline(method: str, bags: LabelledBags, learner: Learner, random: np.random.Generator) -> Iterator[Ints | None]:
    """Yield after each fit of "bpmir", with the rows that it has left, or after the one fit of the other two."""
    if method == "bpmir":
        yield from prune(bags, learner, random)
        return
    if method == "insmir":  # Ray and Craven (2005): every instance takes its bag's label.
        learner.fit(bags.features, np.repeat(bags.labels, np.diff(bags.offsets)))
    else:  # AggMIR (Wang et al., 2008): every bag is the mean of its instances.
        learner.fit(bag_means(bags.features, bags.offsets), bags.labels)
    yield None


def multi_start(
    first: str, bags: LabelledBags, learner: Learner, random: np.random.Generator
) -> Iterator[Iterator[tuple[float, Ints]]]:
    """The runs of `alternate`: from the baseline `first`, and then from random models."""
    next(baseline(first, bags, learner, random))
    while True:
        yield alternate(bags, learner)
        learner.restart(random)


def alternate(bags: LabelledBags, learner: Learner) -> Iterator[tuple[float, Ints]]:
    """PIR (Ray and Page, 2001): yield the summed loss and the best primaries, and refit those, until they settle."""
    row_labels = np.repeat(bags.labels, np.diff(bags.offsets))
    previous = None
    while True:
        costs = np.abs(row_labels - learner.predict(bags.features)) ** bags.power
        primaries = assign(costs, bags.offsets, bags.instances)
        yield float(costs[primaries].sum()), primaries
        if previous is not None and (primaries == previous).all():
            return
        learner.fit(bags.features[primaries], bags.labels)
        previous = primaries


def prune(bags: LabelledBags, learner: Learner, random: np.random.Generator) -> Iterator[Ints]:
    """BPMIR (Wang et al., 2008): yield the rows that are left after each fit.

    As in the code of Chauhan et al., a fit matches each label with the mean prediction of the bag's remaining
    instances. Then every bag loses the instance whose prediction is farthest from its median.
    """
    rows, owners = np.arange(len(bags.features)), bag_of_rows(bags.offsets)
    features, sizes = bags.features, np.diff(bags.offsets)
    while True:
        offsets = offsets_from_sizes(sizes)
        learner.fit_mean_predictions(features, bags.labels, offsets)
        yield rows
        if sizes.max() == 1:
            return
        predictions = learner.predict(features)
        # One key orders by bag and then by prediction, many times faster than a lexical sort.
        ranked = predictions[np.argsort(owners + (predictions - predictions.min()) / (2 * np.ptp(predictions) or 1))]
        medians = (ranked[offsets[:-1] + (sizes - 1) // 2] + ranked[offsets[:-1] + sizes // 2]) / 2
        # The two instances of a pair are equally far from their median, so chance decides.
        distances = np.where(sizes[owners] == 2, random.random(len(rows)), np.abs(predictions - medians[owners]))
        dropped = cheapest_rows(-distances, offsets)[sizes > 1]
        rows, owners, sizes = np.delete(rows, dropped), np.delete(owners, dropped), np.maximum(sizes - 1, 1)
        features = bags.features[rows]
