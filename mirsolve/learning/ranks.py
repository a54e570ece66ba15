"""Links by the labels' ranks, for skewed labels that may lack their primaries.

The share of unmatched bags rests on the noise having one shape for all predictions. Incomes and prices spread
more as they grow, which passes for missing matches and inflates every slope. Their normal scores do not. So a linear
model of those weighs the links, and least squares with those probabilities gives the model of the labels themselves.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.learning.inference import Sandwich, by_likelihood
from mirsolve.learning.least_squares import LinearFit
from mirsolve.learning.preparation import Prepared
from mirsolve.learning.ridge import Terms
from mirsolve.learning.study import PILOT_BAGS, Starter, Study, study

LEAST_SKEWNESS = 0.5
# Unmatched labels with a distribution of their own explain skewness too, so that fit's gain counts at this rate.
ALIEN = 0.7
MOST_FEATURES = 100
NOTE = (
    "The labels are skewed, so their normal scores decided the links, and the held-out scores are of those. The "
    "coefficients are of the labels as they are."
)


class LabelModel(NamedTuple):
    parameters: Floats
    variance: float
    sandwich: Sandwich


def study_labels_or_ranks(prepared: Prepared, terms: Terms, clock: Clock, starter: Starter | None) -> Study:
    """The study of the normal scores, if a linear model explains them better than it does the labels."""
    problem, bags = prepared.problem, prepared.bags.span(0, prepared.trained)
    lacking = prepared.assumptions.allows_unmatched(problem) and not bags.pooling
    skewed = abs(np.mean(bags.labels**3)) > LEAST_SKEWNESS and not bags.discrete
    if not (lacking and skewed and problem.n_features <= MOST_FEATURES):
        return study(prepared, terms, clock, starter)
    ordered = np.sort(bags.labels)
    places = sum(np.searchsorted(ordered, prepared.bags.labels, side) for side in ("left", "right"))
    both = prepared, prepared._replace(bags=replace(prepared.bags, labels=ndtri((places + 1) / (2 * len(ordered) + 2))))
    count = min(prepared.trained, PILOT_BAGS // 3)
    pilots = [study(each.first(count) if count < prepared.trained else each, terms, clock, starter) for each in both]
    plain, ranked = (pilot.linear for pilot in pilots)
    assert plain is not None and ranked is not None
    by_ranks = bool(ranked.convincing and ranked.gain > plain.gain * (1 if plain.bags.missing_at_random else ALIEN))
    chosen = study(both[by_ranks], terms, clock, starter) if count < prepared.trained else pilots[by_ranks]
    return chosen._replace(by_ranks=True, notes=[NOTE]) if by_ranks else chosen


def label_model(prepared: Prepared, fit: LinearFit) -> LabelModel:
    """Least squares of the labels, over the links as the fit of their normal scores weighs them."""
    bags, basis = fit.bags, fit.terms.bases()[0]
    masses = fit.expectation.posterior.probabilities(fit.predictions) * bags.by_row(bags.weights)
    whitened, labels = bags.features @ basis, bags.by_row(prepared.bags.labels[: prepared.trained])
    solution = np.linalg.lstsq((whitened.T * masses) @ whitened, (masses * labels) @ whitened)[0]
    residuals = labels - whitened @ solution
    sandwich = by_likelihood(bags, fit.beliefs, fit.predictions, basis, whitened.T * residuals)
    return LabelModel(basis @ solution, float(np.average(residuals**2, weights=masses)), sandwich)
