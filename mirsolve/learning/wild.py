"""Rows that cannot be primary because of a wild cell, such as -9999 for a missing value.

One such row would set its column's scale, and hold its coefficient at 0 from the first round of EM on.
"""

from dataclasses import replace

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints, offsets_from_sizes, rows_of_bags
from mirsolve.base.clock import Clock
from mirsolve.data.problem import Problem
from mirsolve.learning.forms import blocks
from mirsolve.learning.least_squares import LinearFit
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.posterior import Beliefs
from mirsolve.learning.ridge import Terms
from mirsolve.learning.scaling import ROUNDING, StandardUnits

# A cell is wild this many interquartile ranges from its column's median, and absurd this many.
WILD, ABSURD = 8.0, 200.0
# A prediction fits no label this many of their deviations outside their range.
REACH = 3.0
SAMPLED_ROWS, MOST_FEATURES = 10_000, 300
# In log-likelihood. Wild rows are ruled out if the fit without them wins by this, and absurd ones unless it loses so.
MARGIN = 3.0


def ruled_out(problem: Problem, candidates: Flags, pooling: int, clock: Clock) -> Flags:
    """The wild candidates that fit no label under the likelier of two linear fits, one begun without them.

    A long tail of genuine values is fitted better with them, and so is not ruled out.
    """
    wild = np.zeros(problem.n_rows, bool)
    if problem.n_features > MOST_FEATURES or problem.sizes.max() == 1 or not candidates.any():
        return wild
    wildness = _wildness(problem.features, np.flatnonzero(candidates))
    wild = (wildness > WILD) & candidates
    tame_counts, wild_counts = (np.add.reduceat(rows, problem.offsets[:-1]) for rows in (candidates & ~wild, wild))
    if not wild.any() or np.count_nonzero(tame_counts) < 5:
        return wild & False

    # Bags with wild rows come first, so that the sample has some.
    order = np.random.default_rng(0).permutation(np.flatnonzero(tame_counts))
    order = order[np.argsort(wild_counts[order] == 0, kind="stable")]
    sizes = (tame_counts + wild_counts)[order]
    order = order[: max(np.searchsorted(sizes.cumsum(), SAMPLED_ROWS), 5)]
    rows, offsets = rows_of_bags(order, problem.offsets)[0], offsets_from_sizes(sizes[: len(order)])
    rows, labels = rows[candidates[rows]], problem.labels[order]

    def fitted(seen: Flags) -> tuple[float, Flags]:
        """Train on the rows `seen`. Returns the likelihood of all the sample, and the wild rows out of reach."""
        scaling = StandardUnits.of(problem.features, rows[seen], labels)
        bags = LinkedBags.plain(scaling.inputs(problem.features, rows), scaling.standard_labels(labels), offsets)
        part = (bags := replace(bags, pooling=pooling)).keep(seen)
        fit = LinearFit(part, Terms(part.features), Beliefs(), clock, penalised=True)
        predictions = fit.learner.predict(scaling.inputs(problem.features, np.flatnonzero(wild)))
        far = wild.copy()
        far[wild] = (predictions < bags.labels.min() - REACH) | (predictions > bags.labels.max() + REACH)
        return fit.log_likelihood_of(bags), far

    (ordinary, _), (careful, far) = fitted(np.ones(len(rows), bool)), fitted(~wild[rows])
    return far & (careful - ordinary > np.where(wildness > ABSURD, -MARGIN, MARGIN))


def _wildness(features: Floats, rows: Ints) -> Floats:
    # Where most of a column is one value, a wider range of quantiles stands in for the quartiles.
    quantiles = np.quantile(
        features[rows[:: len(rows) // SAMPLED_ROWS + 1]], [0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99], 0
    )
    medians, spreads = quantiles[3], np.full(features.shape[1], np.inf)
    for spread in quantiles[:3:-1] - quantiles[:3]:
        spreads = np.where(spread > ROUNDING * np.abs(medians), spread, spreads)
    parts = [(np.abs(features[part] - medians) / spreads).max(axis=1) for part in blocks(len(features))]
    return np.concatenate(parts)
