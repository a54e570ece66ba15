import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from mirsolve.base.arrays import bag_of_rows, offsets_from_sizes, rows_of_bags
from mirsolve.engine.assignment import CrowdedBagsError, assign, match


@pytest.mark.parametrize("decimals", [0, 1, 12])
def test_matching_agrees_with_the_dense_method_or_names_crowded_bags(decimals):
    random = np.random.default_rng(decimals)
    feasible = 0
    for _ in range(400):
        bags = random.integers(1, 25)
        pool = bags + random.integers(0, 6)
        members = [random.permutation(pool)[: random.integers(1, 9)] for _ in range(bags)]
        offsets, instances = offsets_from_sizes(list(map(len, members))), np.concatenate(members)
        costs = np.round(random.exponential(size=len(instances)), decimals)
        dense = np.full((bags, pool), 1e6)
        dense[bag_of_rows(offsets), instances] = costs
        optimum = dense[linear_sum_assignment(dense)].sum()
        if optimum >= 1e6:
            with pytest.raises(CrowdedBagsError) as caught:
                match(costs, offsets, instances)
            assert len(set(instances[rows_of_bags(caught.value.bags, offsets)[0]])) == len(caught.value.bags) - 1
            continue
        feasible += 1
        primaries, prices = match(costs, offsets, instances)
        assert list(bag_of_rows(offsets)[primaries]) == list(range(bags))
        assert len(set(instances[primaries])) == bags
        assert prices.min() >= -1e-12
        dual = np.minimum.reduceat(costs + prices[instances], offsets[:-1]).sum() - prices.sum()
        assert [costs[primaries].sum(), dual] == pytest.approx([optimum] * 2, abs=1e-9)
    assert 100 < feasible < 400


def test_without_instances_each_bag_takes_its_first_cheapest_row():
    assert list(assign(np.array([2.0, 0, 0, 5, 3, 1]), np.array([0, 3, 4, 6]), np.empty(0, np.int64))) == [1, 3, 5]
