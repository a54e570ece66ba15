import numpy as np
import pytest

from mirsolve import generate, generate_splits
from mirsolve.generators.synthetic import _neighbour_sampler


def quadratic_terms(vectors):
    first, second = np.triu_indices(32)
    return np.hstack([vectors, vectors[:, first] * vectors[:, second]])


def test_one_quadratic_labels_every_split_and_held_out_labels_carry_noise():
    exact = generate_splits("synthetic", bags=700, size=2, overlap=0.25, noise=0, held_out=500)
    train = exact["train"]
    model = np.linalg.lstsq(quadratic_terms(train.features[train.truth.primaries]), train.labels)[0]
    assert 0.8 < np.abs(model[:32]).max() <= 1
    assert 0.09 < np.abs(model[32:]).max() <= 0.1
    noisy = generate_splits("synthetic", bags=1, size=2, held_out=500)
    for name in ("validation", "test"):
        assert exact[name].n_rows == exact[name].n_bags == 500
        assert quadratic_terms(exact[name].features) @ model == pytest.approx(exact[name].labels)
    errors = quadratic_terms(noisy["test"].features) @ model - noisy["test"].labels
    assert errors.std() == pytest.approx(1, rel=0.1)


def test_instances_of_a_bag_are_correlated_by_the_unit_triangle():
    """With rows (1, 0) and (U, 1), the variances are 1 and 4/3, and the covariance is 1/2."""
    pairs = generate("synthetic", bags=3000, size=2, held_out=1).features.reshape(-1, 2, 32)
    assert pairs.var() == pytest.approx(7 / 6, rel=0.02)
    assert (pairs[:, 0] * pairs[:, 1]).mean() == pytest.approx(0.5, abs=0.02)


def test_neighbours_are_drawn_with_gaussian_weights():
    rng = np.random.default_rng(0)
    instances = np.linspace(-6, 6, 600)[:, None]
    drawn = _neighbour_sampler(instances, 2.0, rng)(np.full((10_000, 1), 250))
    assert instances[drawn].mean() == pytest.approx(instances[250, 0], abs=0.05)
    assert instances[drawn].var() == pytest.approx(2.0, rel=0.05)


def test_the_published_temperature_gives_the_published_overlap():
    problem = generate("synthetic", size=2, overlap=0.25, held_out=1)
    shared = (np.bincount(problem.instance_codes()) > 1).sum()
    assert problem.n_bags == 8000
    assert shared / problem.n_rows == pytest.approx(0.25, abs=0.02)
