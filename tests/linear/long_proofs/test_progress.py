import math

import pytest

import mirsolve
from mirsolve.cli.progress import Display
from mirsolve.engine import run, workload
from mirsolve.engine.frontier import Frontier


def test_the_estimate_is_exact_for_an_even_tree_once_every_depth_has_been_seen(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(workload, "perf_counter", lambda: next(ticks))
    frontier = Frontier(lambda depth: depth)
    frontier.add(0.0, 0)
    assert frontier.work_left == math.inf
    for _ in range(100):
        if (depth := frontier.take(0)) < 8:
            frontier.add(-depth - 1, depth + 1)
            frontier.add(-depth - 1, depth + 1)
        frontier.hold(0, math.inf)
    assert frontier.work_left == pytest.approx((511 - 100) / 100)


def test_a_proof_reports_its_nodes_and_the_share_done(monkeypatch):
    monkeypatch.setattr(run, "ESTIMATE_SECONDS", 0.0)
    problem, estimates = mirsolve.generate("planted", bags=30, features=9, noise=0.05, seed=1), []
    result = mirsolve.solve(problem, threads=1, on_estimate=estimates.append)
    assert estimates[-1].nodes == result.nodes > 0
    assert 0.5 < estimates[-1].share_done <= 1


@pytest.mark.parametrize(("seconds", "shown"), [(63.2, "63 s"), (8000, "2 h"), (1e30, "over 1,000 years")])
def test_the_line_of_progress(seconds, shown):
    display = Display()
    display(run.Progress(1.0, 2.0, 1.0))
    display.keep_estimate(run.ProofEstimate(12345, 0.284, seconds))
    assert display.text().endswith(f"12,345 nodes, about 28% done, {shown} left")
