import numpy as np
import pytest

from mirsolve import InputError, find_target
from mirsolve.targets.queries import SimulatedOracle


def jitter(rng, shape):
    return 10.0 ** rng.uniform(-16, -2, (shape[0], 1)) * rng.standard_normal(shape)


def on_a_sphere(rng, shape):
    points = rng.standard_normal(shape)
    return points / np.linalg.norm(points, axis=1, keepdims=True)


BAGS = {
    "ordinary": lambda rng, shape: rng.standard_normal(shape),
    "large": lambda rng, shape: 1000 * rng.standard_normal(shape) + 1e4,
    "tied": lambda rng, shape: rng.integers(2, size=shape).astype(float),
    "nearly tied": lambda rng, shape: rng.integers(2, size=shape) + jitter(rng, shape),
    "all equal": lambda rng, shape: np.ones(shape),
    "nearly equal": lambda rng, shape: 1 + jitter(rng, shape),
    "two clusters": lambda rng, shape: rng.integers(2, size=(shape[0], 1)) + jitter(rng, shape),
    "collinear": lambda rng, shape: np.outer(rng.standard_normal(shape[0]), rng.standard_normal(shape[1])),
    "spherical": on_a_sphere,
}


@pytest.mark.parametrize("kind", BAGS)
def test_the_target_is_recovered_in_few_queries(kind):
    rng = np.random.default_rng(0)
    shapes = [(1, 1), (1, 200), (50, 1), (50, 2), (50, 3), (50, 200), *rng.integers(1, (51, 201), (25, 2))]
    for shape in shapes:
        bag = BAGS[kind](rng, tuple(shape))
        for point in (10 * rng.standard_normal(shape[1]), bag[-1]):
            oracle = SimulatedOracle(bag, point)
            found = find_target(bag, oracle)
            assert np.linalg.norm(found.point - point) < 1e-6
            assert found.precise
            assert found.queries == oracle.queries <= shape[1] + 3


def test_a_coarse_oracle_is_reported():
    rng = np.random.default_rng(0)
    bag, point = rng.standard_normal((5, 10)), rng.standard_normal(10)
    oracle = SimulatedOracle(bag, point)
    with pytest.warns(RuntimeWarning, match="Precision was lost"):
        found = find_target(bag, lambda shift: round(oracle(shift), 3))
    assert not found.precise
    assert found.error == pytest.approx(np.linalg.norm(found.point - point), abs=1e-3)


@pytest.mark.parametrize(
    ("bag", "answer"),
    [([], 1), ([1, 2], 1), ([[np.nan]], 1), ([["a"]], 1), ([[1]], -1), ([[1]], None), ([[1]], np.inf)],
)
def test_bad_bags_and_answers_are_refused(bag, answer):
    with pytest.raises(InputError):
        find_target(bag, lambda shift: answer)
