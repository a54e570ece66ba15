"""Raw bounds and verdicts on columns as real tables have them, against planted points."""

from dataclasses import replace

import numpy as np
import pytest

from mirsolve import Problem, target, verify
from mirsolve.base.clock import Clock
from mirsolve.data.options import Options
from mirsolve.targets import boxes, consistency
from mirsolve.targets.links import Link
from mirsolve.targets.methods import STATED_LINKS
from mirsolve.targets.model import evaluate
from mirsolve.targets.run import TargetRun
from mirsolve.targets.space import PointSpace

# Each changes the first column. Its last entry is the planted point's.
COLUMNS = {
    "timestamps": lambda x, rng: 1.7e9 + x,
    "timestamps with gaps": lambda x, rng: filled(1.7e9 + x, -9999.0, rng),
    "huge offset": lambda x, rng: 1e13 + x,
    "tiny values": lambda x, rng: 1e-18 * x,
    "p-values": lambda x, rng: np.exp(-300 * x**2),
    "fill values": lambda x, rng: filled(x, 1e20, rng),
    "largest fill values": lambda x, rng: filled(x, -9.97e36, rng),
    "missing codes": lambda x, rng: filled(x, -9999.0, rng),
    "strong feature": lambda x, rng: 1e3 * x,
    "last digit": lambda x, rng: np.where(x > 0, 0.3, 0.1 + 0.2),
    "huge constant": lambda x, rng: np.full(len(x), 1.7e18),
}


def filled(column, value, rng):
    """Some of the bags get the value in their first row."""
    rows = 3 * rng.choice(len(column) // 3, 2, replace=False)
    return np.where(np.isin(np.arange(len(column)), rows), value, column)


def planted(kind, seed, link, noise, width=3, bags=15):
    rng = np.random.default_rng([seed, list(COLUMNS).index(kind)])
    rows = rng.standard_normal((3 * bags + 1, width))
    rows[:, 0] = COLUMNS[kind](rows[:, 0], rng)
    link = Link(link, 1e3 if kind == "strong feature" else 2.0)
    distances = np.linalg.norm(rows[:-1] - rows[-1], axis=1).reshape(bags, 3).min(axis=1)
    labels = link(distances) + noise * rng.uniform(-1, 1, bags)
    return Problem.from_bags(np.split(rows[:-1], bags), labels), link, rows[-1]


def bare_run(problem, link, tolerance, seconds=20):
    return TargetRun(problem, link, tolerance, Options(threads=1), Clock(seconds))


@pytest.mark.parametrize("kind", COLUMNS)
def test_the_box_search_proves_a_bound_that_no_known_point_beats(kind):
    for seed, name in enumerate(STATED_LINKS):
        problem, link, point = planted(kind, seed, name, noise=0.02)
        run = bare_run(problem, link, 0.0)
        boxes.PointSearch(run, PointSpace.of(problem.features), run.clock, minimax=False).finish()
        assert run.bound <= min(evaluate(problem, link, point).loss, run.best.loss)
        # There, neighbouring floats are too far apart to come within the gap of the best real point.
        assert run.proved or kind in ("huge constant", "huge offset")


@pytest.mark.parametrize("method", ["bnb", "highs", "cpsat"])
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_planted_point_is_never_ruled_out(kind, method):
    for seed, (name, noise) in enumerate(zip(STATED_LINKS, (0.0, 1e-3, 1e-7), strict=True)):
        problem, link, point = planted(kind, seed, name, noise, width=2, bags=6)
        run = bare_run(problem, link, evaluate(problem, link, point).largest_error)
        run.polish = lambda point: None  # A point that is found would hide a proof that goes wrong.
        if method == "bnb":
            boxes.decide(run, PointSpace.of(problem.features), run.clock.part(0.1))
        else:
            consistency.decide(run, method, run.clock.part(0.1))
        assert not run.refuted


@pytest.mark.parametrize("method", ["auto", "highs"])
@pytest.mark.parametrize("kind", COLUMNS)
def test_verdicts_are_reached(kind, method):
    for noise, consistent in ((0.0, True), (0.1, False)):
        problem, link, _ = planted(kind, 3, "distance", noise)
        assert target(problem, method, link_scale=link.scale, threads=1).consistent is consistent


@pytest.mark.parametrize("kind", [kind for kind in COLUMNS if kind != "huge offset"])
def test_labels_without_noise_are_an_exact_fit(kind):
    for seed, name in enumerate(STATED_LINKS):
        problem, link, _ = planted(kind, seed, name, noise=0.0)
        result = target(problem, link=name, link_scale=link.scale, threads=1)
        assert (result.status, result.gap, verify(problem, result)) == ("optimal", 0, [])


@pytest.mark.parametrize("digits", [8, 12, 15])
def test_a_table_written_with_few_digits_is_an_exact_fit(digits):
    problem, link, _ = planted("missing codes", 0, "distance", noise=0.0, width=12, bags=60)
    written = np.vectorize(lambda value: float(f"{value:.{digits}g}"))
    problem = replace(problem, features=written(problem.features), labels=written(problem.labels))
    assert target(problem, link_scale=link.scale).status == "optimal"


def test_a_strong_feature_does_not_make_noise_an_exact_fit():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((30, 1, 1)) * 1e7
    problem = Problem.from_bags(rows, np.abs(rows.ravel() - 5.0) + 0.1 * rng.standard_normal(30))
    assert (target(problem, "search").status, target(problem, "search").gap) == ("feasible", 1)
    result = target(problem)
    assert result.status == "optimal"
    assert result.lower_bound == pytest.approx(result.objective, rel=1e-4)


def test_noise_near_the_rounding_ends_the_proof_at_the_precision_limit():
    problem, link, point = planted("tiny values", 0, "distance", noise=1e-12)
    result = target(problem, link_scale=link.scale, threads=1, time_limit=10)
    assert (result.consistent, result.stop_reason) == (True, "precision limit")
    assert 0.5 * result.objective < result.lower_bound <= evaluate(problem, link, point).loss
