import numpy as np
import pytest

import mirsolve
from mirsolve.cli.summary import summary


def models(result):
    every = [result.coefficients, *(other["coefficients"] for other in result.alternatives)]
    return np.array(sorted(list(each.values()) for each in every))


def symmetric(images, bags=40, noise=0.1, seed=0, shift=0.0):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(bags, 2))
    labels = rows @ [1.0, 2.0] + noise * random.normal(size=bags)
    return mirsolve.Problem.from_bags([random.permutation(images(row)) + shift for row in rows], labels)


def opposite(row):
    return [row, -row]


@pytest.mark.parametrize("keywords", [{}, {"loss": "l1"}, {"coef_bound": 5.0}, {"ridge": 1e-4}], ids=str)
@pytest.mark.parametrize(("bags", "noise"), [(12, 0.03), (12, 0.0), (1000, 0.1)])
def test_opposite_instances_show_both_signs(bags, noise, keywords):
    result = mirsolve.solve(symmetric(opposite, bags, noise), intercept=False, **keywords)
    assert models(result) == pytest.approx(np.array([[-1, -2], [1, 2]]), abs=0.1)
    assert result.alternatives[0]["objective"] == pytest.approx(result.objective, rel=1e-4, abs=1e-12)
    assert "not unique" in summary(result)


@pytest.mark.parametrize(
    ("images", "shift", "expected"),
    [
        (opposite, 7.0, [[-1, -2], [1, 2]]),
        (lambda row: [row, row * [1, -1]], 0.0, [[1, -2], [1, 2]]),
        (lambda row: [row, row[::-1]], 0.0, [[1, 2], [2, 1]]),
        # No mirror image of the coefficients: the search itself must meet this one.
        (lambda row: [row, [3 * row[1], row[0] / 3]], 0.0, [[2 / 3, 3], [1, 2]]),
    ],
)
def test_other_symmetries(images, shift, expected):
    assert models(mirsolve.solve(symmetric(images, shift=shift))) == pytest.approx(np.array(expected), abs=0.1)


def test_a_tie_is_found_among_many_bags_where_no_start_meets_it():
    problem = symmetric(lambda row: [row, [3 * row[1], row[0] / 3]], bags=1000)
    assert models(mirsolve.solve(problem)) == pytest.approx(np.array([[2 / 3, 3], [1, 2]]), abs=0.1)


def test_a_bound_rules_the_mirror_image_out():
    assert not mirsolve.solve(symmetric(opposite), intercept=False, bounds={"x1": (0, None)}).alternatives


@pytest.mark.parametrize("seed", range(5))
def test_a_clear_optimum_has_none(seed):
    result = mirsolve.solve(mirsolve.generate("planted", bags=100, features=3, seed=seed), within=0.05)
    assert result.alternatives == []
    assert "not unique" not in summary(result)


def test_within_reaches_a_worse_basin():
    problem = symmetric(lambda row: [row, -row + 0.03 * np.sin(50 * row)])
    assert not mirsolve.solve(problem, intercept=False).alternatives
    result = mirsolve.solve(problem, intercept=False, within=1.0)
    assert models(result)[0] == pytest.approx([-1, -2], abs=0.2)
    assert all(result.objective < other["objective"] <= 2 * result.objective for other in result.alternatives)
