import numpy as np
import pytest

from mirsolve import InputError, generate
from mirsolve.base.arrays import bag_of_rows


def residuals(problem):
    truth = problem.truth
    return problem.labels - problem.features[truth.primaries] @ truth.coefficients - truth.intercept


def test_noise_is_a_share_of_the_signal():
    problem = generate("planted", bags=5000, features=7, noise=0.3)
    assert np.linalg.norm(problem.truth.coefficients) == pytest.approx(1)
    assert residuals(problem).std() == pytest.approx(0.3, rel=0.05)


def test_outliers_spoil_the_share_of_labels_asked_for():
    errors = residuals(generate("planted", bags=1000, noise=0, outliers=0.2))
    spoilt = errors[np.abs(errors) > 1e-9]
    assert len(spoilt) == 200
    assert spoilt.std() == pytest.approx(10, rel=0.2)


def test_ragged_bags_take_every_size():
    assert set(generate("planted", bags=200, size=5, min_size=2).sizes) == {2, 3, 4, 5}


@pytest.mark.parametrize("overlap", [0, 0.1, 0.25, 1])
def test_overlap_is_the_share_of_instances_in_several_bags(overlap):
    uses = np.bincount(generate("planted", bags=500, size=6, overlap=overlap).instance_codes())
    assert (uses > 1).mean() == pytest.approx(overlap, abs=1e-3)


def test_a_full_pool_is_a_shuffled_regression():
    problem = generate("planted", bags=12, size=12, pool=12)
    codes = problem.instance_codes()
    assert (np.sort(codes.reshape(12, 12)) == np.arange(12)).all()
    assert sorted(codes[problem.truth.primaries]) == list(range(12))


def test_small_crowded_problems_are_sound_or_refused():
    rng = np.random.default_rng(0)
    made = 0
    for seed in range(300):
        bags, size = rng.integers(1, 9, 2)
        sharing = {"overlap": rng.random()} if seed % 2 else {"pool": rng.integers(6, 12)}
        try:
            problem = generate("planted", bags=bags, size=size, min_size=rng.integers(size) + 1, seed=seed, **sharing)
        except InputError:
            continue
        made += 1
        codes = problem.instance_codes()
        assert len(set(codes[problem.truth.primaries])) == bags
        assert len(set(zip(bag_of_rows(problem.offsets), codes, strict=True))) == problem.n_rows
    assert made > 200
