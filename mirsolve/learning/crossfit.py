"""Soft EM around any scikit-learn regressor that takes sample weights."""

import math
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from mirsolve.base.arrays import Floats, bag_of_rows
from mirsolve.base.errors import InputError
from mirsolve.engine.training.bags import LabelledBags
from mirsolve.learning.em import Targets, em_by_refits
from mirsolve.learning.posterior import Scores, score

# Lighter rows are left out of a fit, which saves most of the time once the primaries are clear.
LEAST_WEIGHT = 1e-4
# Rounds stop once this many in a row have not lowered the unexplained share by the factor below.
PATIENCE, PROGRESS = 8, 1e-4


class Round(NamedTuple):
    number: int
    targets: Targets
    predictions: Floats  # Each by a model that did not see the row's bag.
    scores: Scores
    by_means: bool


class CrossFitted:
    """Predicts each bag from the other folds. A flexible model would otherwise learn its own guesses by heart."""

    def __init__(self, template: Any, bags: LabelledBags, folds: int, random: np.random.Generator) -> None:
        self._template = template
        self._folds = (random.permutation(len(bags.labels)) % folds)[bag_of_rows(bags.offsets)]

    def refit(self, features: Floats, labels: Floats, weights: Floats, predictions: Floats, variance: float) -> Floats:
        fitted = np.empty(len(labels))
        for fold in np.unique(self._folds):
            held = self._folds == fold
            fitted[held] = fit_clone(self._template, features, labels, weights * ~held).predict(features[held])
        return fitted

    def freedom(self, variance: float) -> float:
        return 0.0


def fit_clone(template: Any, features: Floats, labels: Floats, weights: Floats) -> Any:
    kept = weights >= min(LEAST_WEIGHT, weights.max() / 100)
    return clone(template).fit(features[kept], labels[kept], **{weight_keyword(template): weights[kept]})


def weight_keyword(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{weight_keyword(last)}"
    # A meta-estimator passes on whatever keywords it is given.
    if not hasattr(estimator, "fit") or not any(
        has_fit_parameter(estimator, name) for name in ("sample_weight", "fit_params", "params", "kwargs")
    ):
        raise InputError(f"{type(estimator).__name__} takes no sample weights. Give a regressor whose fit does.")
    return "sample_weight"


def best_round(
    bags: LabelledBags, learner: CrossFitted, most_rounds: int, by_means: bool
) -> tuple[Round, Scores, Scores]:
    """The round that predicts held-out bags best, which here are all the bags."""
    rounds = em_by_refits(bags, learner, by_means, float(bags.labels.mean()))
    best, least = None, math.inf
    for number, (targets, predictions) in enumerate(islice(rounds, most_rounds), 1):
        scores = score(predictions, bags.labels, bags.offsets)
        if best is None or scores.unexplained(by_means) < least * (1 - PROGRESS):
            best, least = Round(number, targets, predictions, scores, by_means), scores.unexplained(by_means)
        elif number - best.number >= PATIENCE:
            break
    assert best is not None
    return best, best.scores, best.scores
