"""No bound of the search on coefficients closes a box that holds a model below the cutoff."""

from dataclasses import replace

import numpy as np
import pytest
from runs import new_run

import mirsolve
from mirsolve.linear.exact.coefficients import box_search
from mirsolve.linear.exact.coefficients.box_search import BoxSearch
from mirsolve.linear.exact.coefficients.search import CoefficientSearch
from mirsolve.linear.refit.descent import descend, evaluate
from mirsolve.linear.run import Run

TERMS = {
    "plain": {},
    "injective": {"injective": True},
    "unmatched": {"unmatched_cost": 0.3},
    "injective, unmatched": {"injective": True, "unmatched_cost": 0.3},
    "costs": {},
    "bounds": {"bounds": {"x1": (0.1, None), "x2": (-0.2, 0.3)}},
}


class FixedCutoff(Run):
    cutoff = 0.0

    def polish(self, beta):
        return self.incumbent


def holds(boxes, point):
    return ((boxes[:, : len(point)] <= point) & (point <= boxes[:, len(point) : 2 * len(point)])).all(axis=1)


def follow(run, solution):
    """Bound ever smaller boxes round the solution, one at a time. Returns how many, or None if one was closed."""
    run.cutoff = solution.loss * (1 + 1e-9)
    search = BoxSearch(run)
    point = np.append((solution.beta - search.coordinates.origin) / search.coordinates.unit, 1.0)
    point /= np.abs(point).max()
    for _ in range(150):
        corners, _ = search.open_boxes()
        if not holds(corners, point).any():
            return run.nodes if search.frontier.unresolved < run.cutoff else None
        worker = search._workers.get(0)
        if worker is None or not holds(worker.explorer.stack[: worker.depth], point).any():
            search.start_from(corners[holds(corners, point)][:1], np.zeros(1))
            search.frontier.add(
                1.0, np.zeros(len(corners[0]) + 3)
            )  # A box on offer keeps the thread from giving its own away.
            search._workers.clear()
        else:
            stack = worker.explorer.stack
            stack[0], worker.depth = stack[holds(stack[: worker.depth], point).argmax()], 1
        search.advance(0)
    return run.nodes


@pytest.mark.parametrize("minimised", [False, True])
@pytest.mark.parametrize("loss", ["l2", "l1"])
@pytest.mark.parametrize("terms", TERMS)
def test_the_boxes_round_a_model_stay_open(terms, loss, minimised, monkeypatch):
    monkeypatch.setattr(box_search, "OPERATIONS_A_CALL", 1.0)
    monkeypatch.setattr("mirsolve.engine.frontier.Frontier.has_room", False)
    random = np.random.default_rng(list(TERMS).index(terms))
    problem = mirsolve.generate("planted", bags=150, size=3, min_size=1, features=6, noise=0.3, pool=300, seed=1)
    if terms == "costs":
        problem = replace(problem, costs=random.exponential(0.2, problem.n_rows))
    base = new_run(problem, loss=loss, **TERMS[terms])
    best = base.polish_primaries(np.searchsorted(base.design.candidates.keys, 2 * problem.truth.primaries))
    for distance in (0.01, 0.1, 0.5, 3.0):
        solution = evaluate(base.bags, base.bags.clip(best.beta + distance * random.normal(size=7)))
        solution = descend(base.bags, solution, base.clock) if minimised else solution
        run = FixedCutoff(base.design, base.clock)
        run.offer(best)
        # Only a fit of its own primaries is safe from the test of optimality.
        run.seeks_optimum = minimised
        assert follow(run, solution) > 20


def test_the_search_starts_again_round_a_distant_incumbent():
    problem = mirsolve.generate("planted", bags=40, size=2, features=2, noise=0.01, seed=0)
    spoilt = problem.features.copy()
    spoilt[np.setdiff1d(np.arange(problem.n_rows), problem.truth.primaries)] *= 500
    problem = replace(problem, features=spoilt)
    run = new_run(problem)
    search = CoefficientSearch(run)
    first = search._searches[0]
    while not search.finished:
        search.advance(0)
    assert search._searches[0] is not first
    assert search.bound * run.loss_unit == pytest.approx(mirsolve.solve(problem).objective, rel=2e-4)


def test_the_unrolled_kernel_proves_the_same(monkeypatch):
    problem = mirsolve.generate("planted", bags=100, size=3, features=2, noise=0.3, seed=0)
    optimum = mirsolve.solve(problem, gap=1e-8).objective
    monkeypatch.setattr(box_search, "OPERATIONS_A_CALL", 1e4)
    run = new_run(problem)
    search = BoxSearch(run)
    search.advance(0)
    search._workers[0]._unroll()
    while search.advance(0):
        pass
    assert optimum * (1 - 1e-4) <= search.bound * run.loss_unit <= optimum
