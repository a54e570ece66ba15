"""Checkpoints, clusters and --within, on fresh seeds.

usage: python benchmarks/long_proofs.py within | resume | cluster [SEED] | replay [SEED]

All but `cluster` run on one thread and count CPU time, so they do not need a quiet machine.
"""

import heapq
import itertools
import pickle
import secrets
import sys
import tempfile
import time
from pathlib import Path

import mirsolve
from mirsolve.base import clock
from mirsolve.data.objective import Objective
from mirsolve.data.options import Options
from mirsolve.engine import workload
from mirsolve.linear.exact.portfolio import Portfolio
from mirsolve.linear.exact.schedule import Turn
from mirsolve.linear.heuristic.start import find_start
from mirsolve.linear.long_proofs.dealer import Dealer
from mirsolve.linear.long_proofs.proof import LOCAL_SECONDS
from mirsolve.linear.long_proofs.tasks import perform
from mirsolve.linear.presolve.compile import presolve
from mirsolve.linear.run import Run

WITHIN = {
    "L2": ({}, {}),
    "L1": ({}, {"loss": "l1"}),
    "noise 0.5": ({"noise": 0.5}, {}),
    "injective, from a pool of 3,000": ({"pool": 3000}, {"injective": True}),
    "unmatched cost 0.09": ({}, {"unmatched_cost": 0.09}),
    "ridge 0.001, coefficients within 5": ({}, {"ridge": 0.001, "coef_bound": 5}),
}
RESUMED = {
    "coefficients": ({"bags": 1000, "size": 3, "features": 7, "noise": 0.3}, {}),
    "primaries": ({"bags": 50, "size": 3, "features": 13, "noise": 0.1}, {}),
    "balls": ({"bags": 100, "size": 100, "pool": 100, "features": 6, "noise": 0.01}, {"injective": True}),
}
LONG = {"bags": 1000, "size": 3, "features": 8, "noise": 0.3}
ALONE = {"threads": 1, "time_limit": 3600}
# Assumed in the replay: the seconds for which a task and its answer travel, and those that Dask takes from the client.
LATENCY, DASK_SECONDS = 0.02, 0.002


def planted(shape, seed=None):
    return mirsolve.generate("planted", seed=secrets.randbits(32) if seed is None else int(seed), **shape)


def proved(result):
    assert result.status == "optimal" and result.message is None, (result, result.message)
    return result.seconds


def within():
    print("| problem | within 0.001 | 0.01 | 0.1 |\n| --- | --- | --- | --- |")
    for name, (shape, options) in WITHIN.items():
        problems = [planted({"bags": 1000, "size": 3, "features": 3, "noise": 0.1} | shape) for _ in range(3)]
        slowest = [
            max(proved(mirsolve.solve(problem, within=share, **ALONE, **options)) for problem in problems)
            for share in (0.001, 0.01, 0.1)
        ]
        print(f"| {name} | {' | '.join(f'{seconds:.1f}' for seconds in slowest)} |", flush=True)


def resume():
    print("| search | seconds in one go | in four parts | ratio |\n| --- | --- | --- | --- |")
    for (name, (shape, options)), _ in itertools.product(RESUMED.items(), range(3)):
        problem = planted(shape)
        whole = proved(mirsolve.solve(problem, **ALONE, **options))
        with tempfile.TemporaryDirectory() as folder:
            kept = options | {"checkpoint": Path(folder, "state"), "threads": 1}
            parts = sum(mirsolve.solve(problem, time_limit=whole / 4, **kept).seconds for _ in range(3))
            parts += proved(mirsolve.solve(problem, time_limit=3600, **kept))
        print(f"| {name} | {whole:.1f} | {parts:.1f} | {parts / whole:.2f} |", flush=True)


def cluster(seed=None):
    import distributed

    problem = planted(LONG, seed)
    alone = proved(mirsolve.solve(problem, **ALONE))
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, scheduler_port=0, **loopback) as local:
        shared = proved(mirsolve.solve(problem, scheduler=local.scheduler_address, **ALONE))
    print(f"One thread: {alone:.1f} s. Two workers: {shared:.1f} s, {alone / shared:.2f} times as fast.")


def replay(seed=None):
    problem = planted(LONG, seed)
    print(f"One thread: {(alone := proved(mirsolve.solve(problem, **ALONE))):.1f} s.")
    print("| workers | simulated seconds | gain | tasks |\n| --- | --- | --- | --- |")
    for workers in (16, 256):
        seconds, tasks = simulate(problem, workers)
        print(f"| {workers} | {seconds:.1f} | {alone / seconds:.0f} | {tasks:,} |", flush=True)


def simulate(problem, workers):
    """The real dealer deals real tasks. They run one after another, and each ends, on a made-up clock, as measured."""
    run = Run(presolve(problem, Objective(), Options(threads=1)), clock.Clock(1e9))
    find_start(run)
    portfolio, dealer, running, tasks = Portfolio(run, True), Dealer(run), [], 0
    portfolio.run(LOCAL_SECONDS)
    search, now = dealer.share(Turn.BOXES, portfolio.search(Turn.BOXES).remainders()), run.clock.elapsed
    while not all(ledger.finished for ledger in search.ledgers):
        began = time.process_time()
        if len(running) < workers and (dealt := dealer.deal(workers - len(running), workers)):
            task = pickle.dumps(dealt[1])
            now += DASK_SECONDS + (sent := time.process_time()) - began
            report = pickle.dumps(perform(dealer.job, pickle.loads(task)))
            heapq.heappush(running, (now + LATENCY + time.process_time() - sent, tasks := tasks + 1, dealt[0], report))
        else:
            end, _, receipt, report = heapq.heappop(running)
            dealer.settle(receipt, pickle.loads(report))
            now = max(now, end) + time.process_time() - began
    dealer.refresh()
    assert search.bound >= run.cutoff
    return now, tasks


if __name__ == "__main__":
    if sys.argv[1] != "cluster":
        clock.perf_counter = workload.perf_counter = time.process_time
    {"within": within, "resume": resume, "cluster": cluster, "replay": replay}[sys.argv[1]](*sys.argv[2:])
