"""The two searches beyond the reach of enumeration: against each other, the references, and their own bounds."""

import csv
import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from oracle import enumerate_optimum
from runs import new_run
from tiny import tiny_problem

import mirsolve
from mirsolve.base.clock import Clock
from mirsolve.data.options import POWERS
from mirsolve.linear.exact import singletons
from mirsolve.linear.exact.coefficients import box_search
from mirsolve.linear.exact.coefficients.box_search import BoxSearch
from mirsolve.linear.exact.coefficients.enclosure import prove_enclosure
from mirsolve.linear.exact.groups import GroupSearch
from mirsolve.linear.exact.portfolio import auto
from mirsolve.linear.exact.primaries import search as assignment_search
from mirsolve.linear.exact.primaries.search import PrimarySearch
from mirsolve.linear.exact.singletons import bound_from_singletons
from mirsolve.linear.heuristic.start import find_start
from mirsolve.linear.run import Run


def planted(bags, size, features, noise, seed, **more):
    return mirsolve.generate("planted", bags=bags, size=size, features=features, noise=noise, seed=seed, **more)


class Unhelped(Run):
    """Its cutoff is fixed and nothing is polished, so a search reports what it meets below the cutoff."""

    cutoff = 0.0

    def polish(self, beta):
        return self.incumbent


@pytest.mark.parametrize("seed", range(30))
def test_the_search_on_primaries_keeps_the_optimum_that_the_search_on_coefficients_proves(seed):
    random = np.random.default_rng(seed)
    bags, size, features = int(random.integers(30, 130)), int(random.integers(2, 5)), int(random.integers(1, 4))
    more = [{}, {"min_size": 1}, {"pool": 2 * bags}][seed % 3]
    problem = planted(bags, size, features, float(random.choice([0.05, 0.1, 0.2])), seed, **more)
    proved = new_run(problem, gap=1e-8, injective="pool" in more)
    search = BoxSearch(proved)
    while search.advance(0):
        pass
    optimum = proved.incumbent.loss

    for factor, found in ((1 + 1e-6, True), (1 - 1e-6, False)):
        run = Unhelped(proved.design, proved.clock)
        run.cutoff = optimum * factor
        run.offer(proved.incumbent)
        search = PrimarySearch(run)
        while search.advance(0):
            pass
        assert search.bound == pytest.approx(optimum if found else run.cutoff, rel=5e-8)


@pytest.mark.parametrize("loss", ["l2", "l1"])
@pytest.mark.parametrize("search_type", [BoxSearch, PrimarySearch, lambda run: GroupSearch(run, 0.0)])
@pytest.mark.parametrize("seed", range(3))
def test_the_bound_holds_after_every_step(seed, search_type, loss, monkeypatch):
    monkeypatch.setattr(box_search, "OPERATIONS_A_CALL", 2e4)
    monkeypatch.setattr(assignment_search, "OPERATIONS_A_CALL", 2e4)
    problem = planted(32, 2, 2, 0.2, seed)
    optimum = mirsolve.solve(problem, loss=loss, gap=1e-9).objective
    run = new_run(problem, loss=loss, threads=3)
    search, turns = search_type(run), np.random.default_rng(seed)
    while not search.finished:
        search.advance(int(turns.integers(3)))
        assert search.bound * run.design.loss_unit <= optimum * (1 + 1e-12)
    assert search.bound * run.design.loss_unit > (0.1 if isinstance(search, GroupSearch) else 0.9999) * optimum


def test_the_bound_holds_wherever_the_limit_falls():
    problem = planted(300, 3, 4, 0.3, seed=1)
    optimum = mirsolve.solve(problem, gap=1e-9).objective
    for limit in [0.0, *np.random.default_rng(0).exponential(0.02, 15)]:
        result = mirsolve.solve(problem, method="bnb", time_limit=limit)
        assert result.lower_bound <= optimum * (1 + 1e-12) <= result.objective * (1 + 2e-9)
        assert mirsolve.verify(problem, result) == []


@pytest.mark.parametrize("search_type", [BoxSearch, PrimarySearch])
@pytest.mark.parametrize("kind", ["gaussian", "mixed scales", "large offsets", "tied integers"])
@pytest.mark.parametrize("loss", ["l2", "l1"])
def test_bounds_are_within_the_stated_margin_of_exact_arithmetic(kind, loss, search_type):
    for seed in range(3):
        problem = tiny_problem(kind, seed)
        optimum, unit = enumerate_optimum(problem, loss), problem.label_scale ** POWERS[loss]
        run = new_run(problem, loss=loss, gap=1e-6 if kind == "tied integers" else 0.0)
        find_start(run)
        search = search_type(run)
        while search.advance(0):
            pass
        assert -2e-6 * unit <= search.bound * run.design.loss_unit - optimum <= 1e-12 * unit


def test_every_reference_optimum_is_proved():
    check_references(Path(__file__).parents[2] / "reference")


def test_the_references_on_public_data_are_proved(shared):
    check_references(shared / "reference", ("power", "airfoil", "cps", "..", "tall-10000"))


def check_references(folder, prefixes=""):
    rows = csv.DictReader((folder / "optima.csv").read_text().splitlines())
    for row in (row for row in rows if row["file"].startswith(prefixes)):
        columns = {"bag": 1, "label": 9} if row["file"].endswith(".mat") else {}
        problem = mirsolve.read(folder / row["file"], **columns)
        result = mirsolve.solve(problem, method="bnb", loss=row["loss"], injective=row["injective"] == "True")
        assert result.status == "optimal", row
        assert result.objective == pytest.approx(float(row["optimum"]), rel=2e-4), row
        assert result.lower_bound <= float(row["optimum"]) * (1 + 1e-6), row


@pytest.mark.parametrize("shape", [(2000, 3, 3, 0.2), (60, 3, 8, 0.1)])
def test_thread_counts_agree(shape):
    problem = planted(*shape, seed=2)
    results = [mirsolve.solve(problem, method="bnb", threads=threads) for threads in (1, 2, 5)]
    assert {result.status for result in results} == {"optimal"}
    assert max(result.lower_bound for result in results) <= min(result.objective for result in results)


@pytest.mark.parametrize("loss", ["l2", "l1"])
def test_the_optimum_survives_reordering_scaling_and_shifting(loss):
    problem, random = planted(40, 3, 3, 0.2, seed=3), np.random.default_rng(0)
    bags = np.split(problem.features * [1e6, -1.0, 1e-4] + [-3e7, 1e3, 0.0], problem.offsets[1:-1])
    order = random.permutation(len(bags))
    moved = mirsolve.Problem.from_bags([random.permutation(bags[j]) for j in order], 1e5 - 8 * problem.labels[order])
    first, second = (mirsolve.solve(each, loss=loss) for each in (problem, moved))
    assert first.status == second.status == "optimal"
    assert second.objective == pytest.approx(first.objective * 8 ** POWERS[loss], rel=2e-4)


@pytest.mark.parametrize("loss", ["l2", "l1"])
def test_shuffled_regression_on_one_feature_is_solved_by_sorting(loss):
    problem = planted(12, 12, 1, 0.3, seed=4, pool=12)
    values, labels = np.unique(problem.features), np.sort(problem.labels)
    optimum = min(
        enumerate_optimum(mirsolve.Problem.from_bags(ordered[:, None, None], labels), loss)
        for ordered in (values, values[::-1])
    )
    result = mirsolve.solve(problem, method="bnb", loss=loss, injective=True)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, rel=1e-4))


@pytest.mark.parametrize(("bags", "size", "pool"), [(12, 12, 12), (1000, 3, 3000)])
def test_injective_optima_are_proved_above_the_plain_ones(bags, size, pool):
    problem = planted(bags, size, 3, 0.1, seed=5, pool=pool)
    plain, injective = (mirsolve.solve(problem, method="bnb", injective=each) for each in (False, True))
    assert plain.status == injective.status == "optimal"
    assert injective.lower_bound > plain.objective
    assert mirsolve.verify(problem, injective) == []


def test_several_rare_indicators_among_many_bags_are_proved():
    problem, random = planted(600, 3, 2, 0.1, seed=6), np.random.default_rng(6)
    features = np.hstack([problem.features, random.random((problem.n_rows, 3)) < 0.01])
    run = new_run(replace(problem, features=features, feature_names=tuple("abcde"), truth=None))
    run.polish(np.zeros(6))
    search = BoxSearch(run)
    while search.advance(0):
        pass
    assert search.bound >= run.incumbent.loss * (1 - 1e-4)


@pytest.mark.parametrize("quick_work", [0, math.inf])
def test_bags_of_one_give_a_bound_at_any_width(quick_work, monkeypatch):
    monkeypatch.setattr(singletons, "QUICK_WORK", quick_work)
    monkeypatch.setattr(singletons, "CHUNK_WORK", 1)
    problem = planted(900, 3, 60, 0.1, seed=7, min_size=1)
    alone = problem.sizes == 1
    rows = np.column_stack([problem.features[problem.offsets[:-1][alone]], np.ones(alone.sum())])
    squares = np.linalg.lstsq(rows, problem.labels[alone])[1][0]
    run = new_run(problem)
    assert bound_from_singletons(run) * run.design.loss_unit == pytest.approx(squares / problem.n_bags)


def test_no_better_model_lies_outside_an_enclosure():
    problem = planted(14, 3, 2, 0.2, seed=8)
    run = new_run(problem)
    enclosure = prove_enclosure(run, math.inf)
    random = np.random.default_rng(0)
    for distance, _ in itertools.product([1.0, 1.5, 10.0, 1e4], range(200)):
        direction = random.normal(size=3)
        offset = direction / np.abs(direction).max() * distance * enclosure.box.half
        beta = enclosure.box.middle + offset
        squares = (run.bags.targets - run.bags.features @ beta).reshape(-1, 3) ** 2
        assert squares.min(axis=1).sum() >= enclosure.outside_bound > 0


def test_auto_solves_satisfiable_formulas_and_bounds_the_others(shared):
    for path in sorted((shared / "data" / "satlib").glob("u*f[25]0*.cnf")):
        result = mirsolve.solve(mirsolve.read(path), loss="l1")
        assert result.status == "optimal", path
        assert (result.lower_bound > 0) == path.name.startswith("uuf"), path


def test_auto_finds_a_bound_where_a_proof_is_out_of_reach():
    problem, reports = planted(3000, 2, 13, 0.3, seed=9), []

    def stop_at_a_bound(progress):
        reports.append(progress)
        if progress.lower_bound > 0:
            clock.cancel()

    clock = Clock(60)
    run = Run(new_run(problem).design, clock, stop_at_a_bound)
    auto(run)
    assert 0 < reports[-1].lower_bound < reports[-1].objective < 0.3**2


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("wild", [1e9, 3.4e38])
def test_a_fill_value_in_one_cell_leaves_the_proof_standing(wild, intercept):
    problem = planted(1500, 3, 3, 0.3, seed=1)
    spoilt, without = problem.features.copy(), problem.features.copy()
    spoilt[0, 0], without[0] = wild, without[1]
    results = [mirsolve.solve(replace(problem, features=each), intercept=intercept) for each in (spoilt, without)]
    assert [result.status for result in results] == ["optimal", "optimal"]
    assert results[0].objective == pytest.approx(results[1].objective, rel=2e-4)
