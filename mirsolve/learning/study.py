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
PILOT_BAGS, MOST_PILOT_FEATURES = 15_000, 500
# The bags that are missing their primaries, unasked, must be a share in this range.
MISSING = (0.03, 0.6)
# Given the bags, a linear model to start from, if it has any.
Starter = Callable[[LinkedBags], Floats | None]


class Study(NamedTuple):
    bags: LinkedBags  # As prepared, with their clues, priors and what to expect if they are unmatched.
    calibration: Calibration
    linear: LinearFit | None
    notes: list[str]
    by_ranks: bool = False  # Whether the bags hold the normal scores of the labels.


class _Choices(NamedTuple):
    unmatched: bool
    rivalry: bool = True  # Whether to calibrate the scores by their rivalry too, or by the labels alone.
    missing_at_random: bool = True


def study(prepared: Prepared, terms: Terms | None, clock: Clock, starter: Starter | None = None) -> Study:
    """`terms` are given if the linear fit is wanted for its own sake."""
    problem = prepared.problem
    choices = _Choices(prepared.assumptions.allows_unmatched(problem))
    if terms is None and (problem.scores is None or problem.n_features > MOST_PILOT_FEATURES):
        bags, calibrations = _linked(prepared, choices, clock)
        return Study(bags, calibrations[0], None, [])

    pilot = prepared.first(PILOT_BAGS) if prepared.trained > 2 * PILOT_BAGS else prepared
    terms = terms or Terms(prepared.bags.span(0, prepared.trained).features)
    bags, fit, choices = _pilot(pilot, choices, terms, clock, starter)
    if pilot is prepared:
        fit = fit.polished(fit.bags, fit.beliefs)
    else:
        bags, (calibration, *_) = _linked(prepared, choices, clock, fit.beliefs.calibration.coefficients)
        fit = fit.polished(bags.span(0, prepared.trained), Beliefs(fit.beliefs.noise, calibration))
    bags, notes = _with_priors(bags, fit.beliefs.calibration), []
    if choices.unmatched and not prepared.assumptions.allows_unmatched(problem):
        notes.append(
            f"About {1 - bags.sums(bags.priors).mean():.0%} of the bags fit none of their instances, and the "
            "coefficients allow for that. Add --unmatched to see which, or --no-unmatched to count them all."
        )
    return Study(bags, fit.beliefs.calibration, fit, notes)


def _pilot(
    prepared: Prepared, choices: _Choices, terms: Terms, clock: Clock, starter: Starter | None
) -> tuple[LinkedBags, LinearFit, _Choices]:
    """Fit under the first choices, and let the labels overrule each in turn."""
    bags, calibrations = _linked(prepared, choices, clock)
    training = bags.span(0, prepared.trained)
    fit = LinearFit(training, terms, Beliefs(calibration=calibrations[0]), clock)
    if starter is not None and not fit.convincing and (start := starter(training)) is not None:
        beliefs = Beliefs(score(training.features @ start, training).noise, calibrations[0])
        fit = max(fit, LinearFit(training, terms, beliefs, clock, start), key=lambda each: each.evidence)
    if len(calibrations) > 1:
        freer = calibrations[1]._replace(coefficients=fit.beliefs.calibration.coefficients)
        if _overrules(rival := fit.continued(training, Beliefs(fit.beliefs.noise, freer), ROUGH), fit):
            fit, choices = rival, choices._replace(rivalry=False)
    if prepared.assumptions.unmatched is None and not choices.unmatched and fit.beliefs.noise.is_mixture:
        # Labels without a primary look like heavy tails, and would pull every slope towards 0.
        lacking, (calibration,) = _linked(prepared, _Choices(unmatched=True), clock)
        rival = LinearFit(lacking.span(0, prepared.trained), terms, Beliefs(calibration=calibration), clock)
        missing = 1 - rival.expectation.posterior.priors().sum() / prepared.trained
        if _overrules(rival, fit) and MISSING[0] < missing < MISSING[1]:
            bags, fit, choices = lacking, rival, _Choices(unmatched=True)
    if choices.unmatched and fit.beliefs.noise.is_mixture:
        # Tails may be unmatched labels of another kind, such as codes or another population's.
        alien = replace(bags, missing_at_random=False)
        beliefs = Beliefs(Noise.gaussian(fit.beliefs.noise.variances.min()), fit.beliefs.calibration)
        if _overrules(rival := fit.continued(alien.span(0, prepared.trained), beliefs, ROUGH), fit, ALIEN_MARGIN_A_BAG):
            bags, fit, choices = alien, rival, choices._replace(missing_at_random=False)
    return bags, fit, choices


def _overrules(rival: LinearFit, fit: LinearFit, margin_a_bag: float = MARGIN_A_BAG) -> bool:
    return 2 * (rival.log_likelihood - fit.log_likelihood) > MARGIN + margin_a_bag * len(fit.bags.labels)


def _linked(
    prepared: Prepared, choices: _Choices, clock: Clock, start: Floats | None = None
) -> tuple[LinkedBags, list[Calibration]]:
    """The bags, and the calibrations to try, the most informative first. `start` holds coefficients close to theirs."""
    open_bags, unmatched = prepared.open_bags, choices.unmatched
    bags = replace(prepared.bags, missing_at_random=choices.missing_at_random)
    scores = None if prepared.problem.scores is None else prepared.problem.scores[prepared.rows]
    if not unmatched and scores is None:
        return bags, [UNCALIBRATED]
    clues = clues_of(bags, scores)
    if bags.pooling:
        clues[:, 1] = 0.0
    bags = replace(bags, optional=open_bags & unmatched, clues=clues * bags.by_row(open_bags)[:, None])
    linked = bags.singletons(bags.offsets[:-1]) if bags.pooling else bags
    calibrations = [as_given(linked, scores)]
    if start is not None:
        calibrations[0] = calibrations[0]._replace(coefficients=start)
    if scores is not None and choices.rivalry and (bags.sizes > 1).any() and not shared_out(bags, scores):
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
