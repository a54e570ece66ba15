import itertools
import json
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from tiny import KINDS, tiny_problem

import mirsolve
from mirsolve.base.clock import Clock
from mirsolve.learning.forms import evaluate
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.network import NetworkLearner
from mirsolve.learning.scores import score
from mirsolve.learning.settings import METHODS, MODELS
from mirsolve.learning.theory import instance_error_bound

SMALL = {"hidden": 32, "epochs": 25, "learning_rate": 0.02}


def planted(**changes):
    return mirsolve.generate("planted", **{"bags": 400, "size": 4, "features": 3, "noise": 0.2} | changes)


def curved(bags, seed=0):
    random = np.random.default_rng(seed)
    features = random.normal(size=(bags, 3, 2))
    values = features[..., 0] + 0.5 * features[..., 1] ** 2
    problem = mirsolve.Problem.from_bags(features, values[:, 0] + 0.1 * random.normal(size=bags))
    return problem, values.ravel()


def test_linear_em_recovers_model_noise_and_calibrated_probabilities():
    problem = planted(bags=2000, min_size=1)
    model = mirsolve.fit(problem)
    assert list(model.coefficients.values()) == pytest.approx(problem.truth.coefficients, abs=0.03)
    assert model.intercept == pytest.approx(problem.truth.intercept, abs=0.03)
    assert model.noise == pytest.approx(0.2, rel=0.1)
    assert model.criterion == "likelihood"
    table = model.to_frame()
    assert table["instance"].tolist() == problem.instance_ids.tolist()
    assert table.groupby("bag")["probability"].sum().to_numpy() == pytest.approx(1)
    right = table["primary"].to_numpy()[problem.truth.primaries].mean()
    assert table["probability"][table["primary"]].mean() == pytest.approx(right, abs=0.03)


def test_exact_labels_in_odd_units_are_fitted_exactly():
    problem = planted(noise=0)
    problem = replace(problem, features=problem.features * [1e6, 1e-4, 1] + 1e3, labels=problem.labels * 1e-5 + 7)
    predictions = mirsolve.fit(problem).predict(problem.features[problem.truth.primaries])
    assert predictions == pytest.approx(problem.labels, abs=1e-9)


@pytest.mark.parametrize(
    ("model", "settings"), [("quadratic", {}), ("mlp", SMALL), ("mlp", SMALL | {"activation": "relu"})]
)
def test_curved_models_learn_a_curve(model, settings):
    problem, values = curved(600)
    fitted = mirsolve.fit(problem, model=model, **settings)
    assert np.mean((fitted.predict(problem.features) - values) ** 2) < 0.03 * values.var()


@pytest.mark.parametrize(("model", "method"), list(itertools.product(MODELS, METHODS)))
def test_every_method_trains_every_model(model, method, tmp_path):
    problem = planted(bags=200, size=2, min_size=1, overlap=0.2)
    settings = {"hidden": 16, "epochs": 2 if method == "pir" else 15, "learning_rate": 0.02} if model == "mlp" else {}
    settings |= {"epochs": 30} if method == "wtd-assign" else {}
    fitted = mirsolve.fit(problem, model=model, method=method, injective=True, regularisation=1, **settings)
    truth = problem.features @ problem.truth.coefficients + problem.truth.intercept
    assert np.mean((fitted.predict(problem.features) - truth) ** 2) < 0.4
    assert len({entry["instance"] for entry in fitted.assignment}) == problem.n_bags
    fitted.save(tmp_path / "model.json")
    loaded = mirsolve.Model.load(tmp_path / "model.json")
    assert loaded.predict(problem.features).tolist() == fitted.predict(problem.features).tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_structures_give_finite_models(kind):
    for model, settings in (("linear", {}), ("quadratic", {"held_out": 0}), ("mlp", {"hidden": 4, "epochs": 3})):
        fitted = mirsolve.fit(tiny_problem(kind, 0, shared=True), model=model, injective=True, **settings)
        json.loads(fitted.to_json(), parse_constant=pytest.fail)
        assert sum(sum(entry["probabilities"]) for entry in fitted.assignment) == pytest.approx(len(fitted.assignment))


def test_two_valued_labels_do_not_fool_the_likelihood():
    random = np.random.default_rng(0)
    features = np.concatenate([random.random((1000, 10, 1)) < 0.5, random.normal(size=(1000, 10, 1))], axis=2)
    chances = 0.5 + 0.1 * features[..., 1]
    problem = mirsolve.Problem.from_bags(features, random.random(1000) < chances[:, 0])
    # The likelihood is highest when the irrelevant 0/1 feature is given a coefficient of 1.
    assert abs(mirsolve.fit(problem, held_out=0, regularisation=0.1).coefficients["x1"]) > 0.9
    model = mirsolve.fit(problem)
    assert model.criterion == "bag means"
    assert np.mean((model.predict(problem.features) - chances.ravel()) ** 2) < 0.01


def test_scores_are_r_squared_for_bags_of_one():
    labels, noise = np.random.default_rng(0).normal(size=(2, 50))
    scores = score(labels + 0.5 * noise, LinkedBags.plain(np.empty((50, 0)), labels, np.arange(51)))
    assert [scores.likelihood, scores.means] == pytest.approx([1 - np.mean(0.25 * noise**2) / labels.var()] * 2)


@pytest.mark.parametrize("activation", ["smooth", "relu"])
def test_the_network_steps_against_its_gradient(activation):
    random = np.random.default_rng(0)
    inputs, slopes = random.normal(size=(20, 3)), random.normal(size=20)
    learner = NetworkLearner(
        inputs, random, Clock(1), hidden=5, activation=activation, rate=1e-3, decay=0, epochs=1, batches=1
    )

    def flat():
        return np.concatenate([part.ravel() for part in learner.arrays], dtype=float)

    def loss(values):
        return slopes @ evaluate((values[:15].reshape(3, 5), values[15:20], values[20]), inputs, activation)

    before = flat()
    learner.trace(inputs)[1](slopes, 1.0)
    rises = [loss(before + step) - loss(before - step) for step in 1e-6 * np.eye(21)]
    assert np.sign(before - flat()).tolist() == np.sign(rises).tolist()


def test_seeded_and_blind_to_the_truth():
    problem = planted(bags=100)
    first, second, other = (
        mirsolve.fit(source, model="mlp", hidden=8, epochs=3, seed=seed)
        for source, seed in ((problem, 1), (replace(problem, truth=None), 1), (problem, 2))
    )
    assert first.weights == second.weights != other.weights


@pytest.mark.parametrize(("model", "method"), list(itertools.product(("linear", "mlp"), METHODS)))
def test_no_time_still_gives_a_model(model, method):
    fitted = mirsolve.fit(planted(bags=50), model=model, method=method, time_limit=0)
    assert fitted.stop_reason == "time limit"
    assert len(fitted.assignment) == 50


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": "cubic"}, "Choose from"),
        ({"hidden": 8}, "no setting 'hidden'"),
        ({"model": "mlp", "hidden": 0}, "--hidden"),
        ({"held_out": 0.9}, "--held-out"),
        ({"regularisation": float("nan")}, "--regularisation"),
        ({"seed": -1}, "--seed"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(mirsolve.InputError, match=words):
        mirsolve.fit(planted(bags=10), **options)


def test_a_saved_network_predicts_without_the_training_libraries(tmp_path):
    model = mirsolve.fit(planted(bags=30), model="mlp", hidden=4, epochs=2)
    model.save(tmp_path / "model.json")
    code = (
        "import sys, mirsolve; sys.modules.update(numba=None, sklearn=None);"
        "print(mirsolve.Model.load(sys.argv[1]).predict([[1, 2, 3]])[0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model.json"])
    assert float(printed) == pytest.approx(model.predict([[1, 2, 3]])[0])


def test_the_corollary_by_hand():
    assert instance_error_bound(2**-9, 2) == pytest.approx(0.5)
    assert instance_error_bound(1 / 16, 1, 2) == pytest.approx(8)


def test_an_interrupt_keeps_the_best_trial():
    problem = planted()
    model = mirsolve.fit(problem, on_progress=lambda _: signal.raise_signal(signal.SIGINT))
    assert model.stop_reason == "interrupt"
    assert list(model.coefficients.values()) == pytest.approx(problem.truth.coefficients, abs=0.1)


def test_many_bags_continue_from_trial_to_trial_to_the_same_model():
    problem = planted(bags=6000)
    continued = mirsolve.fit(problem, regularisation=1)
    assert continued.coefficients == pytest.approx(mirsolve.fit(problem, held_out=0).coefficients, abs=1e-3)
