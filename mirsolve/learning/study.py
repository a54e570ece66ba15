"""What is settled before any trial: how far to trust the scores, and whether bags lack their primaries.

A linear fit decides, whatever the model, because it is quick and cannot learn its links by heart.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.learning.em import SETTLED, Expectation
from mirsolve.learning.least_squares import LinearFit
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.calibration import UNCALIBRATED, Calibration, as_given, clues_of, from_rivalry, shared_out
from mirsolve.learning.links.noise import Noise
from mirsolve.learning.links.posterior import Beliefs
from mirsolve.learning.links.unmatched import with_unmatched_labels
from mirsolve.learning.preparation import Prepared
from mirsolve.learning.ridge import Terms
from mirsolve.learning.scores import score

# To overrule an assumption, labels must gain this much in twice the log-likelihood, and this much more for each bag.
# The first is beyond chance, and the second beyond what a slightly wrong model of the noise would gain.
MARGIN, MARGIN_A_BAG = 16.0, 0.005
# Any shape of labels is fitted a little better on its own than through a linear model.
ALIEN_MARGIN_A_BAG = 0.05
ROUGH = 3 * SETTLED
MOST_PILOT_FEATURES = 500
# The bags that are missing their primaries, unasked, must be at least this share.
LEAST_MISSING = 0.03
# Given the bags, linear weights to start from, if it has any.
Starter = Callable[[LinkedBags], Floats | None]


class Study(NamedTuple):
    bags: LinkedBags  # As prepared, with their clues, priors and what to expect if they are unmatched.
    calibration: Calibration
    linear: LinearFit | None
    notes: list[str]


def study(prepared: Prepared, terms: Terms | None, clock: Clock, starter: Starter | None = None) -> Study:
    """`terms` are given if the linear fit is wanted for its own sake."""
    problem, unmatched = prepared.problem, prepared.assumptions.allows_unmatched(prepared.problem)
    scores = None if problem.scores is None else problem.scores[prepared.rows]
    bags, calibrations = _linked(prepared, unmatched, scores, clock)
    if terms is None and len(calibrations) > 1 and problem.n_features <= MOST_PILOT_FEATURES:
        terms = Terms(bags.span(0, prepared.trained).features)
    if terms is None:
        return Study(bags, calibrations[0], None, [])

    training, notes = bags.span(0, prepared.trained), []
    fit = LinearFit(training, terms, Beliefs(calibration=calibrations[0]), clock)
    if starter is not None and not fit.convincing and (start := starter(training)) is not None:
        beliefs = Beliefs(score(training.features @ start, training).noise, calibrations[0])
        fit = max(fit, LinearFit(training, terms, beliefs, clock, start), key=lambda each: each.evidence)
    if len(calibrations) > 1:
        freer = calibrations[1]._replace(coefficients=fit.beliefs.calibration.coefficients)
        if _overrules(rival := fit.continued(training, Beliefs(fit.beliefs.noise, freer), ROUGH), fit):
            fit = rival
    elif (
        prepared.assumptions.unmatched is None and not unmatched and training.ambiguous and fit.beliefs.noise.is_mixture
    ):
        # Labels without a primary look like heavy tails, and would pull every slope towards 0.
        lacking, (calibration,) = _linked(prepared, True, None, clock)
        rival = LinearFit(lacking.span(0, prepared.trained), terms, Beliefs(calibration=calibration), clock)
        missing = 1 - rival.expectation.posterior.priors().sum() / prepared.trained
        if _overrules(rival, fit) and missing > LEAST_MISSING:
            bags, fit = lacking, rival
            notes.append(
                f"About {missing:.0%} of the bags fit none of their instances, and the coefficients allow for that. "
                "Add --unmatched to see which, or --no-unmatched to count them all."
            )
    if bags.optional.any() and fit.beliefs.noise.is_mixture:
        # Tails may be unmatched labels of another kind, such as codes or another population's.
        alien = replace(bags, missing_at_random=False)
        beliefs = Beliefs(Noise.gaussian(fit.beliefs.noise.variances.min()), fit.beliefs.calibration)
        if _overrules(rival := fit.continued(alien.span(0, prepared.trained), beliefs, ROUGH), fit, ALIEN_MARGIN_A_BAG):
            bags, fit = alien, rival
    fit = fit.polished()
    return Study(_with_priors(bags, fit.beliefs.calibration), fit.beliefs.calibration, fit, notes)


def _overrules(rival: LinearFit, fit: LinearFit, margin_a_bag: float = MARGIN_A_BAG) -> bool:
    return 2 * (rival.log_likelihood - fit.log_likelihood) > MARGIN + margin_a_bag * len(fit.bags.labels)


def _linked(
    prepared: Prepared, unmatched: bool, scores: Floats | None, clock: Clock
) -> tuple[LinkedBags, list[Calibration]]:
    """The bags, and the calibrations to try, the most informative first."""
    open_bags, bags = prepared.open_bags, prepared.bags
    if not unmatched and scores is None:
        return bags, [UNCALIBRATED]
    clues = clues_of(bags, scores)
    if bags.pooling:
        clues[:, 1] = 0.0
    bags = replace(bags, optional=open_bags & unmatched, clues=clues * bags.by_row(open_bags)[:, None])
    linked = bags.singletons(bags.offsets[:-1]) if bags.pooling else bags
    calibrations = [as_given(linked, scores)]
    if scores is not None and (bags.sizes > 1).any() and not shared_out(bags, scores):
        # Known links say nothing of the open ones: whoever checked them chose which to check.
        rivals = replace(bags, features=bags.features[:, :0], weights=np.ones(len(open_bags)))
        rivals = rivals if open_bags.all() else rivals.select(np.flatnonzero(open_bags))
        calibrations.insert(0, from_rivalry(rivals, calibrations[0], clock))
    bags = _with_priors(bags, calibrations[0])
    return with_unmatched_labels(bags, prepared.trained) if unmatched else bags, calibrations


def _with_priors(bags: LinkedBags, calibration: Calibration) -> LinkedBags:
    if not bags.clues.size:
        return bags
    priors = Expectation(bags, Beliefs(calibration=calibration)).posterior.priors()
    return replace(bags, priors=bags.by_row(priors / bags.sizes) if bags.pooling else priors)
