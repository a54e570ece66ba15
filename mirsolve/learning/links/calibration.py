"""How likely a link is before its label is seen.

Its log-odds against no match are linear in its clues: 1, the logarithm of its bag's size and, with a score s, log s and
-log(1 - s). Coefficients of 1 on the last two take the scores at their word. Where a bag's scores are shares of
one probability, its rest stands for 1 - s.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.learning.links.bags import STRUCTURAL, LinkedBags
from mirsolve.learning.links.marginals import Marginals, Odds, scaled_odds
from mirsolve.learning.links.momentum import Momentum

LEAST_SCORE = 1e-15
# 1, with room for rounded scores.
WHOLE = 1.02
# If this many bags of shuffled scores exceed it, it is no accident that none of the real bags does.
BEYOND_CHANCE = 20
# Without scores, this share of the bags is expected to have a match. With them, their sum says, within this range.
USUAL_SHARE, SHARE_RANGE = 0.75, (0.2, 0.9)
# Prior deviations: of the constant, of the size's coefficient, of the scores' two coefficients together, and of their
# difference. The constant's is wider where the rivalry between scores will narrow it.
CONSTANT_SPREAD, SIZE_SPREAD, SLOPE_SPREAD, SKEW_SPREAD = 0.8, 0.4, 1.5, 0.7
WIDER = 3.0
MOST_ROUNDS = 150


class Calibration(NamedTuple):
    """The clues' coefficients, and a Gaussian prior on them."""

    coefficients: Floats
    centre: Floats
    precision: Floats

    @property
    def pull(self) -> Floats:
        return self.precision @ (self.centre - self.coefficients)


UNCALIBRATED = Calibration(np.empty(0), np.empty(0), np.empty((0, 0)))


def shared_out(bags: LinkedBags, scores: Floats) -> bool:
    """Whether each bag's scores add up to at most 1, and not by chance: the linker has weighed its rivals."""
    shuffled = np.random.default_rng(0).permutation(scores)
    return bool(bags.sums(scores).max() <= WHOLE and np.count_nonzero(bags.sums(shuffled) > WHOLE) >= BEYOND_CHANCE)


def clues_of(bags: LinkedBags, scores: Floats | None) -> Floats:
    columns = [np.ones(len(bags.priors)), bags.by_row(np.log(bags.sizes) - np.log(bags.sizes).mean())]
    if scores is not None:
        doubts = 1 - (bags.by_row(bags.sums(scores)).round(6) if shared_out(bags, scores) else scores)
        for sign, values in ((1, scores), (-1, doubts)):
            # A score of 0 or 1 has been rounded: it lies a little beyond all the others.
            logs = sign * np.log(values.clip(max(values[values > 0].min(initial=0.01) / 2, LEAST_SCORE)))
            columns.append(logs - np.average(logs, weights=scores + LEAST_SCORE))
    return np.stack(columns, axis=1)


def prior_odds(bags: LinkedBags, coefficients: Floats) -> Odds:
    return scaled_odds(bags, (bags.clues[:, : len(coefficients)] @ coefficients)[None], 0.0)[0]


def curvature(bags: LinkedBags, probabilities: Floats) -> Floats:
    """The information about the coefficients that the true links would give, if bags did not compete."""
    weighted = bags.clues * probabilities[:, None]
    means = bags.sums(weighted)
    return (weighted.T * bags.by_row(bags.weights)) @ bags.clues - (means.T * bags.weights) @ means


def newton_step(information: Floats, gradient: Floats, clues: Floats) -> Floats:
    """Shortened if it would change typical log-odds by more than 1."""
    step = np.linalg.solve(information, gradient)
    return step / max(float(np.sqrt(np.mean((clues[:: len(clues) // 2000 + 1] @ step) ** 2))), 1.0)


def as_given(bags: LinkedBags, scores: Floats | None) -> Calibration:
    """A weak prior around the scores as they are."""
    scored = scores is not None
    spreads = np.diag([CONSTANT_SPREAD, SIZE_SPREAD, *[SKEW_SPREAD / 2**0.5] * 2 * scored]) ** 2
    spreads[STRUCTURAL:, STRUCTURAL:] += SLOPE_SPREAD**2
    # In blocks, each candidate adds to the chance of a match. In a list of a given length, candidates share it.
    centre = np.array([0.0, 0.0 if bags.injective or scored else -0.5, *[1.0] * 2 * scored])
    if count := bags.optional.sum():
        rows, marginals = bags.by_row(bags.optional), Marginals(bags)
        share = USUAL_SHARE if scores is None else np.clip(scores[rows].sum() / count, *SHARE_RANGE)
        for _ in range(8):
            matched = np.clip(marginals.update(prior_odds(bags, centre))[rows].sum() / count, 1e-3, 1 - 1e-3)
            miss = logit(share) - logit(matched)
            centre[0] += miss
            if abs(miss) < 0.1:
                break
    return Calibration(centre, centre, np.linalg.inv(spreads))


def from_rivalry(bags: LinkedBags, weak: Calibration, clock: Clock) -> Calibration:
    """What the scores say about their own calibration, because a bag has at most one true link.

    Rival candidates with high scores cannot all be right. The likelihood takes the scores of true links to come from
    one distribution and those of false links from another, of any shapes with a ratio that is log-linear in the clues.
    It is maximised by EM: a logistic regression of the links on the scores' clues, and a fit of the links' number.
    """
    scored, unscored = Marginals(bags), Marginals(bags)
    widening = np.array([WIDER, 1, 1, 1])
    weak = weak._replace(precision=weak.precision / np.outer(widening, widening))
    structure, design = bags.clues[:, :STRUCTURAL], np.delete(bags.clues, 1, axis=1)
    in_design = np.ix_(*[[0, 2, 3]] * 2)
    coefficients = weak.coefficients
    if coefficients is weak.centre:
        # Scores that are far too sure of themselves would leave EM nothing to correct.
        slope = min(2.5 / (design[:, 1:].sum(axis=1).std() or 1.0), 1.0)
        coefficients = coefficients * [1, 1, slope, slope]
    links = scored.settle(prior_odds(bags, coefficients))
    logistic, counting = np.array([0.0, *coefficients[STRUCTURAL:]]), np.array([0.0, coefficients[1]])
    momentum = None
    for number in range(MOST_ROUNDS):
        pull = weak._replace(coefficients=coefficients).pull
        for _ in range(1 if number else 6):
            fitted = expit(design @ logistic)
            information = (design.T * (fitted * (1 - fitted))) @ design + weak.precision[in_design]
            logistic = logistic + newton_step(information, (links - fitted) @ design + pull[[0, 2, 3]], design)
            blind = unscored.update(prior_odds(bags, counting))
            if number % 10 == 0:
                counted = (curvature(bags, blind) + weak.precision)[:STRUCTURAL, :STRUCTURAL]
            counting = counting + newton_step(counted, (links - blind) @ structure + pull[:STRUCTURAL], structure)
        momentum = momentum or Momentum(logistic + 1, counting)
        logistic, counting = momentum.ahead((logistic, counting), (information.diagonal(), counted.diagonal()))
        constant = counting[0] + logistic[0] - logit(expit(design @ logistic).mean())
        coefficients = np.array([constant if bags.optional.any() else 0.0, counting[1], *logistic[1:]])
        links = scored.update(prior_odds(bags, coefficients))
        if momentum.step < 1e-3 or clock.stopped:
            break

    # The curvature in the four coefficients, the logistic constant and the logit of the share of true links.
    hessian = np.zeros((6, 6))
    hessian[:4, :4] = scored.covariances(prior_odds(bags, coefficients), bags.clues.T) @ bags.clues
    hessian[np.ix_(*[[4, 2, 3]] * 2)] -= information
    hessian[5, 5] += len(links) * links.mean() * (1 - links.mean())
    mixing = np.array([[1, 0, 0, 0, -1, 1], [0, 1, 0, 0, 0, 0]])
    hessian -= mixing.T @ unscored.covariances(prior_odds(bags, counting), structure.T) @ structure @ mixing
    strengths, axes = np.linalg.eigh(
        hessian[:4, 4:] @ np.linalg.pinv(hessian[4:, 4:]) @ hessian[4:, :4] - hessian[:4, :4]
    )
    return Calibration(coefficients, coefficients, axes * strengths.clip(0) @ axes.T + weak.precision)
