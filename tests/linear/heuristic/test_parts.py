from collections import deque
from fractions import Fraction

import numpy as np
import pytest
from runs import new_run, plain_bags
from scipy.optimize import linear_sum_assignment

from mirsolve import Problem
from mirsolve.base.arrays import bag_of_rows
from mirsolve.base.clock import Clock
from mirsolve.engine.assignment import match
from mirsolve.generators.planted import planted
from mirsolve.linear.heuristic.e_step import e_step
from mirsolve.linear.heuristic.local import swap, swap_prices
from mirsolve.linear.refit.descent import Solution, descend, evaluate, refit
from mirsolve.linear.refit.large_fits import approach_fit
from mirsolve.linear.refit.least_absolute import fit_deviations
from mirsolve.linear.refit.least_squares import fit_squares


def loss_of(bags, primaries, beta):
    return (np.abs(bags.targets[primaries] - bags.features[primaries] @ beta) ** bags.power).sum()


def singletons(features, labels, power, limit=np.inf):
    offsets, limits = np.arange(len(labels) + 1), np.full(features.shape[1], limit)
    return plain_bags(features, labels, offsets, power)._replace(lower=-limits, upper=limits), offsets[:-1]


def test_swap_prices_equal_the_change_that_a_refit_gives():
    bags = new_run(planted(bags=15, size=4, min_size=1, features=4)).bags
    primaries = bags.offsets[:-1]
    beta = refit(bags, primaries)
    before, changes = loss_of(bags, primaries, beta), []
    for row, bag in enumerate(bag_of_rows(bags.offsets)):
        changed = primaries.copy()
        changed[bag] = row
        changes.append(loss_of(bags, changed, refit(bags, changed)) - before)
    assert swap_prices(bags, Solution(before, beta, primaries)) == pytest.approx(changes, abs=1e-6)


@pytest.mark.parametrize("loss", ["l2", "l1"])
@pytest.mark.parametrize("seed", range(3))
def test_no_swap_or_exchange_improves_on_an_injective_local_search(loss, seed):
    bags = new_run(planted(bags=14, size=4, features=4, pool=18, seed=seed), loss=loss, injective=True).bags
    start = descend(bags, evaluate(bags, np.zeros(bags.width)), Clock(60))
    best = deque(swap(bags, start, len(bags.features), Clock(60)), maxlen=1)[0]
    assert len(set(bags.instances[best.primaries])) == 14
    for row, bag in enumerate(bag_of_rows(bags.offsets)):
        if bags.instances[row] not in bags.instances[best.primaries]:
            changed = best.primaries.copy()
            changed[bag] = row
            assert loss_of(bags, changed, refit(bags, changed)) >= best.loss * (1 - 1e-5)


def test_the_relaxations_pull_is_the_gradient_of_its_score():
    random = np.random.default_rng(0)
    offsets, labels = np.arange(0, 121, 3), random.normal(size=40).astype(np.float32)
    predictions, direction = random.normal(size=(2, 120, 1))
    values = (predictions + direction * [0.0, 0.01, -0.01]).astype(np.float32)
    scores = np.empty((2, 3))
    rows = np.column_stack([labels.repeat(3), random.random(120, np.float32)])
    e_step(values, rows, offsets, 0.5, 1e-3, np.empty(3, np.float32), scores)
    assert (scores[0, 1] - scores[0, 2]) / 0.02 == pytest.approx(-values[:, 0] @ direction[:, 0] / 0.5**2, rel=1e-2)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("kind", ["plain", "ties", "exact", "rare", "equal columns", "bounded"])
def test_fits_of_many_bags_equal_those_of_the_kernels(power, kind):
    random = np.random.default_rng(1)
    features = random.normal(size=(9000, 6))
    if kind == "rare":
        features[:, 0] = random.random(9000) < 0.001
    if kind == "equal columns":
        features[:, 0] = features[:, 1]
    labels = features @ random.normal(size=6) + (kind != "exact") * random.standard_t(2, size=9000)
    if kind == "ties":
        features, labels = np.round(features), np.round(labels)
    bags, rows = singletons(features, labels, power, 0.3 if kind == "bounded" else np.inf)
    expected = np.zeros(6)
    (fit_squares if power == 2 else fit_deviations)(bags, rows, expected)
    for start in (None, expected * 0.99, np.full(6, 0.3)):
        beta = refit(bags, rows, start)
        assert (np.abs(beta) <= bags.upper).all()
        assert loss_of(bags, rows, beta) == pytest.approx(loss_of(bags, rows, expected), rel=1e-9, abs=1e-8)


@pytest.mark.parametrize(("power", "limit"), [(2, np.inf), (1, np.inf), (2, 0.2)])
def test_iterative_fits_approach_the_exact_one(power, limit):
    random = np.random.default_rng(2)
    features = random.normal(size=(200, 10))
    bags, rows = singletons(features, features @ random.normal(size=10) / 4 + random.normal(size=200), power, limit)
    beta = np.zeros(10)
    for _ in range(30):
        beta = approach_fit(bags, rows, beta)
    assert loss_of(bags, rows, beta) == pytest.approx(loss_of(bags, rows, refit(bags, rows)), rel=2e-3)


def test_a_matching_resumes_after_its_pauses_and_stops_with_the_clock(monkeypatch):
    monkeypatch.setattr("mirsolve.engine.assignment.ROWS_BETWEEN_CHECKS", 1.0)
    bags = new_run(planted(bags=30, size=30, features=2, pool=30), injective=True).bags
    costs, matrix = (bags.targets - bags.features[:, 1]) ** 2, np.empty((30, 30))
    matrix[bag_of_rows(bags.offsets), bags.instances] = costs
    primaries, _ = match(costs, bags.offsets, bags.instances, Clock(60))
    assert costs[primaries].sum() == pytest.approx(matrix[linear_sum_assignment(matrix)].sum())
    unsortable = bags._replace(costs=costs / 100)
    assert evaluate(unsortable, np.ones(3), Clock(0)).loss == np.inf


@pytest.mark.parametrize("closeness", [1e-2, 1e-5, 1e-8, 1e-12])
def test_whitening_keeps_every_digit_of_nearly_equal_columns(closeness):
    random = np.random.default_rng(3)
    features = (random.normal(size=(30, 1)) + closeness * random.normal(size=(30, 3))) * [1e6, 1, 1e-4] + [0, 0.1, 0]
    design = new_run(Problem.from_bags(features[:, None], np.zeros(30))).design
    basis = design.basis
    exact = np.vectorize(Fraction, otypes=[object])
    expected = (exact(features) - exact(basis.centre)) @ exact(basis.matrix[:-1]) + exact(basis.matrix[-1])
    assert design.bags.features == pytest.approx(expected.astype(float), rel=0, abs=3e-14)
