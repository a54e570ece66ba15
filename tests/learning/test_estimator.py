import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import mirsolve
from mirsolve import MIRRegressor


@pytest.fixture(scope="module")
def problem():
    return mirsolve.generate("planted", bags=200, size=4, min_size=2, features=2, overlap=0.2)


@pytest.fixture
def bags(problem):
    return np.split(problem.features, problem.offsets[1:-1])


@pytest.fixture
def table(problem):
    owners = np.repeat(np.arange(problem.n_bags), problem.sizes)
    frame = pd.DataFrame(problem.features, columns=["a", "b"])
    frame = frame.assign(bag=owners, label=problem.labels[owners], instance=problem.instance_ids)
    return frame.sample(frac=1, random_state=0)


def test_lists_of_bags(problem, bags):
    model = MIRRegressor().fit(bags, problem.labels)
    assert model.estimator_.coef_ == pytest.approx(problem.truth.coefficients, abs=0.03)
    assert model.noise_ == pytest.approx(0.1, rel=0.25)
    assert np.mean(model.primaries_ + problem.offsets[:-1] == problem.truth.primaries) > 0.8
    assert model.predict(bags[:2]) == pytest.approx([model.predict(bag).mean() for bag in bags[:2]])
    assert model.predict(problem) == pytest.approx(model.predict(bags))
    assert model.set_params(aggregate="max").predict(bags[:1]) == pytest.approx([model.predict(bags[0]).max()])


def test_every_way_to_give_labels_with_a_table(problem, table):
    bare = table.drop(columns="label")
    by_bag = table.groupby("bag")["label"]
    for X, y in (
        (table, None),
        (table, table["label"]),
        (bare, by_bag.first()),
        (bare, table.drop_duplicates("bag")["label"].to_numpy()),
        ([part[["a", "b"]] for _, part in table.groupby("bag")], problem.labels),
    ):
        model = MIRRegressor().fit(X, y)
        assert model.estimator_.coef_ == pytest.approx(problem.truth.coefficients, abs=0.03)
        assert model.score(X, y) > 0.85
        assert model.predict(table[["b", "a"]]) == pytest.approx(model.predict(table[["a", "b"]].to_numpy()))


def test_model_selection(problem, bags, table):
    model = MIRRegressor(make_pipeline(StandardScaler(), Ridge()), max_rounds=10, folds=2)
    assert clone(model).get_params()["estimator__ridge__alpha"] == 1
    search = GridSearchCV(model, {"estimator__ridge__alpha": [1e4, 0.1]}, cv=2).fit(bags, problem.labels)
    assert search.best_params_ == {"estimator__ridge__alpha": 0.1}
    assert not hasattr(model.estimator[-1], "coef_")
    scores = cross_val_score(MIRRegressor(), table, table["label"], groups=table["bag"], cv=GroupKFold(2))
    assert scores.min() > 0.85


@pytest.mark.parametrize(
    "estimator",
    [HistGradientBoostingRegressor(max_iter=15, learning_rate=0.3, max_depth=2), DecisionTreeRegressor(max_depth=3)],
)
def test_trees_beat_copying_the_label(estimator):
    random = np.random.default_rng(0)
    features = random.normal(size=(400, 4, 2))
    values = np.sign(features[..., 0]) * 2
    labels, rows = values[:, 0] + 0.3 * random.normal(size=400), features.reshape(-1, 2)
    with threadpool_limits(1):
        ours = MIRRegressor(estimator, max_rounds=10, folds=2).fit(features, labels).predict(rows)
        naive = clone(estimator).fit(rows, labels.repeat(4)).predict(rows)
    assert np.mean((ours - values.ravel()) ** 2) < 0.2 * np.mean((naive - values.ravel()) ** 2)


def test_injective_primaries_are_distinct(problem):
    model = MIRRegressor(injective=True).fit(problem)
    assert len(set(problem.instance_ids[problem.offsets[:-1] + model.primaries_])) == problem.n_bags


def test_faults_are_named(problem, bags, table):
    for model, X, y, words in (
        (MIRRegressor(KNeighborsRegressor()), bags, problem.labels, "takes no sample weights"),
        (MIRRegressor(), problem.features, problem.labels, "array for each bag"),
        (MIRRegressor(), table, [1, 2], "y has 2 values"),
        (MIRRegressor(injective=True), bags, problem.labels, "same-features"),
        (MIRRegressor(folds=1), bags, problem.labels, "folds"),
    ):
        with pytest.raises(mirsolve.InputError, match=words):
            model.fit(X, y)
