import itertools

import numpy as np
import pytest

from mirsolve.base.arrays import offsets_from_sizes
from mirsolve.learning.links import blocks
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.marginals import Marginals, scaled_odds


def enumerated(bags, logs, values):
    """The log-sum over assignments, the links' probabilities, and their covariances with the sum of the values."""
    choices = [
        [*range(a, b), *[None] * int(free)]
        for a, b, free in zip(bags.offsets, bags.offsets[1:], bags.optional, strict=False)
    ]
    chosen = [[row for row in rows if row is not None] for rows in itertools.product(*choices)]
    chosen = [rows for rows in chosen if not bags.injective or len(set(bags.instances[rows])) == len(rows)]
    links = np.array([np.isin(np.arange(len(logs)), rows) for rows in chosen], float)
    odds = np.exp(links @ logs)
    probabilities = odds @ links / odds.sum()
    return np.log(odds.sum()), probabilities, (odds / odds.sum() * (links @ values)) @ (links - probabilities)


def check(instances, sizes, seed):
    random, offsets = np.random.default_rng(seed), offsets_from_sizes(sizes)
    plain = LinkedBags.plain(np.empty((offsets[-1], 0)), np.zeros(len(sizes)), offsets, instances)
    bags = LinkedBags(**{**vars(plain), "optional": random.random(len(sizes)) < 0.5})
    logs, values = 2 * random.normal(size=(2, offsets[-1]))
    log_sum, probabilities, covariances = enumerated(bags, logs, values)
    marginals, odds = Marginals(bags), scaled_odds(bags, logs[None], 0.0)[0]
    assert marginals.settle(odds) == pytest.approx(probabilities, abs=1e-4)
    assert marginals.log_sum(odds) == pytest.approx(log_sum, abs=1e-4)
    assert marginals.covariances(odds, values[None])[0] == pytest.approx(covariances, abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_small_blocks_are_summed_exactly(seed):
    random = np.random.default_rng(seed)
    pools = [random.permutation(4)[:size] for size in (4, 3, 4)] + [4 + random.permutation(2) for _ in range(2)]
    check(np.concatenate([*pools, [6, 7]]), [4, 3, 4, 2, 2, 2], seed)
    check(None, [3, 1, 2], seed)


@pytest.mark.parametrize("seed", range(3))
def test_belief_propagation_is_exact_on_a_tree(seed, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_BAGS", 1)
    check(np.array([0, 1, 1, 2, 2, 3, 4, 2, 5]), [2, 2, 3, 2], seed)
