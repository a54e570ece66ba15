import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from learning.linkage import SLOPES, linked_table

import mirsolve
from mirsolve import InputError, MIRRegressor, Problem


def problem_of(table, **roles):
    return Problem.from_frame(table, features=["a", "b"], **roles)


def slopes(model):
    return np.array([model.coefficients["a"], model.coefficients["b"]])


def least_squares(table):
    return np.linalg.lstsq(table[["a", "b"]].assign(one=1.0), table["label"])[0][:2]


@pytest.mark.parametrize(("confidence", "injective"), [(1, True), (3, True), (0.3, False)])
def test_scores_of_any_confidence_give_the_true_links_slopes_and_calibrated_probabilities(confidence, injective):
    table = linked_table(0, blocks=1000, confidence=confidence)
    model = mirsolve.fit(problem_of(table, score="score"), injective=injective)
    assert slopes(model) == pytest.approx(least_squares(table[table["true"]]), abs=0.02)
    assert model.unmatched_share == pytest.approx(1 - table["true"].sum() / 2000, abs=0.03)
    assert (model.regularisation, model.noise) == (0, pytest.approx(0.5, rel=0.06))
    links = model.to_frame()
    fifths = (table["true"] - links["probability"]).groupby((5 * links["probability"]).clip(upper=4).astype(int))
    assert fifths.mean().abs().max() < 0.08
    totals = links.groupby("bag")["probability"].sum() + links.groupby("bag")["unmatched_probability"].first()
    assert totals.to_numpy() == pytest.approx(1)
    lacking = [entry for entry in model.assignment if entry["instance"] is None]
    assert len(lacking) > 300
    assert all(
        entry["prediction"] is None and entry["probability"] == entry["unmatched_probability"] for entry in lacking
    )
    if injective:
        assert links[links["primary"]]["instance"].is_unique
    else:
        assert all(entry["probability"] >= max(entry["probabilities"]) for entry in model.assignment)


def test_scores_that_add_up_to_one_are_not_sharpened():
    table = linked_table(1, blocks=1000, missing=0, noise=2)
    odds = table["score"] / (1 - table["score"])
    table["score"] = odds / odds.groupby(table["bag"]).transform("sum")
    model = mirsolve.fit(problem_of(table, score="score"), unmatched=False)
    right = np.mean([entry["instance"] for entry in model.assignment] == table[table["true"]]["instance"].astype(str))
    assert np.mean([entry["probability"] for entry in model.assignment]) == pytest.approx(right, abs=0.04)
    assert model.unmatched_share == 0


@pytest.mark.parametrize("options", [{"score": "score"}, {}])
def test_standard_errors_match_the_spread_of_the_estimates(options):
    tables = [linked_table(seed, blocks=200) for seed in range(25)]
    models = [
        mirsolve.fit(problem_of(table, **options), unmatched=True, injective=True, held_out=0) for table in tables
    ]
    errors = np.array([(slopes(model) - SLOPES) / list(model.standard_errors.values()) for model in models])
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(1, abs=0.22)
    low, high = models[0].intervals["a"]
    assert (high - low) / 2 == pytest.approx(1.96 * models[0].standard_errors["a"], rel=0.02)


def test_singletons_give_least_squares_and_its_robust_errors():
    table = linked_table(0, blocks=100).query("true").assign(label=lambda rows: rows["label"] * np.exp(rows["a"] / 2))
    model = mirsolve.fit(problem_of(table))
    design = table[["a", "b"]].assign(one=1.0).to_numpy()
    solver = np.linalg.pinv(design)
    residuals = table["label"].to_numpy() - design @ solver @ table["label"]
    assert [*slopes(model), model.intercept] == pytest.approx(solver @ table["label"], abs=1e-5)
    robust = np.sqrt(solver**2 @ residuals**2)
    assert [*model.standard_errors.values(), model.intercept_standard_error] == pytest.approx(robust, rel=0.03)


def test_missing_primaries_do_not_flatten_the_slopes():
    problem = problem_of(linked_table(2, noise=0.2))
    asked, unasked, refused = (mirsolve.fit(problem, unmatched=choice) for choice in (True, None, False))
    assert slopes(asked) == pytest.approx(SLOPES, abs=0.05)
    assert asked.unmatched_share == pytest.approx(0.25, abs=0.06)
    assert slopes(unasked) == pytest.approx(SLOPES, abs=0.05)
    assert "--unmatched" in unasked.notes[0]
    assert all(entry["instance"] is not None for model in (unasked, refused) for entry in model.assignment)
    assert (asked.format_version, unasked.format_version, refused.notes) == (2, 1, [])


def test_unmatched_labels_of_another_kind_are_set_aside():
    table = linked_table(3, noise=0.2)
    table["label"] += 6 * ~table.groupby("bag")["true"].transform("any")
    model = mirsolve.fit(problem_of(table), unmatched=True)
    assert [*slopes(model), model.intercept] == pytest.approx([*SLOPES, 0], abs=0.06)


def test_skewed_noise_is_learned():
    table = linked_table(4, blocks=1500, missing=0, noise=lambda random, shape: 0.5 * random.lognormal(size=shape))
    model = mirsolve.fit(problem_of(table), unmatched=False)
    assert model.criterion == "likelihood"
    assert slopes(model) == pytest.approx(SLOPES, abs=0.09)


def test_a_weight_counts_as_copies_and_zero_as_absence():
    table = linked_table(5, missing=0, blocks=150)
    table["w"] = table["bag"] % 3
    table.loc[table["w"] == 0, "label"] = 1e6
    table.loc[table["w"] == 2, "label"] += 0.3 * table["a"].where(table["true"]).groupby(table["bag"]).transform("max")
    copies = pd.concat([table.query("w > 0"), table.query("w == 2").assign(bag=lambda rows: rows["bag"] + 1000)])
    weighted, scaled = (mirsolve.fit(problem_of(table.assign(w=unit * table["w"]), weight="w")) for unit in (1, 1e4))
    assert slopes(weighted) == pytest.approx(slopes(mirsolve.fit(problem_of(copies))), abs=0.005)
    assert scaled.standard_errors == pytest.approx(weighted.standard_errors)
    assert len(weighted.assignment) == 300


def test_known_links_are_kept_and_narrow_the_intervals():
    table = linked_table(6, noise=1.5)
    open_model = mirsolve.fit(problem_of(table), unmatched=True, injective=True)
    table["known"] = table["true"].astype(object).where(table["bag"] % 2 == 0)
    model = mirsolve.fit(problem_of(table, known="known"), unmatched=True, injective=True)
    links, checked = model.to_frame(), table["known"].notna()
    assert links["probability"][checked].tolist() == pytest.approx((1.0 * table["true"][checked]).tolist())
    assert links["primary"][checked].tolist() == table["true"][checked].tolist()
    assert not links["probability"][~checked & table["instance"].isin(table["instance"][checked & table["true"]])].any()
    assert model.standard_errors["a"] < 0.7 * open_model.standard_errors["a"]
    with pytest.raises(InputError, match="--unmatched"):
        mirsolve.fit(problem_of(table, known="known"))


@pytest.mark.parametrize("method", ["em", "pir", "wtd-assign"])
def test_all_links_known_is_least_squares_on_them(method):
    table = linked_table(7, missing=0, blocks=100)
    model = mirsolve.fit(problem_of(table, known="true"), method=method, regularisation=0)
    assert slopes(model) == pytest.approx(least_squares(table[table["true"]]), abs=0.01)


@pytest.mark.parametrize("model", ["quadratic", "mlp", "estimator"])
def test_every_model_uses_scores_weights_and_unmatched_bags(model):
    table = linked_table(8, curve=0.6, noise=0.3).assign(w=1.0)
    if model == "estimator":
        table["square"] = table["b"] ** 2
        fitted = MIRRegressor(score="score", weight="w", injective=True).fit(table.drop(columns="true"))
        share = fitted.unmatched_share_
        assert np.mean(fitted.primaries_ == -1) == pytest.approx(0.25, abs=0.06)
    else:
        settings = {"hidden": 32, "epochs": 16, "learning_rate": 0.02, "regularisation": 0.1} if model == "mlp" else {}
        fitted = mirsolve.fit(problem_of(table, score="score", weight="w"), model=model, injective=True, **settings)
        share = fitted.unmatched_share
    assert np.mean((fitted.predict(table) - table[["a", "b"]] @ SLOPES - 0.6 * table["b"] ** 2) ** 2) < 0.04
    assert share == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize(("pooling", "model"), [("max", "linear"), ("min", "quadratic"), ("max", "mlp"), ("min", None)])
def test_pooling_finds_the_planted_model(pooling, model):
    random = np.random.default_rng(0)
    features = random.normal(size=(500, 8, 3))
    values = features @ [1, -2, 0.5]
    pooled = getattr(values, pooling)(axis=1)
    problem = Problem.from_bags(features, pooled + 0.3 * random.normal(size=500))
    if model is None:
        assert MIRRegressor(pooling=pooling).fit(problem).predict(features) == pytest.approx(pooled, abs=0.2)
        return
    settings = {"hidden": 16, "epochs": 20, "learning_rate": 0.02, "regularisation": 0.1} if model == "mlp" else {}
    fitted = mirsolve.fit(problem, model=model, pooling=pooling, **settings)
    assert np.mean(([entry["prediction"] for entry in fitted.assignment] - pooled) ** 2) < 0.02 * pooled.var()
    assert fitted.format_version == 2
    if model == "linear":
        assert all(low < true < high for true, (low, high) in zip([1, -2, 0.5], fitted.intervals.values(), strict=True))


def test_pooling_with_unmatched_bags_and_shared_instances():
    random = np.random.default_rng(1)
    features, members = random.normal(size=(4000, 2)), np.array([random.choice(4000, 5, False) for _ in range(600)])
    labels = (features @ SLOPES)[members].max(axis=1) + 0.1 * random.normal(size=600)
    labels[:150] = labels[149::-1]
    problem = Problem.from_bags(features[members], labels, instance_ids=members)
    model = mirsolve.fit(problem, pooling="max", unmatched=True, injective=True)
    assert list(model.coefficients.values()) == pytest.approx(SLOPES, abs=0.03)
    assert model.unmatched_share == pytest.approx(0.25, abs=0.05)
    assert pd.Series([entry["instance"] for entry in model.assignment]).dropna().is_unique


def test_a_model_with_unmatched_bags_is_saved_whole(tmp_path):
    problem = problem_of(linked_table(0, blocks=40), score="score")
    model = mirsolve.fit(problem)
    model.save(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    assert mirsolve.Model.load(tmp_path / "model.json") == model
    assert "unmatched bag" in [points.get_label() for points in model.plot(problem).axes[0].collections]
    assert model.to_frame()["bag"].dtype == np.int64


@pytest.mark.parametrize(
    ("roles", "options", "words"),
    [
        ({"cost": "score"}, {}, "Use solve"),
        ({"score": "score"}, {"method": "pir"}, "--method em"),
        ({}, {"method": "aggmir", "unmatched": True}, "--method em"),
        ({"score": "score"}, {"pooling": "max"}, "--pooling primary"),
        ({}, {"pooling": "mean"}, "Choose from"),
        ({}, {"base": {"a": "1"}}, "categorical"),
    ],
)
def test_what_cannot_be_honoured_is_refused(roles, options, words):
    with pytest.raises(InputError, match=words):
        mirsolve.fit(problem_of(linked_table(0, blocks=5), **roles), **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scores", [0.0, 1.0, 0.5, "true"])
@pytest.mark.parametrize("count", [1, 3, 60])
def test_degenerate_scores_and_few_bags_give_finite_models(scores, count):
    table = linked_table(0, blocks=30).query("bag < @count")
    problem = problem_of(table)
    problem = replace(problem, scores=table["true"] * 1.0 if scores == "true" else np.full(len(table), scores))
    for injective in (False, True):
        json.loads(mirsolve.fit(problem, injective=injective).to_json(), parse_constant=pytest.fail)


def test_skewed_labels_are_linked_by_their_ranks():
    errors = []
    for seed in range(12):
        table = linked_table(seed, blocks=500).assign(label=lambda rows: np.exp(0.4 * rows["label"]))
        model = mirsolve.fit(problem_of(table), unmatched=True, injective=True, held_out=0 if seed else None)
        assert "skewed" in model.notes[0]
        assert model.unmatched_share == pytest.approx(0.25, abs=0.1)
        # By Stein's lemma, the population's slopes are those of the logarithm, times the mean label.
        expected = 0.4 * SLOPES * np.exp(0.08 * (SLOPES @ SLOPES + 0.25))
        errors.append((slopes(model) - expected) / list(model.standard_errors.values()))
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("unmatched", [None, True])
def test_noise_does_not_collapse_onto_a_heap_of_labels(unmatched):
    table = linked_table(0, blocks=700, missing=0, noise=1.5)
    table["label"] = table["label"].clip(upper=2.3)
    model = mirsolve.fit(problem_of(table), unmatched=unmatched)
    assert slopes(model) == pytest.approx(least_squares(table[table["true"]]), abs=0.3)
    assert model.noise > 0.8


def test_two_bags_with_one_known_primary_are_named():
    table = linked_table(0, blocks=5).assign(known=lambda rows: rows["instance"] % 4 == 0)
    with pytest.raises(InputError, match="same known primary"):
        mirsolve.fit(problem_of(table, known="known"), injective=True, unmatched=True)
