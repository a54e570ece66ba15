"""The covariance of a linear model's parameters, allowing for the unknown links.

EM solves equations that are the posterior expectation of those on the true links. Their sandwich follows from that of
the true links, less what the links' posterior covariance takes away (Louis, 1982). The noise and the calibration are
among the unknowns, so that doubt about them widens the intervals too.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.learning.forms import blocks
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.calibration import Calibration, prior_odds
from mirsolve.learning.links.marginals import Marginals
from mirsolve.learning.links.noise import PSEUDO_COUNT, Noise
from mirsolve.learning.links.posterior import Beliefs, Posterior

# The most numbers in a working array.
MOST_CELLS = 4e6


class Sandwich(NamedTuple):
    """In the coordinates of the basis."""

    covariance: Floats
    correction: Floats  # What takes the parameters to those of no penalty, to first order.


def by_likelihood(
    bags: LinkedBags, beliefs: Beliefs, predictions: Floats, basis: Floats, followers: Floats | None = None
) -> Sandwich:
    """The columns of `basis` are parameters with uncorrelated predictions of unit size.

    With `followers`, the sandwich is that of a second model, which has no say in the links. They are the terms of its
    normal equations, as (parameters, rows).
    """
    if bags.pooling:
        rows = bags.pooled_rows(predictions)
        bags, predictions = bags.singletons(rows), predictions[rows]
    posterior = Posterior(bags, beliefs)
    residuals, weights, rank = posterior.residuals(predictions), bags.by_row(bags.weights), basis.shape[1]
    odds, terms = posterior.odds(residuals)
    probabilities, deviation = posterior.marginals.settle(odds), beliefs.noise.variance**0.5
    pulls, noise_slopes = beliefs.noise.slopes(residuals, terms / odds.links)
    # The parameters are measured in deviations of the noise, so that all the equations are of one size.
    residuals, pulls, masses = residuals / deviation, pulls * deviation, probabilities * weights
    # The unknowns are the parameters, the noise's, any followers', and from `known` on the calibration's.
    others = np.concatenate([noise_slopes, *([] if followers is None else [followers / deviation]), bags.clues.T])
    size = rank + len(others)
    known, noise = size - bags.clues.shape[1], slice(rank, rank + len(noise_slopes))
    following = slice(noise.stop, known)

    bread, meat, gradient = np.zeros((size, size)), np.zeros((size, size)), np.zeros(size)
    for part, whitened in _whitened(bags, basis):
        bread[:rank, :rank] += (whitened * masses[part]) @ whitened.T
        slopes = np.concatenate([whitened * pulls[part], noise_slopes[:, part]])
        bread[noise, : noise.stop] += (noise_slopes[:, part] * masses[part]) @ slopes.T
        gradient[:rank] += whitened @ (masses[part] * residuals[part])
    gram = bread[:rank, :rank].copy()
    inverse = np.linalg.pinv(gram, hermitian=True)
    for part, whitened in _whitened(bags, basis):
        # A fit shrinks each residual by the row's leverage, down to 0 for a level that only one bag has.
        leverages = ((inverse @ whitened * whitened).sum(axis=0) * weights[part]).clip(0, 1)
        sizes = np.copysign(np.sqrt(residuals[part] ** 2 + leverages), residuals[part])
        equations = np.concatenate([whitened * sizes, others[: known - rank, part]])
        meat[:known, :known] += (equations * (masses[part] * weights[part])) @ equations.T
    if bags.clues.size:
        responses = _prior_covariances(bags, beliefs.calibration, bags.clues.T * weights)
        bread[known:, known:], meat[known:, known:] = responses @ bags.clues, (responses * weights) @ bags.clues

    for part in blocks(size * bags.ambiguous, max(int(MOST_CELLS / len(weights)), 8)):
        own = basis[:, part].T.astype(bags.features.dtype) @ bags.features.T * residuals
        equations = np.concatenate([own, others[max(part.start - rank, 0) : max(part.stop - rank, 0)]]) * weights
        responses = posterior.marginals.covariances(odds, equations)
        for matrix, factors, scale in ((bread, pulls, 1.0), (meat, residuals * weights, weights)):
            matrix[part, :rank] -= (responses * factors).astype(bags.features.dtype) @ bags.features @ basis
            matrix[part, rank:] -= (responses * scale) @ others.T

    priors = np.zeros((size, size))
    priors[noise, noise] = PSEUDO_COUNT * np.eye(len(noise_slopes))
    priors[known:, known:] = beliefs.calibration.precision
    if followers is not None:
        bread[:, following], bread[following, following], gradient[:] = 0.0, gram, 0.0
    solver = np.linalg.pinv(bread + priors, rtol=1e-12)[slice(rank) if followers is None else following]
    strengths, axes = np.linalg.eigh((meat + meat.T) / 2)
    covariance = solver @ (axes * np.abs(strengths) @ axes.T + priors) @ solver.T
    return Sandwich(covariance * deviation**2, solver @ gradient * deviation)


def by_means(bags: LinkedBags, calibration: Calibration, predictions: Floats, basis: Floats) -> Sandwich:
    """That of least squares on the bags' expected features, and what the calibration's own error adds."""
    averaged = bags.averaged()
    expected = bags.sums(bags.priors * predictions)
    noise = Noise.gaussian(np.average((averaged.labels - expected) ** 2, weights=bags.weights))
    sandwich = by_likelihood(averaged, Beliefs(noise), expected, basis)
    if not bags.clues.size:
        return sandwich
    responses = _prior_covariances(bags, calibration, bags.clues.T) * (predictions - bags.by_row(bags.unmatched_means))
    roots = np.sqrt(bags.weights)[:, None]
    moves = np.linalg.lstsq(averaged.features @ basis * roots, bags.sums(responses.T) * roots)[0]
    return sandwich._replace(covariance=sandwich.covariance + moves @ np.linalg.solve(calibration.precision, moves.T))


def _whitened(bags: LinkedBags, basis: Floats) -> Iterator[tuple[slice, Floats]]:
    for part in blocks(len(bags.features), 4096):
        yield part, basis.T @ bags.features[part].T


def _prior_covariances(bags: LinkedBags, calibration: Calibration, values: Floats) -> Floats:
    marginals, odds = Marginals(bags), prior_odds(bags, calibration.coefficients)
    marginals.settle(odds)
    return marginals.covariances(odds, values)
