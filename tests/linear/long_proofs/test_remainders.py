"""A proof that is cut into pieces, saved or dealt out must still find the optimum, from a poor incumbent."""

from dataclasses import replace

import numpy as np
import pytest
from awkward import awkward_problem, random_terms
from runs import new_run

import mirsolve
from mirsolve.linear.exact.coefficients import box_search
from mirsolve.linear.exact.portfolio import Portfolio
from mirsolve.linear.exact.primaries import search as primary_search
from mirsolve.linear.exact.schedule import Turn
from mirsolve.linear.heuristic.stages import Stage
from mirsolve.linear.long_proofs import dealer as dealing
from mirsolve.linear.long_proofs.checkpoint import Checkpoint, Searches, Subject
from mirsolve.linear.long_proofs.tasks import perform
from mirsolve.linear.presolve.recipe import Recipe
from mirsolve.linear.presolve.whitening import Scaling


def planted(**shape):
    return mirsolve.generate("planted", **{"bags": 14, "size": 3, "features": 2, "noise": 0.4, "seed": 1} | shape)


def with_terms(seed, loss):
    problem, keywords = random_terms(planted(bags=10, seed=seed), np.random.default_rng(seed), loss)
    return problem, keywords | {"loss": loss}


PROBLEMS = {
    "plain": lambda: (planted(), {}),
    "injective": lambda: (planted(bags=10, pool=14), {"injective": True}),
    "some bags of one": lambda: (awkward_problem(3, ["gaussian", "counts", "missing code"], bags=10).problem, {}),
    "flat directions": lambda: (awkward_problem(2, ["rare indicator", "levels"], bags=12).problem, {}),
    "terms, l2": lambda: with_terms(5, "l2"),
    "terms, l1": lambda: with_terms(2, "l1"),
}
CASES = [(name, turn) for name in PROBLEMS for turn in (Turn.BOXES, Turn.PRIMARIES)]
PROBLEMS["one pool"] = lambda: (planted(bags=20, size=20, pool=20, features=3, noise=0.05), {"injective": True})
CASES.append(("one pool", Turn.BALLS))
each_case = pytest.mark.parametrize(("name", "turn"), CASES)


@pytest.fixture(autouse=True)
def short_steps(monkeypatch):
    monkeypatch.setattr(box_search, "OPERATIONS_A_CALL", 3e4)
    monkeypatch.setattr(primary_search, "OPERATIONS_A_CALL", 2e4)


def assert_proved(run, bound, problem, keywords):
    optimum = mirsolve.solve(problem, threads=1, **keywords)
    assert optimum.status == "optimal"
    assert run.answer.objective == pytest.approx(optimum.objective, rel=2e-4)
    assert optimum.objective * (1 - 2e-4) <= bound * run.loss_unit <= optimum.objective


@each_case
def test_a_search_goes_on_from_a_file_where_presolve_chose_other_coordinates(name, turn, tmp_path):
    problem, keywords = PROBLEMS[name]()
    stage = run = new_run(problem, threads=2, **keywords)
    search, subject = Portfolio(run, True).search(turn), Subject.of(problem, run.design.objective)
    for cuts in range(1000):
        for step in range(2 + cuts**2):
            search.advance(step % 2)
        if search.finished:
            break
        answer, searches = run.answer, Searches(Recipe.of(stage.design), {"it": search.remainders()})
        Checkpoint(subject, *answer.model, answer.primaries, 0.0, 0.0, 0.0, searches).save(tmp_path / "state")
        saved = Checkpoint.load(tmp_path / "state", subject).searches
        run = type(run)(run.design.variant(origin=answer.model, scaling=Scaling.AXES), run.clock)
        run.continue_from(answer.model)
        stage = Stage(saved.recipe.build(run.design), run)
        search = Portfolio(stage, True).search(turn)
        search.resume(saved.remainders["it"])
    assert cuts > 0
    assert_proved(run, search.bound, problem, keywords)


@each_case
def test_tasks_may_be_lost_and_come_back_in_any_order(name, turn, monkeypatch):
    monkeypatch.setattr(dealing, "SHORTEST_TASK", 1e-4)
    problem, keywords = PROBLEMS[name]()
    run, random = new_run(problem, threads=1, **keywords), np.random.default_rng(0)
    dealer, out, optimum = dealing.Dealer(run), [], mirsolve.solve(problem, threads=1, **keywords).objective
    search = dealer.share(turn, Portfolio(run, True).search(turn).remainders())
    while not (search.finished or search.bound >= run.cutoff):
        while len(out) < 4 and (dealt := dealer.deal(4 - len(out), 4)):
            out.append(dealt)
        receipt, task = out.pop(random.integers(len(out)))
        dealer.settle(receipt, perform(dealer.job, task) if random.random() < 0.7 else None)
        dealer.refresh()
        assert search.bound * run.loss_unit <= optimum
    assert_proved(run, search.bound, problem, keywords)


@pytest.mark.parametrize("turn", [Turn.BOXES, Turn.PRIMARIES])
def test_subtrees_that_are_out_with_a_worker_stay_in_the_remainder(turn):
    run = new_run(planted(), threads=1)
    search, dealer = Portfolio(run, True).search(turn), dealing.Dealer(run)
    for _ in range(3):
        search.advance(0)
    (before,) = search.remainders()
    shared = dealer.share(turn, [replace(before)])
    assert len(dealer.deal(2, 2)[1].remainder.parts[0]) > 0
    (after,) = shared.remainders()
    assert sorted(after.parts[0].rows.tolist()) == sorted(before.parts[0].rows.tolist())
