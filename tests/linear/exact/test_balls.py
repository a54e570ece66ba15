"""The search that excludes balls, alone and from a poor incumbent, with its bounds as it states them."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from awkward import FEATURE_KINDS, random_terms
from blocked import SHAPES, blocked_problem
from oracle import enumerate_optimum
from runs import new_run, plain_bags

import mirsolve
from mirsolve.base.clock import in_threads
from mirsolve.base.simd import LANES
from mirsolve.engine.assignment import match
from mirsolve.linear.exact.balls.cells import BOUND, FARTHEST, NEAREST, split_cell
from mirsolve.linear.exact.balls.flats import Flats, with_flat_of
from mirsolve.linear.exact.balls.layout import lay_out, sorting_network
from mirsolve.linear.exact.balls.losses import Probe, find_losses
from mirsolve.linear.exact.balls.search import BallSearch
from mirsolve.linear.exact.balls.space import Space
from mirsolve.linear.refit.descent import certified_refit


def shaped(shape, seed, sizes, **keywords):
    random, (layout, terms) = np.random.default_rng([seed, list(SHAPES).index(shape)]), SHAPES[shape]
    problem, keywords = random_terms(blocked_problem(random, sizes, **layout, **keywords)[0], random, "l2", terms)
    if "unmatched" in terms:  # Where few bags are worth matching, the loss is nearly flat and proofs are long.
        keywords["unmatched_cost"] *= 3
    return problem, keywords | {"injective": True}


def finish(search, threads=1, most_nodes=5e6):
    def work(thread):
        while not (search.finished or search.run.exact) and search.run.nodes < most_nodes:
            search.advance(thread)

    in_threads(work, threads, search.run.clock)
    return search.bound * search.run.loss_unit


def blindfolded(run, cutoff):
    """The run, with a cutoff that stays whatever is found. Nothing can then hide an optimum that was excluded."""
    run.__class__ = type("Blindfolded", (type(run),), {"cutoff": cutoff})
    return run


def all_assignments(bags):
    for rows in itertools.product(*map(range, bags.offsets[:-1], bags.offsets[1:])):
        if not bags.injective or len(set(bags.instances[list(rows)])) == len(rows):
            yield np.array(rows)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("sizes", "intercept", "threads"), [([3, 2, 1], True, 1), ([5], False, 2), ([2, 3], True, 2)])
def test_it_proves_the_optimum_of_enumeration(shape, sizes, intercept, threads):
    problem, keywords = shaped(shape, len(sizes), sizes, kinds=["gaussian"] * (2 - SHAPES[shape][0].get("own", 0)))
    optimum = enumerate_optimum(problem, intercept=intercept, **keywords)
    run = new_run(problem, intercept=intercept, **keywords)
    bound = finish(BallSearch(run), threads)
    assert run.answer.objective == pytest.approx(optimum, rel=1e-4, abs=1e-20)
    assert run.exact or optimum * (1 - 1e-4) <= bound <= optimum


@pytest.mark.parametrize("kind", FEATURE_KINDS)
def test_no_bound_exceeds_the_optimum_on_awkward_columns(kind):
    for seed, layout in enumerate([{}, {"spare": 1}]):
        problem, meant = blocked_problem(np.random.default_rng(seed), [2, 2, 2], [kind], **layout)
        run = new_run(problem, injective=True)
        optimum = enumerate_optimum(meant, injective=True)
        run = blindfolded(run, 1.5 * optimum / run.loss_unit)
        assert finish(BallSearch(run), most_nodes=2000) <= optimum * (1 + 1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [1.0, 1e4])
def test_the_optimum_stays_in_an_open_cell_whose_bound_it_meets(shape, scale):
    """One row is far larger than the others, so that the coordinates suit few assignments and optima lie far out."""
    problem, keywords = shaped(shape, 5, [2, 3], kinds=["gaussian"])
    large = problem.instance_ids == problem.instance_ids[0]
    features = problem.features.copy()
    features[large, 0] *= scale
    run = new_run(replace(problem, features=features), **keywords)
    optimum = min(certified_refit(run.bags, rows)[0] for rows in all_assignments(run.bags))
    search = BallSearch(blindfolded(run, 1.02 * optimum + 1e-6))
    search._batches = 20
    for _ in range(60):
        search.advance(0)
        assert search.bound <= optimum * (1 + 1e-9) + 1e-20


@pytest.mark.parametrize("shape", ["square", "spare rows", "costs", "linkage"])
def test_the_best_local_minimum_lies_in_a_cell_that_it_does_not_beat(shape):
    problem, keywords = shaped(shape, 1, [4] * 12)
    run, random = new_run(problem, **keywords), np.random.default_rng(0)
    for _ in range(200):
        run.polish(random.normal(size=run.bags.width))
    best = run.incumbent
    search = BallSearch(blindfolded(run, 1.01 * best.loss))
    search._batches, space = 10, search.space
    point = np.linalg.lstsq(space.axes, best.beta - space.origin)[0]
    for _ in range(25):
        search.advance(0)
        part, holding = search.remainders()[0].parts[0], []
        for cell, bound in zip(part.rows, part.bounds, strict=True):
            scale = np.clip(np.abs(point).max(), cell[NEAREST], cell[FARTHEST])
            centre, half = cell[:NEAREST].reshape(2, -1)
            holding += [bound] * bool((np.abs(point / scale - centre) <= half + 1e-9).all())
        assert min(holding) <= best.loss * (1 + 1e-9)
    assert part.rows[:, BOUND].max() > 0


@pytest.mark.parametrize("shape", SHAPES)
def test_no_assignment_moves_further_than_the_point(shape):
    problem, keywords = shaped(shape, 2, [3, 2])
    run = new_run(problem, **keywords)
    steps = run.bags.features @ BallSearch(run).space.axes
    longest = max(np.linalg.norm(steps[rows], 2) for rows in all_assignments(run.bags))
    assert 0.5 < longest <= 1 + 1e-12


@pytest.mark.parametrize("shape", SHAPES)
def test_the_losses_of_all_kinds_of_block_are_those_of_a_matching(shape):
    problem, keywords = shaped(shape, 3, [1, 2, 3, 8, 5, 13, 150, 4])
    run, random = new_run(problem, **keywords), np.random.default_rng(0)
    bags, space = run.bags, BallSearch(run).space
    layout = lay_out(bags, space)
    probe, points = Probe.of(layout), space.spread * random.normal(size=(space.axes.shape[1], LANES)) / 2
    probe.points[:], probe.cost_factors[:] = np.append(points, np.ones(LANES)), 1.0
    find_losses(layout, LANES, probe)
    for point, loss in zip(points.T, probe.losses, strict=True):
        losses = bags.losses(space.origin + space.axes @ point)
        assert loss + layout.least_cost == pytest.approx(losses[match(losses, bags.offsets, bags.instances)[0]].sum())


@pytest.mark.parametrize("count", range(1, 14))
def test_the_networks_sort_all_zeros_and_ones(count):
    values = (np.arange(2**count) >> np.arange(count)[:, None]) & 1
    for pair in sorting_network(count):
        values[pair] = np.sort(values[pair], axis=0)
    assert (np.diff(values, axis=0) >= 0).all()


@pytest.mark.parametrize("shape", ["spare rows", "linkage"])
def test_the_valley_of_a_rare_indicator_closes(shape):
    problem, keywords = shaped(shape, 4, [3] * 20, kinds=["gaussian", "rare indicator"])
    search = BallSearch(run := new_run(problem, **keywords))
    bound = finish(search)
    assert len(search._flats.normals)
    assert bound == pytest.approx(run.answer.objective, rel=1e-4)
    assert bound <= mirsolve.solve(problem, method="search", threads=1, **keywords).objective


def test_a_search_goes_on_from_its_remainder():
    problem = mirsolve.generate("blocks", blocks=30, size=4, labels=3, features=4, noise=0.3, seed=1)
    first, second = (BallSearch(new_run(problem, injective=True)) for _ in range(2))
    finish(first, most_nodes=3000)
    assert not first.finished
    second.run.offer(first.run.incumbent)
    second.resume(first.remainders())
    assert second.bound == first.bound
    assert finish(second) == pytest.approx(finish(first), rel=1e-4)
    assert second.finished


@pytest.mark.parametrize(
    "shape",
    [
        {"blocks": 1, "size": 25, "features": 4},
        {"blocks": 1, "size": 40, "features": 3, "noise": 0.0},
        {"blocks": 1, "size": 40, "features": 3, "noise": 1e-7},
        {"blocks": 60, "size": 5, "features": 6, "noise": 0.5},
        {"blocks": 40, "size": 4, "labels": 3, "features": 4, "noise": 0.5},
    ],
)
def test_solve_proves_pools_and_blocks(shape):
    problem = mirsolve.generate("blocks", seed=3, **shape)
    result, truth = mirsolve.solve(problem, injective=True, threads=2), problem.truth
    planted = np.mean((problem.features[truth.primaries] @ truth.coefficients + truth.intercept - problem.labels) ** 2)
    assert result.status == "optimal"
    assert result.objective <= planted + 1e-25


@pytest.mark.parametrize("keywords", [{"coef_bound": 0.2}, {"bounds": {"x1": (0.1, 0.1)}}, {"loss": "l1"}])
def test_bounds_and_the_absolute_loss_keep_their_optimum(keywords):
    problem = mirsolve.generate("blocks", blocks=2, size=3, features=2, noise=0.3, seed=2)
    result, optimum = (f(problem, injective=True, **keywords) for f in (mirsolve.solve, enumerate_optimum))
    assert result.status == "optimal"
    assert result.lower_bound <= optimum <= result.objective * (1 + 1e-9)


@pytest.mark.parametrize("reach", [1e-17, 0.7e-16, 1.7e-16, 1e-9, 0.25])
def test_no_more_is_cut_from_a_cell_than_its_ball_covers(reach):
    children = np.zeros((2, 7))
    split_cell(np.array([1.0, 0, 0, 1, 0, np.inf, 0]), reach, 1.0, *children)
    assert 0.99 * reach < (children[1, 1] - children[1, 3]) ** 2 <= reach


@pytest.mark.parametrize(("residue", "flat"), [(0.0, True), (4e-16, False)])
def test_tiny_values_are_not_taken_for_a_flat_direction(residue, flat):
    """Two columns cancel in one row. Along that direction only the residue moves the other rows, which are alive."""
    features = np.array([[1.0, 1.0], [0.0, residue], [0.0, -residue], [1.0, 0.0]])
    bags = plain_bags(features, np.ones(2), np.array([0, 2, 4]))._replace(resolution=np.array([3e-14, 1e-30]))
    space, cone = Space(np.zeros(2), np.eye(2), 0.0, 0.0, 1.0, 0.0), np.array([1, -1, 0, 0.01, 100, np.inf, 0])
    assert (with_flat_of(Flats.none(2), bags, space, cone, 1.0) is not None) == flat
