"""Bounds and verdicts, against grids, sampled points and enumeration."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from mirsolve import Problem, generate, target, verify
from mirsolve.base.clock import Clock
from mirsolve.data.options import Options
from mirsolve.generators.target_sat import decode_assignment, target_sat_problem
from mirsolve.targets import boxes, consistency
from mirsolve.targets.box_bounds import Spheres, dive
from mirsolve.targets.links import Link
from mirsolve.targets.methods import STATED_LINKS
from mirsolve.targets.run import TargetRun
from mirsolve.targets.space import PointSpace

FORMULAS = {
    "distance": lambda d: d,
    "exponential": lambda d: np.exp(-d),
    "lennard-jones": lambda d: 2 * (1 + d) ** -6.0 - (1 + d) ** -12.0,
}


def errors_at(problem, points, link="distance", scale=1.0):
    distances = np.linalg.norm(points[:, None] - problem.features, axis=2)
    return FORMULAS[link](np.minimum.reduceat(distances, problem.offsets[:-1], axis=1) / scale) - problem.labels


def bare_run(problem, tolerance, link="distance"):
    """A run that no search has prepared, so that the proof has to find the point itself."""
    return TargetRun(problem, Link(link), tolerance, Options(threads=1), Clock(60))


def decide(run, method):
    if method == "bnb":
        boxes.decide(run, PointSpace.of(run.problem.features), run.clock)
    else:
        consistency.decide(run, method, run.clock)


@pytest.mark.parametrize("minimax", [False, True])
@pytest.mark.parametrize("link", STATED_LINKS)
def test_no_point_of_a_box_beats_its_bound(link, minimax):
    rng, shares = np.random.default_rng(0), []
    for seed in range(300):
        width, scale = int(rng.integers(1, 4)), rng.uniform(0.5, 4)
        sizes = {"bags": int(rng.integers(1, 8)), "size": int(rng.integers(1, 4)), "features": width}
        problem = generate("target", noise=0.4, link=link, link_scale=scale, seed=seed, **sizes)
        centre, half = rng.standard_normal(width), 10 ** rng.uniform(-2.5, 0.3) * rng.uniform(0.5, 1, width)
        spheres = Spheres(
            problem.features, problem.offsets, problem.labels, Link(link).kind, scale, minimax, 1e-14, 0.0
        )
        stack = np.tile(np.concatenate([centre, half, [0.0]]), (2, 1))
        dive(spheres, stack, 1, np.inf, 0.0, 1, np.empty(width))
        errors = errors_at(problem, centre + half * rng.uniform(-1.5, 1.5, (300, width)).clip(-1, 1), link, scale)
        least = (np.abs(errors).max(axis=1) if minimax else (errors**2).sum(axis=1)).min()
        assert stack[0, -1] <= least
        shares.append(stack[0, -1] / least)
    assert np.median(shares) > 0.9


@pytest.mark.parametrize("link", STATED_LINKS)
@pytest.mark.parametrize(("width", "steps"), [(1, 4000), (2, 150), (3, 36)])
def test_noisy_problems_end_optimal_and_agree_with_a_grid(link, width, steps):
    unit = np.array(list(itertools.product(np.linspace(-1, 1, steps), repeat=width)))
    for seed in range(2):
        problem = generate("target", bags=10, size=3, features=width, noise=0.2, link=link, link_scale=2.0, seed=seed)
        result = target(problem, link=link, link_scale=2.0, threads=1 + seed)
        assert (result.status, result.consistent) == ("optimal", False)
        assert verify(problem, result) == []
        grid = 4 * unit
        for zoom in (0.4, 0.02, None):
            losses = (errors_at(problem, grid, link, 2.0) ** 2).mean(axis=1)
            assert result.lower_bound <= losses.min()
            grid = zoom and grid[losses.argmin()] + zoom * unit
        assert result.objective == pytest.approx(losses.min(), rel=0.01)


@pytest.mark.parametrize("method", ["bnb", "highs", "cpsat"])
def test_a_problem_with_a_consistent_point_is_never_refuted(method):
    rng = np.random.default_rng(1)
    for seed in range(12):
        link, tolerance = STATED_LINKS[seed % 3], 10 ** rng.uniform(-7, -2)
        problem = generate(
            "target", bags=int(rng.integers(1, 10)), size=2, features=1 + seed // 4, link=link, seed=seed
        )
        # Every label is off by nearly all of the tolerance.
        problem = replace(problem, labels=problem.labels + 0.95 * tolerance * rng.choice((-1, 1), problem.n_bags))
        run = bare_run(problem, tolerance, link)
        decide(run, method)
        assert not run.refuted
        assert np.abs(errors_at(problem, run.witness.point[None], link)).max() <= tolerance


@pytest.mark.parametrize("method", ["bnb", "highs", "cpsat"])
@pytest.mark.parametrize(
    ("bags", "labels"),
    [
        ([[[0, 0]], [[3, 0]]], [1, 1]),  # The spheres do not meet: s must be at least |t|^2.
        ([[[0, 0]], [[1, 0]], [[0, 1]]], [5, 5, 5]),  # The lifted point is above the paraboloid.
        ([[[0, 0]], [[2, 0], [0.1, 0]]], [1, 2]),  # A rival instance is always nearer.
    ],
)
def test_contradictions_of_each_kind_are_refuted(method, bags, labels):
    run = bare_run(Problem.from_bags(bags, labels), 1e-5)
    decide(run, method)
    assert run.refuted
    assert run.witness is None


@pytest.mark.parametrize("method", ["auto", "bnb", "highs", "cpsat"])
def test_formulas_are_decided_as_enumeration_decides_them(method):
    rng, verdicts = np.random.default_rng(2), set()
    count = 4 if method == "bnb" else 8
    values = np.array(list(itertools.product((-1, 1), repeat=count)))
    for _ in range(6):
        clauses = [(rng.permutation(count)[:3] + 1) * rng.choice((-1, 1), 3) for _ in range(round(5.3 * count))]
        satisfiable = np.all([(values[:, abs(c) - 1] == np.sign(c)).any(axis=1) for c in clauses], axis=0).any()
        result = target(target_sat_problem(count, [c.tolist() for c in clauses]), method, threads=1, gap=0.1)
        assert result.consistent == satisfiable
        verdicts.add(result.consistent)
        if satisfiable:
            truth = decode_assignment(result.point)
            assert all(any(truth[abs(literal)] == (literal > 0) for literal in clause) for clause in clauses)
    assert verdicts == {True, False}


def test_the_verdict_turns_at_the_least_largest_error():
    # Least squares leaves an error of 0.75, but one point is within 0.5 of every label.
    problem = Problem.from_bags([[[0.0]]] * 4, [2, 2, 2, 3])
    assert target(problem, tolerance=0.49).consistent is False
    result = target(problem, tolerance=0.51)
    assert (result.consistent, result.status) == (True, "feasible")
    assert result.largest_error <= 0.51
    assert result.lower_bound == pytest.approx(0.1875, rel=1e-3)
    assert verify(problem, result) == []


def test_instances_in_a_plane_of_a_large_space_are_proved():
    problem = generate("target", bags=30, features=3, noise=0.1)
    flat = replace(problem, features=problem.features * [1, 1, 0])
    turned = flat.features @ np.linalg.qr(np.random.default_rng(0).standard_normal((40, 3)))[0].T + 5
    result = target(Problem.from_bags(np.split(turned, problem.offsets[1:-1]), problem.labels))
    assert result.status == "optimal"
    assert result.objective == pytest.approx(target(flat).objective, rel=2e-4)


def test_an_optimum_far_outside_the_data_is_found():
    problem = generate("target", bags=20, features=2)
    far = np.array([[300.0, -400.0]])
    labels = problem.labels + errors_at(problem, far)[0] + 0.01 * np.random.default_rng(0).standard_normal(20)
    result = target(replace(problem, labels=labels), "bnb")
    assert result.status == "optimal"
    assert list(result.point.values()) == pytest.approx(far[0], rel=0.02)
