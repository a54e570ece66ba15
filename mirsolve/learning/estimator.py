"""`MIRRegressor`: multiple instance regression as a scikit-learn estimator."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Floats, Ints, bag_of_rows, offsets_from_sizes
from mirsolve.base.checks import require_choice, require_integer
from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError, MissingExtraError
from mirsolve.data.objective import UNMATCHED
from mirsolve.data.problem import Problem
from mirsolve.data.stacking import stack_bags
from mirsolve.data.tables import feature_matrix
from mirsolve.data.tables.frames import as_pandas
from mirsolve.learning.coefficients import base_levels
from mirsolve.learning.conclusion import conclude
from mirsolve.learning.estimator_inputs import has_names, is_bags, named_rows, problem_of, selected_columns
from mirsolve.learning.links.posterior import Beliefs
from mirsolve.learning.preparation import Prepared, prepare
from mirsolve.learning.scaling import CONSTANT_SCALE
from mirsolve.learning.scores import CRITERIA, score, sounder
from mirsolve.learning.settings import Assumptions
from mirsolve.learning.study import Study, study

try:
    from sklearn.base import BaseEstimator, RegressorMixin, clone
    from sklearn.linear_model import LinearRegression
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise MissingExtraError("scikit-learn, which MIRRegressor needs,", "sklearn") from error

from mirsolve.learning.crossfit import CrossFitted, best_round, weight_keyword

AGGREGATES = ("mean", "median", "min", "max")


class MIRRegressor(RegressorMixin, BaseEstimator):
    """Train any regressor that takes sample weights on bags, by soft EM.

    `X` is a list with an (instances, features) array or data frame for each bag, a data frame with a row for each
    instance and a bag column, or a `Problem`. With a data frame, `y` has a value for each row or for each bag, or is
    left out in favour of the label column.

    Parameters
    ----------
    estimator : the regressor, or a pipeline that ends in one. Least squares by default.
    injective : whether an instance is primary in at most one bag. It needs an id column, or `same_features`.
    unmatched, pooling, base : as for `mirsolve.fit`.
    folds : each bag is weighed by a model that was fitted on the other folds.
    max_rounds : the most rounds of EM. They stop sooner once the held-out score stops rising.
    aggregate : how `predict` combines the instances of a bag: "mean", "median", "min" or "max". By default it
        follows `pooling`, and is otherwise the mean.
    bag, label, instance : the names of these columns of a data frame, if not the usual ones.
    score, weight, known : the names of these columns, if there are any. The first is kept as `score_column`.
    random_state : seeds the folds, and the estimator unless that has its own seed.

    Attributes
    ----------
    estimator_ : the fitted regressor, which predicts instances.
    probabilities_ : for each bag, its instances' probabilities of being primary.
    primaries_ : for each bag, its primary's position from 0, or -1 where no match is likeliest.
    unmatched_probabilities_ : for each bag, the probability that it has no primary.
    bag_ids_ : the bags behind these three, in order of first appearance.
    feature_names_in_ : the columns that are features, if they have names.
    noise_, unmatched_share_, held_out_score_, criterion_, n_iter_ : as in docs/fit.md.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        injective: bool = False,
        same_features: bool = False,
        unmatched: bool | None = None,
        pooling: str = "primary",
        base: Mapping[str, str] | None = None,
        folds: int = 4,
        max_rounds: int = 100,
        aggregate: str | None = None,
        bag: str = "bag",
        label: str = "label",
        instance: str | None = None,
        score: str | None = None,
        weight: str | None = None,
        known: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.injective, self.same_features = injective, same_features
        self.folds, self.max_rounds, self.aggregate = folds, max_rounds, aggregate
        self.bag, self.label, self.instance = bag, label, instance
        self.unmatched, self.pooling, self.base = unmatched, pooling, base
        self.score_column, self.weight, self.known = score, weight, known
        self.random_state = random_state

    # The parameter `score` cannot be an attribute, since scikit-learn needs the method.
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(super().get_params(deep), score=self.score_column)

    def set_params(self, **params: Any) -> MIRRegressor:
        self.score_column = params.pop("score", self.score_column)
        return super().set_params(**params)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> MIRRegressor:
        """`sample_weight` weighs the bags, and comes in the same forms as `y`."""
        require_integer(2, folds=self.folds)
        require_integer(1, max_rounds=self.max_rounds)
        require_choice("aggregate", self.aggregate or "mean", AGGREGATES)
        seed = int(check_random_state(self.random_state).randint(2**31))
        template = self._template(seed)
        problem = problem_of(X, y, sample_weight, self._roles())
        problem = problem.with_same_features() if self.same_features else problem
        prepared, studied = self._studied(problem, self.injective, seed)
        if prepared.trained < 2:
            raise InputError("MIRRegressor needs at least two bags.")
        self._note_features(X, prepared, template)

        bags = studied.bags.span(0, prepared.trained)
        rows = self._estimator_rows(problem.features[prepared.rows[: bags.offsets[-1]]])
        learner = CrossFitted(template, rows, prepared.scaling, bags.by_row(np.arange(prepared.trained) % self.folds))
        chosen = sounder(bags, partial(best_round, bags, learner, studied.calibration, self.max_rounds))
        self.estimator_ = learner.fitted(chosen.targets.labels, chosen.targets.masses)
        self.noise_ = math.sqrt(chosen.scores.noise.variance) * prepared.scaling.label_scale
        self.held_out_score_ = chosen.scores.likelihood
        self.criterion_, self.n_iter_ = CRITERIA[chosen.by_means], chosen.number

        predictions = chosen.predictions
        if len(untrained := prepared.rows[len(predictions) :]):
            others = self.estimator_.predict(self._estimator_rows(problem.features[untrained]))
            predictions = np.append(predictions, prepared.scaling.standard_labels(others))
        links = conclude(prepared, studied.bags, predictions, Beliefs(chosen.scores.noise, chosen.calibration))
        self.probabilities_, self.bag_ids_ = np.split(links.probabilities, problem.offsets[1:-1]), problem.bag_ids
        self.primaries_ = np.where(links.primaries == UNMATCHED, UNMATCHED, links.primaries - problem.offsets[:-1])
        self.unmatched_probabilities_, self.unmatched_share_ = links.unmatched, links.unmatched_share(problem)
        return self

    def predict(self, X: Any) -> Floats:
        """A value for each row of a data frame or matrix; for each bag of a list or a `Problem`."""
        predictions, offsets = self._predict_rows(X)
        if offsets is None:
            return predictions
        how = self.aggregate or ("mean" if self.pooling == "primary" else self.pooling)
        return pd.Series(predictions).groupby(bag_of_rows(offsets)).agg(how).to_numpy()

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The likelihood's R^2 on bags: 0 for a constant, 1 for an exact fit, and the usual R^2 for singletons."""
        problem = problem_of(X, y, sample_weight, self._roles(), self._predict_rows(X)[0])
        prepared, studied = self._studied(problem, False, 0)
        bags = studied.bags.span(0, prepared.trained)
        predictions = problem.features[prepared.rows[: bags.offsets[-1]], 0]
        return score(prepared.scaling.standard_labels(predictions), bags).likelihood

    def _roles(self) -> dict[str, str | None]:
        roles = {role: getattr(self, role) for role in ("bag", "label", "instance", "weight", "known")}
        return roles | {"score": self.score_column}

    def _template(self, seed: int) -> Any:
        template = clone(LinearRegression() if self.estimator is None else self.estimator)
        weight_keyword(template)
        unseeded = [
            name for name, value in template.get_params().items() if name.endswith("random_state") and value is None
        ]
        return template.set_params(**dict.fromkeys(unseeded, seed))

    def _studied(self, problem: Problem, injective: bool, seed: int) -> tuple[Prepared, Study]:
        assumptions, clock = Assumptions(injective, self.unmatched, self.pooling), Clock(math.inf)
        assumptions.check(problem, "em")
        with np.errstate(all="ignore"):
            prepared = prepare(problem, assumptions, "linear", seed, clock)
            return prepared, study(prepared, None, clock)

    def _note_features(self, X: Any, prepared: Prepared, template: Any) -> None:
        problem, named = prepared.problem, has_names(X)
        self.feature_names_, self.levels_, self.n_features_in_ = (
            problem.feature_names,
            problem.levels,
            problem.n_features,
        )
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = named_rows(
                problem.features[:1], problem.feature_names, problem.levels
            ).columns.to_numpy(object)
        # A pipeline may pick its columns by name, and encode the categorical ones in its own way.
        self._by_name = named and any("__" in name for name in template.get_params())
        self._unencoded = {name: problem.levels[name] for name in selected_columns(template, list(problem.levels))}
        bases = base_levels(problem, self.base) if self.base or self.estimator is None else {}
        idle = [f"{column}={level}" for column, level in bases.items() if column not in self._unencoded]
        constants = np.flatnonzero(prepared.scaling.scales == CONSTANT_SCALE).tolist()
        self._fixed = {k: prepared.scaling.centres[k] for k in constants}
        self._fixed |= {problem.feature_names.index(name): 0.0 for name in idle}

    def _estimator_rows(self, features: Floats) -> Any:
        """Base levels are 0, and columns that were constant in training stay so."""
        frame = named_rows(features, self.feature_names_, self._unencoded)
        for place, value in self._fixed.items():
            if self.feature_names_[place] in frame:
                frame[self.feature_names_[place]] = value
        return frame if self._by_name else frame.to_numpy()

    def _predict_rows(self, X: Any) -> tuple[Floats, Ints | None]:
        """With the bags' offsets, if `X` comes bag by bag."""
        check_is_fitted(self)
        offsets = None
        if isinstance(X, Problem):
            X, offsets = named_rows(X.features, X.feature_names, X.levels), X.offsets
        elif as_pandas(X) is None and is_bags(X):
            X, sizes = stack_bags(X)
            if not sizes.all():
                raise InputError(f"Bag {sizes.argmin() + 1} is empty. Give it an instance or remove it.")
            offsets = offsets_from_sizes(sizes)
        rows = self._estimator_rows(feature_matrix(X, self.feature_names_, self.levels_))
        return np.asarray(self.estimator_.predict(rows), np.float64), offsets
