import numpy as np
import pytest
from awkward import random_terms
from blocked import SHAPES, blocked_problem
from runs import new_run

import mirsolve
from mirsolve.engine.assignment import best_primaries, is_mostly_sorted, match

SORTABLE = {"square", "spare rows", "label's column", "label's column and spare rows", "unmatched"}


@pytest.mark.parametrize("loss", ["l2", "l1"])
@pytest.mark.parametrize("shape", [shape for shape in SHAPES if "ridge" not in shape])
def test_sorting_finds_the_cheapest_matching_where_it_applies(shape, loss):
    random, (layout, terms) = np.random.default_rng(0), SHAPES[shape]
    problem = blocked_problem(random, [1, 2, 3, 30, 7], ["gaussian", "counts"], **layout)[0]
    problem, keywords = random_terms(problem, random, loss, terms)
    bags = new_run(problem, injective=True, loss=loss, **keywords).bags
    assert is_mostly_sorted(bags) == (shape in SORTABLE)
    for beta in random.normal(size=(10, bags.width)) * (random.random((10, bags.width)) < 0.7):
        (primaries, least), losses = best_primaries(bags, beta), bags.losses(beta)
        assert (np.searchsorted(bags.offsets, primaries, "right") == np.arange(bags.n_bags) + 1).all()
        assert len(set(bags.instances[primaries])) == bags.n_bags
        assert least == pytest.approx(losses[primaries].sum())
        assert least == pytest.approx(losses[match(losses, bags.offsets, bags.instances)[0]].sum())


def test_a_crowded_block_beside_a_pool_is_named():
    members = [list(range(6))] * 6 + [[6, 7]] * 3
    problem = mirsolve.Problem.from_bags([np.c_[rows] ** 2.0 for rows in members], np.arange(9.0), instance_ids=members)
    result = mirsolve.solve(problem, injective=True)
    assert (result.status, result.crowded_bags) == ("infeasible", list(problem.bag_ids[6:]))


@pytest.mark.parametrize("shape", [{"blocks": 1, "size": 60, "noise": 0.01}, {"blocks": 400, "size": 4, "labels": 3}])
def test_search_reaches_the_optimum_of_pools_and_blocks(shape):
    problem = mirsolve.generate("blocks", features=3, seed=1, **shape)
    found, proved = (mirsolve.solve(problem, method=method, injective=True, threads=1) for method in ("search", "bnb"))
    assert proved.status == "optimal"
    assert found.objective == pytest.approx(proved.objective, rel=2e-4)
