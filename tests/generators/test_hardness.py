"""The lemmas of Chauhan et al., sections 4.1 and A.2 to A.5."""

import itertools

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mirsolve import generate
from mirsolve.generators.label_cover import folding_basis, planted_cover

SOUNDNESS = 0.02 * (1 - 1 / np.sqrt(np.pi))


def loss(problem, coefficients, intercept=0.0):
    errors = (problem.features @ coefficients + intercept).reshape(-1, 2) - problem.labels[:, None]
    return (errors**2).min(axis=1).mean()


def least_loss_along(problem, direction):
    unit = direction / np.linalg.norm(direction)
    grid = itertools.product(np.linspace(0, 2, 21), (-1, -0.5, -0.2, 0, 0.2, 0.5, 1))
    return min(loss(problem, scale * unit, intercept) for scale, intercept in grid)


def test_the_whole_test_has_each_vector_first_with_each_label():
    problem = generate("dictatorship", dimension=5)
    assert len({(*x, label) for x, label in zip(problem.features[::2], problem.labels, strict=True)}) == 64
    assert problem.n_bags == 64
    assert (problem.features[::2] == -problem.features[1::2]).all()
    assert set(problem.features.ravel()) == set(problem.labels) == {-1, 1}


@pytest.mark.parametrize("rescale", [0, 0.1])
def test_every_dictator_has_zero_loss(rescale):
    problem = generate("dictatorship", dimension=10, rescale=rescale)
    assert [loss(problem, dictator) for dictator in np.eye(10)] == [0] * 10


@pytest.mark.parametrize("rescale", [0, 0.1])
def test_regular_regressors_stay_above_the_constant(rescale):
    problem = generate("dictatorship", dimension=10, rescale=rescale)
    rng = np.random.default_rng(0)
    for direction in (np.ones(10), *(rng.uniform(0.5, 1, (5, 10)) * rng.choice((-1, 1), (5, 10)))):
        assert least_loss_along(problem, direction) > SOUNDNESS


def test_soundness_holds_where_the_lemma_says_more_than_nothing():
    """Lemma 4.3 subtracts the regularity, here 1/sqrt(K), which is below the constant only for K above 13,000."""
    problem = generate("dictatorship", dimension=16_000, bags=40)
    assert least_loss_along(problem, np.ones(16_000)) > SOUNDNESS


@pytest.mark.parametrize("family", ["dictatorship", "label-cover"])
def test_only_rescaling_makes_an_injective_assignment_possible(family):
    plain, rescaled = generate(family), generate(family, rescale=0.2)
    assert (plain.instance_codes() == plain.with_same_features().instance_codes()).all()
    assert 2 * len(set(plain.instance_ids)) <= plain.n_bags
    assert len(set(rescaled.instance_ids)) == len(np.unique(rescaled.features, axis=0)) == rescaled.n_rows
    factors = rescaled.labels / plain.labels
    assert 0.9 < factors.min() < factors.max() <= 1
    assert np.allclose(rescaled.features, plain.features * np.repeat(factors, 2)[:, None])


def test_vectors_that_folding_makes_equal_are_one_instance():
    """Bijective projections tie every vertex's coordinates to the first's, leaving at most 2^3 vectors."""
    problem = generate("label-cover", vertices=6, labels=3, edge_labels=3, degree=2)
    assert len(set(problem.instance_ids)) == len(np.unique(problem.features.round(6), axis=0)) <= 8


@pytest.mark.parametrize(("vertices", "degree"), [(3, 2), (4, 3), (5, 4), (8, 3), (20, 3), (11, 6), (12, 7)])
def test_the_planted_cover_is_regular_connected_and_satisfied(vertices, degree):
    cover = planted_cover(vertices, 5, 3, degree, np.random.default_rng(0))
    graph = coo_array((np.ones(len(cover.edges)), cover.edges.T), shape=(vertices, vertices))
    adjacency = (graph + graph.T).toarray()
    assert adjacency.max() == 1
    assert (adjacency.sum(axis=0) == degree).all()
    assert connected_components(adjacency)[0] == 1
    for (u, v), (from_u, from_v) in zip(cover.edges, cover.projections, strict=True):
        assert from_u[cover.labelling[u]] == from_v[cover.labelling[v]]


@pytest.mark.parametrize("seed", range(3))
def test_folding_keeps_exactly_the_labellings_that_satisfy_every_edge(seed):
    rng = np.random.default_rng(seed)
    cover = planted_cover(4, 4, 2, 3, rng)
    basis = folding_basis(cover, rng).reshape(16, -1)
    assert np.allclose(basis.T @ basis, np.eye(basis.shape[1]))
    for labelling in itertools.product(range(4), repeat=4):
        indicator = np.eye(4)[list(labelling)].ravel()
        ends = zip(cover.edges, cover.projections, strict=True)
        satisfied = all(from_u[labelling[u]] == from_v[labelling[v]] for (u, v), (from_u, from_v) in ends)
        assert np.allclose(basis @ (basis.T @ indicator), indicator) == satisfied


def test_random_regressors_stay_above_the_constant_after_folding():
    problem = generate("label-cover", vertices=20, labels=6)
    assert problem.n_bags == 20 * 2**7
    assert loss(problem, problem.truth.coefficients) < 1e-24
    for direction in np.random.default_rng(0).standard_normal((20, problem.n_features)):
        assert loss(problem, direction * np.sqrt(20) / np.linalg.norm(direction)) > SOUNDNESS
