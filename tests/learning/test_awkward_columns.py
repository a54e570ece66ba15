from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mirsolve
from mirsolve import Problem

FAULTS = Path(__file__).parent / "faults"


def planted(**changes):
    return mirsolve.generate("planted", **{"bags": 300, "size": 3, "features": 2, "noise": 0.1} | changes)


def test_a_missing_code_in_the_sample_file():
    model = mirsolve.fit(mirsolve.read(FAULTS / "missing-code.csv"))
    assert list(model.coefficients.values()) == pytest.approx([2, 1], abs=0.05)
    assert model.held_out_score > 0.8
    assert "missing value" in model.notes[0]


@pytest.mark.parametrize(("code", "count"), [(50, 1), (-9999, 40), (1e20, 2)])
@pytest.mark.parametrize("model", ["linear", "quadratic"])
def test_wild_cells_in_rows_that_are_not_primary(code, count, model):
    problem = planted()
    features, others = problem.features.copy(), np.setdiff1d(np.arange(problem.n_rows), problem.truth.primaries)
    features[np.random.default_rng(0).choice(others, count, replace=False), 0] = code
    fitted = mirsolve.fit(replace(problem, features=features), model=model)
    truth = problem.features @ problem.truth.coefficients + problem.truth.intercept
    assert np.mean((fitted.predict(problem.features) - truth) ** 2) < 0.002


def test_a_long_tail_of_genuine_values_is_kept():
    random = np.random.default_rng(0)
    features = np.stack([random.lognormal(0, 2, (300, 3)), random.normal(size=(300, 3))], axis=2)
    model = mirsolve.fit(Problem.from_bags(features, features[:, 0] @ [0.1, 1] + 0.1 * random.normal(size=300)))
    assert list(model.coefficients.values()) == pytest.approx([0.1, 1], rel=0.03)


@pytest.mark.parametrize("options", [{}, {"method": "pir"}, {"model": "quadratic"}])
def test_a_year_and_its_square(options):
    assert mirsolve.fit(mirsolve.read(FAULTS / "years-squared.csv"), **options).held_out_score > 0.9


@pytest.mark.parametrize("size", [1, 3])
def test_a_year_with_its_square_and_cube(size):
    random = np.random.default_rng(0)
    years = random.integers(2000, 2025, (300, size, 1))
    labels = ((years[:, 0, 0] - 2010) / 10) ** 3 + 0.02 * random.normal(size=300)
    model = mirsolve.fit(Problem.from_bags(years ** np.arange(1.0, 4), labels))
    assert model.intervals["x3"][0] < 1e-3 < model.intervals["x3"][1] < 1.02e-3


def test_a_column_that_differs_only_by_rounding_is_constant():
    problem = planted()
    column = np.where(np.arange(problem.n_rows) % 2, 0.3, 0.1 + 0.2)
    model = mirsolve.fit(replace(problem, features=np.c_[problem.features, column], feature_names=("a", "b", "c")))
    assert (model.coefficients["c"], model.standard_errors["c"], model.intervals["c"]) == (0, None, None)
    assert model.standard_errors["a"] > 0


def test_a_copy_of_a_column_leaves_both_without_standard_errors():
    problem = planted()
    features = np.c_[problem.features, 3 * problem.features[:, 0] + 1]
    model = mirsolve.fit(replace(problem, features=features, feature_names=("a", "b", "c")))
    assert [error is None for error in model.standard_errors.values()] == [True, False, True]


def test_few_bags_a_feature_start_from_the_least_loss():
    problem = planted(bags=70, features=12, size=4, noise=0.02, seed=1)
    model = mirsolve.fit(problem, threads=1)
    assert list(model.coefficients.values()) == pytest.approx(problem.truth.coefficients, abs=0.02)


def test_labels_that_mean_nothing_are_said_to():
    problem = planted(bags=200, features=30, size=5)
    model = mirsolve.fit(replace(problem, labels=np.random.default_rng(0).normal(size=200)), time_limit=1)
    text = " ".join(model.summary().split())
    assert "no better than a constant" in text
    assert "cannot be told apart" in text


def test_base_levels_agree_with_solve():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"bag": np.arange(600) // 2, "x": random.normal(size=600), "c": random.choice([*"pqr"], 600)})
    values = table["x"] + table["c"].map({"p": 3, "q": 1, "r": 0})
    problem = Problem.from_frame(
        table.assign(label=(values[::2] + 0.05 * random.normal(size=300)).repeat(2).to_numpy())
    )
    for base, expected, zero in ((None, [1, 3, 1, 0], "c=r"), ({"c": "p"}, [1, 0, -2, -3], "c=p")):
        model, result = mirsolve.fit(problem, base=base), mirsolve.solve(problem, method="search", base=base, threads=1)
        assert list(model.coefficients.values()) == pytest.approx(expected, abs=0.02)
        assert model.coefficients == pytest.approx(result.coefficients, abs=0.01)
        assert model.intercept == pytest.approx(result.intercept, abs=0.01)
        assert (model.coefficients[zero], model.standard_errors[zero]) == (0, 0)
        assert model.standard_errors["c=q"] == pytest.approx(0.05 * (2 / 100) ** 0.5, rel=0.25)
        assert mirsolve.MIRRegressor(base=base).fit(problem).estimator_.coef_ == pytest.approx(expected, abs=0.03)
