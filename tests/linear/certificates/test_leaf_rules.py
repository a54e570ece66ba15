"""Each rule of the checker, on boxes that are known to hold a solution just below the bound."""

import numpy as np
import pytest
from awkward import awkward_problem, random_terms

import mirsolve
from mirsolve import Problem
from mirsolve.engine.assignment import match
from mirsolve.engine.certificates import statement_of
from mirsolve.engine.checker.archive import UnprovedError, read
from mirsolve.engine.checker.boxes import BALL, COUNT, PLANE, BoxTree
from mirsolve.engine.checker.part import Part
from mirsolve.engine.checker.statement import rows_of

LEAVES = 400


def part_of(problem, path, **options):
    result = mirsolve.solve(problem, certificate=path, threads=1, **options)
    return Part(rows_of(statement_of(problem, result.minimised)), read(path).parts[-1])


def matched(part, point):
    """The loss at (1, w), its primaries, and prices that prove them the best."""
    losses = np.abs(part.a @ point) ** part.power + part.costs
    instances = np.repeat(np.arange(len(part.sizes)), part.sizes) if part.instances is None else part.instances
    primaries, prices = match(losses, np.append(part.starts, len(losses)), instances)
    return losses[primaries].sum(), primaries, prices[: 0 if part.instances is None else None]


def closed_around(part, action, point, prices, target, random):
    """For boxes of many sizes that hold the point, with hints that aim at it: which the rule closes."""
    scales = random.choice([1.0, 0.3, 0.01], LEAVES)
    inside = np.outer(point, scales)
    widths = 10.0 ** random.uniform(-9, 0.3, LEAVES) * random.random((2, *inside.shape)) ** 3 * scales
    low, high = inside - widths[0], inside + widths[1]
    low[0] = low[0].clip(0)
    steps = (2 * inside - low - high) / (high - low + 1e-300)
    hints = np.column_stack([1 / scales if part.power == 2 else np.full(LEAVES, 6.0), steps.T])
    part.claim = part.claim._replace(nodes=np.zeros((LEAVES, 3), int), hints=hints, multipliers=prices)
    part.target = target
    with np.errstate(all="ignore"):
        return BoxTree(part, []).closed(action, np.arange(LEAVES), low[:, :, None], high[:, :, None])


@pytest.mark.parametrize("seed", range(12))
def test_planes_and_counting_close_no_box_with_a_lower_loss_in_it(seed, only, path):
    random, loss, injective = np.random.default_rng(seed), ("l2", "l1")[seed % 2], seed % 3 == 0
    problem = awkward_problem(seed, ["gaussian", "gaussian"], bags=15, shared=injective).problem
    problem, terms = random_terms(problem, random, loss, ["cost", "weight", "unmatched", "ridge"][: seed % 5])
    only("boxes")
    part = part_of(problem, path, loss=loss, injective=injective, **terms)
    for distance in (0.0, 0.01, 1.0):
        point = np.append(1.0, distance * random.normal(size=part.axes - 1))
        value, _, prices = matched(part, point)
        for action in (PLANE, COUNT):
            assert not closed_around(part, action, point, prices, value * (1 + 1e-12), random).any()
            assert closed_around(part, action, point, prices, value * 0.99, random).any()


def pool(seed, size=8):
    random = np.random.default_rng(seed)
    features = random.normal(size=(size, 2))
    labels = features @ [1.0, -0.5] + 0.2 * random.normal(size=size)
    return Problem.from_bags([features] * size, labels, instance_ids=[range(size)] * size)


@pytest.mark.parametrize("seed", range(4))
def test_no_ball_closes_a_box_that_holds_the_fit_of_some_primaries(seed, only, path):
    only("boxes")
    part, random = part_of(pool(seed), path, injective=True), np.random.default_rng(seed)
    assert (part.claim.nodes[:, 0] == BALL).any()
    for _ in range(5):
        rows = part.a[matched(part, np.append(1.0, random.normal(size=3)))[1]]
        point = np.append(1.0, np.linalg.lstsq(rows[:, 1:], -rows[:, 0])[0])
        own, (value, _, prices) = ((rows @ point) ** 2).sum(), matched(part, point)
        assert not closed_around(part, BALL, point, prices, own * (1 + 1e-12), random).any()
        assert closed_around(part, BALL, point, prices, value * 0.99, random).any()


@pytest.mark.parametrize("options", [{"loss": "l1", "injective": True}, {}, {"injective": True, "coef_bound": 9.0}])
def test_balls_are_refused_where_an_optimum_need_be_no_least_squares_fit_of_distinct_rows(options, only, path):
    only("boxes")
    part = part_of(awkward_problem(0, ["gaussian"], bags=8, shared=True).problem, path, **options)
    point = np.eye(part.axes)[0]
    with pytest.raises(UnprovedError, match="balls do not apply"):
        closed_around(part, BALL, point, matched(part, point)[2], 0.0, np.random.default_rng(0))
