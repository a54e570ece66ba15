"""Soft EM around any scikit-learn regressor that takes sample weights."""

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.errors import InputError
from mirsolve.learning.em import Expectation, Targets, em_by_refits
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.calibration import Calibration
from mirsolve.learning.links.posterior import Beliefs
from mirsolve.learning.scaling import StandardUnits
from mirsolve.learning.scores import Scores, score

# Lighter rows are left out of a fit, which saves most of the time once the primaries are clear.
LEAST_MASS = 1e-4
# Rounds stop once this many in a row have not lowered the unexplained share by the factor below.
PATIENCE, PROGRESS = 8, 1e-4


class Round(NamedTuple):
    number: int
    targets: Targets
    predictions: Floats  # Each by a model that did not see the row's bag.
    scores: Scores
    calibration: Calibration
    by_means: bool


class CrossFitted:
    """Predicts each bag from the other folds. A flexible model would otherwise learn its own guesses by heart.

    The regressor sees `rows`, an array or a DataFrame, and labels in the user's units.
    """

    def __init__(self, template: Any, rows: Any, scaling: StandardUnits, folds: Ints) -> None:
        self._template, self._rows, self._scaling, self._folds = template, rows, scaling, folds
        self._keyword = weight_keyword(template)

    def fitted(self, labels: Floats, masses: Floats) -> Any:
        kept = masses >= min(LEAST_MASS, masses.max() / 100)
        labels, keywords = self._scaling.user_labels(labels[kept]), {self._keyword: masses[kept]}
        # The masses are ours, so the user's estimator cannot have asked for them to be routed.
        with config_context(enable_metadata_routing=False):
            return clone(self._template).fit(self._rows[kept], labels, **keywords)

    def refit(self, features: Floats, labels: Floats, masses: Floats, predictions: Floats, variance: float) -> Floats:
        fitted = np.empty(len(labels))
        for fold in np.unique(self._folds):
            held = self._folds == fold
            fitted[held] = self.fitted(labels, masses * ~held).predict(self._rows[held])
        return self._scaling.standard_labels(fitted)

    def freedom(self, variance: float) -> float:
        return 0.0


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
    bags: LinkedBags, learner: CrossFitted, calibration: Calibration, most_rounds: int, by_means: bool
) -> tuple[Round, Scores, Scores]:
    """The round that predicts held-out bags best, which here are all the bags."""
    expectation = Expectation(bags, Beliefs(calibration=calibration), by_means)
    best, spent = _best_of_rounds(expectation, learner, np.zeros(len(bags.features)), range(1, most_rounds + 1))
    if spent < most_rounds and expectation.reshape(best.predictions):
        best = _best_of_rounds(expectation, learner, best.predictions, range(spent + 1, most_rounds + 1))[0]
    return best, best.scores, best.scores


def _best_of_rounds(expectation: Expectation, learner: CrossFitted, start: Floats, numbers: range) -> tuple[Round, int]:
    best, least, by_means, posterior = None, math.inf, expectation.by_means, expectation.posterior
    for number, (targets, predictions) in zip(numbers, em_by_refits(expectation, learner, start), strict=False):
        scores = score(predictions, expectation.bags, posterior.noise if posterior.noise.is_mixture else None)
        if best is None or scores.unexplained(by_means) < least * (1 - PROGRESS):
            best = Round(number, targets, predictions, scores, posterior.calibration, by_means)
            least = scores.unexplained(by_means)
        elif number - best.number >= PATIENCE:
            break
    assert best is not None
    return best, number
