import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from learning.linkage import linked_table
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import mirsolve
from mirsolve import BagKFold, MIRRegressor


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


def test_labels_beside_a_problem_are_used(problem):
    doubled = MIRRegressor().fit(problem, 2 * problem.labels[:, None])
    assert doubled.estimator_.coef_ == pytest.approx(2 * problem.truth.coefficients, abs=0.06)
    with pytest.raises(mirsolve.InputError, match="y has 2 values"):
        MIRRegressor().fit(problem, [1, 2])


def test_a_series_with_the_default_index_is_refused_where_ids_could_be_meant(table):
    in_order = pd.Series(table.drop_duplicates("bag")["label"].to_numpy())
    with pytest.raises(mirsolve.InputError, match="default index"):
        MIRRegressor().fit(table.drop(columns="label"), in_order)
    renamed = table.drop(columns="label").assign(bag=table["bag"] + 1000)
    assert MIRRegressor().fit(renamed, in_order).held_out_score_ > 0.85


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_selects_columns_by_name(problem, table, routing):
    table["colour"] = np.where(table["b"] > 0, "red", "blue")
    columns = make_column_transformer((StandardScaler(), ["b", "a"]), (OneHotEncoder(), ["colour"]))
    with config_context(enable_metadata_routing=routing):
        model = MIRRegressor(make_pipeline(columns, Ridge()), max_rounds=15, folds=2).fit(table)
        assert cross_val_score(model, table, table["label"], cv=BagKFold(2, together=False)).min() > 0.85
    assert model.feature_names_in_.tolist() == model.estimator_.feature_names_in_.tolist() == ["a", "b", "colour"]
    assert not hasattr(
        MIRRegressor(max_rounds=1).fit(problem.features[:90].reshape(30, 3, 2), range(30)), "feature_names_in_"
    )


def test_other_data_frames_are_read_by_name(table):
    arrow = pa.Table.from_pandas(table, preserve_index=False)
    model = MIRRegressor().fit(arrow)
    assert model.predict(arrow.select(["b", "a"])) == pytest.approx(model.predict(table))
    bags = [pa.table({"b": [1.0, 0.0], "a": [0.0, 0.0]}), pa.table({"a": [1.0], "b": [0.0]})]
    assert model.predict(bags) == pytest.approx(model.estimator_.predict([[0, 0.5], [1, 0]]))
    assert model.score(arrow) == pytest.approx(model.score(table))


def test_the_score_column_is_a_parameter_like_any_other(table):
    model = clone(MIRRegressor(score="p")).set_params(score="q", folds=2)
    assert (model.get_params()["score"], repr(model)) == ("q", "MIRRegressor(folds=2, score='q')")
    assert model.fit(table.assign(q=0.3)).score(table.assign(q=0.3)) > 0.8
    assert model.feature_names_in_.tolist() == ["a", "b"]


def test_sample_weights_weigh_bags(problem, bags):
    weights, labels = np.arange(200) < 150, np.where(np.arange(200) < 150, problem.labels, -problem.labels)
    model = MIRRegressor().fit(bags, labels, sample_weight=weights)
    assert model.estimator_.coef_ == pytest.approx(problem.truth.coefficients, abs=0.03)
    assert model.score(bags, labels, sample_weight=weights) > 0.85 > model.score(bags, labels)


def test_folds_keep_bags_whole_and_blocks_together():
    table = linked_table(0, blocks=30).sample(frac=1, random_state=0)
    tested = []
    for train, test in BagKFold(3).split(table):
        for column in ("bag", "instance"):
            assert not set(table[column].iloc[train]) & set(table[column].iloc[test])
        tested.append(test)
    assert sorted(np.concatenate(tested)) == list(range(240))
    assert list(map(len, tested)) == [80] * 3
    problem = mirsolve.Problem.from_frame(table)
    for train, test in BagKFold(3).split(problem):
        assert not set(problem.select(train).instance_ids) & set(problem.select(test).instance_ids)
    with pytest.raises(mirsolve.InputError, match="together=False"):
        next(BagKFold(3).split(table.assign(instance=table["instance"] % 4)))
