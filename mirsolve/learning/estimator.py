"""`MIRRegressor`: multiple instance regression as a scikit-learn estimator."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Floats, bag_of_rows, offsets_from_sizes
from mirsolve.base.checks import require_choice, require_integer
from mirsolve.base.errors import InputError, MissingExtraError
from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table, feature_matrix
from mirsolve.engine.assignment import assign
from mirsolve.engine.training.bags import LabelledBags
from mirsolve.learning.injective import shared_instances
from mirsolve.learning.posterior import CRITERIA, primary_probabilities, score, sounder

try:
    from sklearn.base import BaseEstimator, RegressorMixin, clone
    from sklearn.linear_model import LinearRegression
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise MissingExtraError("scikit-learn, which MIRRegressor needs,", "sklearn") from error

from mirsolve.learning.crossfit import CrossFitted, best_round, fit_clone, weight_keyword

AGGREGATES = ("mean", "median", "min", "max")


class MIRRegressor(RegressorMixin, BaseEstimator):
    """Train any regressor that takes sample weights on bags, by soft EM.

    `X` is a list with an (instances, features) array or DataFrame for each bag, a DataFrame with a row for each
    instance and a bag column, or a `Problem`. With a DataFrame, `y` has a value for each row or for each bag, or is
    left out in favour of the label column.

    Parameters
    ----------
    estimator : the regressor, or a pipeline that ends in one. Least squares by default.
    injective : whether an instance is primary in at most one bag. It needs an id column, or `same_features`.
    folds : each bag is weighed by a model that was fitted on the other folds.
    max_rounds : the most rounds of EM. They stop sooner once the held-out score stops rising.
    aggregate : how `predict` combines the instances of a bag: "mean", "median", "min" or "max".
    bag, label, instance : the names of these columns of a DataFrame, if not the usual ones.
    random_state : seeds the folds, and the estimator unless that has its own seed.

    Attributes
    ----------
    estimator_ : the fitted regressor, which predicts instances.
    probabilities_ : for each bag, its instances' probabilities of being primary.
    primaries_ : for each bag, its primary's position from 0.
    bag_ids_ : the bags behind these two, in order of first appearance.
    noise_, held_out_score_, criterion_, n_iter_ : as in docs/fit.md.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        injective: bool = False,
        same_features: bool = False,
        folds: int = 4,
        max_rounds: int = 100,
        aggregate: str = "mean",
        bag: str = "bag",
        label: str = "label",
        instance: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.injective, self.same_features = injective, same_features
        self.folds, self.max_rounds, self.aggregate = folds, max_rounds, aggregate
        self.bag, self.label, self.instance = bag, label, instance
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> MIRRegressor:
        problem = self._problem(X, y)
        require_integer(2, folds=self.folds)
        require_integer(1, max_rounds=self.max_rounds)
        require_choice("aggregate", self.aggregate, AGGREGATES)
        if problem.n_bags < 2:
            raise InputError("MIRRegressor needs at least two bags.")
        seed = int(check_random_state(self.random_state).randint(2**31))
        template = clone(LinearRegression() if self.estimator is None else self.estimator)
        weight_keyword(template)
        unseeded = [
            name for name, value in template.get_params().items() if name.endswith("random_state") and value is None
        ]
        template.set_params(**dict.fromkeys(unseeded, seed))

        problem = problem.with_same_features() if self.same_features else problem
        instances = shared_instances(problem, self.injective)
        bags = LabelledBags(problem.features, problem.labels, problem.offsets, instances)
        learner = CrossFitted(template, bags, self.folds, np.random.default_rng(seed))
        chosen = sounder(partial(best_round, bags, learner, self.max_rounds))

        self.estimator_ = fit_clone(template, bags.features, chosen.targets.labels, chosen.targets.weights)
        self.feature_names_, self.levels_ = problem.feature_names, problem.levels
        self.n_features_in_ = problem.n_features
        self.noise_, self.held_out_score_ = float(np.sqrt(chosen.scores.variance)), chosen.scores.likelihood
        self.criterion_, self.n_iter_ = CRITERIA[chosen.by_means], chosen.number
        probabilities = primary_probabilities(bags, chosen.predictions, chosen.scores.variance)
        self.probabilities_, self.bag_ids_ = np.split(probabilities, bags.offsets[1:-1]), problem.bag_ids
        self.primaries_ = assign(-probabilities, bags.offsets, instances) - bags.offsets[:-1]
        return self

    def predict(self, X: Any) -> Floats:
        """A value for each row of a DataFrame or matrix; for each bag of a list or a `Problem`."""
        if isinstance(X, pd.DataFrame) or not (isinstance(X, Problem) or _is_bags(X)):
            return self._predict_rows(X)
        predictions, offsets = self._predict_bags(X)
        return pd.Series(predictions).groupby(bag_of_rows(offsets)).agg(self.aggregate).to_numpy()

    def score(self, X: Any, y: Any = None, sample_weight: None = None) -> float:
        """The likelihood's R^2 on bags: 0 for a constant, 1 for an exact fit, and the usual R^2 for bags of one."""
        if sample_weight is not None:
            raise InputError("MIRRegressor weighs all bags alike. Leave out sample_weight.")
        if isinstance(X, pd.DataFrame):
            table = self._labelled(X, y)[[self._column(X, self.bag), self.label]]
            scored = Problem.from_frame(table.assign(_value=self._predict_rows(X)), bag=self.bag, label=self.label)
        else:
            predictions, offsets = self._predict_bags(X)
            labels = X.labels if y is None and isinstance(X, Problem) else y
            scored = Problem.from_bags(np.split(predictions[:, None], offsets[1:-1]), labels)
        return score(scored.features[:, 0], scored.labels, scored.offsets).likelihood

    def _predict_rows(self, rows: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(self.estimator_.predict(feature_matrix(rows, self.feature_names_, self.levels_)), np.float64)

    def _predict_bags(self, bags: Any) -> tuple[Floats, Any]:
        if isinstance(bags, Problem):
            return self._predict_rows(pd.DataFrame(bags.features, columns=list(bags.feature_names))), bags.offsets
        rows = _stacked(bags)
        return self._predict_rows(rows), offsets_from_sizes([len(bag) for bag in bags])

    def _problem(self, X: Any, y: Any) -> Problem:
        if isinstance(X, Problem):
            return X
        if not isinstance(X, pd.DataFrame):
            rows = _stacked(X)
            if y is None:
                raise InputError("A list of bags needs y, with a label for each bag.")
            if not isinstance(rows, pd.DataFrame):
                return Problem.from_bags(list(X), y)
            X, y = rows.assign(**{self.bag: np.repeat(np.arange(len(X)), [len(bag) for bag in X])}), np.asarray(y)
        return Problem.from_frame(self._labelled(X, y), bag=self.bag, label=self.label, instance=self.instance)

    def _labelled(self, frame: pd.DataFrame, y: Any) -> pd.DataFrame:
        """The table with its labels in `self.label`. `y` replaces such a column, which is never a feature."""
        present = [name for name in frame if str(name).strip().lower() == self.label.lower()]
        if y is None:
            y = frame[self._column(frame, self.label)]
        elif len(y) != len(frame):
            codes, ids = pd.factorize(frame[self._column(frame, self.bag)])
            if len(y) != len(ids):
                raise InputError(f"y has {len(y)} values, for {len(frame)} rows in {len(ids)} bags. Give one for each.")
            # A Series from groupby is sorted by bag id, which need not be the order of the table.
            by_id = isinstance(y, pd.Series) and ids.isin(y.index).all()
            y = np.asarray(y.loc[ids] if by_id else y)[codes]
        return frame.drop(columns=present).assign(**{self.label: np.asarray(y)})

    @staticmethod
    def _column(frame: pd.DataFrame, name: str) -> Any:
        column = Table.from_frame(frame).find(name)
        if column is None or column >= frame.shape[1]:
            raise InputError(f"The table has no column {name!r}. Add it, or give MIRRegressor the name that it has.")
        return frame.columns[column]


def _is_bags(X: Any) -> bool:
    return len(X) > 0 and np.ndim(next(iter(X))) == 2


def _stacked(bags: Any) -> Any:
    """All the instances, as a DataFrame if the bags are."""
    if not _is_bags(bags):
        raise InputError(
            "Give a list with an (instances, features) array for each bag, or a DataFrame with a bag column."
        )
    if empty := [number for number, bag in enumerate(bags, 1) if not len(bag)]:
        raise InputError(f"Bag {empty[0]} is empty. Give it an instance or remove it.")
    if all(isinstance(bag, pd.DataFrame) for bag in bags):
        return pd.concat(list(bags), ignore_index=True)
    return Problem.from_bags(list(bags), np.zeros(len(bags))).features
