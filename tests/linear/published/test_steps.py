import numpy as np
import pytest

from mirsolve.base.arrays import offsets_from_sizes
from mirsolve.engine.training.bags import LabelledBags
from mirsolve.engine.training.baselines import prune
from mirsolve.engine.training.settings import Penalties
from mirsolve.engine.training.wtd_assign import Minibatch, weighted_loss


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("term", range(4))
def test_each_terms_gradient_matches_differences(power, term):
    random = np.random.default_rng(term)
    offsets = offsets_from_sizes([1, 3, 2, 4, 2])
    batch = Minibatch(random.normal(size=5), offsets, power, random.permutation(12) % 7, random.random(7))
    penalties = Penalties(*(1.7 * np.eye(4)[term]))
    point = random.normal(size=24)

    def loss(values):
        return weighted_loss(batch, values[:12], values[12:], penalties)

    differences = [(loss(point + step)[0] - loss(point - step)[0]) / 2e-6 for step in 1e-6 * np.eye(24)]
    assert np.abs(differences).max() > 0.01
    assert np.concatenate(loss(point)[1:]) == pytest.approx(differences, abs=1e-7)


def test_the_four_terms_by_hand():
    # Weights 1/2, 1/2 and 3/4. The last two rows are one instance.
    batch = Minibatch(np.array([1.0, 2.0]), np.array([0, 2, 3]), 2, np.array([0, 1, 1]), np.zeros(2))
    logits, predictions = np.log([1, 1, 3]), np.array([0.0, 4.0, 4.0])
    entropy = (2 * np.log(2) - 0.75 * np.log(0.75) - 0.25 * np.log(0.25)) / 3
    terms = [weighted_loss(batch, predictions, logits, Penalties(*row))[0] for row in np.eye(4)]
    assert terms == pytest.approx([entropy, 0.25 / 2, 0.25 / 2, (1 + 4) / 2])


def test_pruning_drops_the_farthest_from_the_median():
    class Identity:
        def predict(self, features):
            return features[:, 0]

        def fit_mean_predictions(self, features, labels, offsets):
            assert (len(features), len(labels)) == (offsets[-1], 3)

    values = np.array([0.0, 9, 1, 3, 5, -8, 2, 1])
    bags = LabelledBags(values[:, None], np.zeros(3), np.array([0, 4, 5, 8]), np.empty(0, np.int64))
    rounds = [values[rows].tolist() for rows in prune(bags, Identity(), np.random.default_rng(0))]
    assert rounds[1] == [0, 1, 3, 5, 2, 1]
    assert rounds[2][:3] == [0, 1, 5]
    assert list(map(len, rounds)) == [8, 6, 4, 3]
