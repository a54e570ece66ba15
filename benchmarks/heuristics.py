"""How well and how fast the method `search` solves problems beyond proof. docs/search.md describes each part.

usage: python benchmarks/heuristics.py [planted] [proved] [scale] [fewest] [--seed N] [--runs N] [--reference DIR]
"""

import argparse
import bisect
import csv
import multiprocessing
import resource
import secrets
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np

import mirsolve
from mirsolve.data.options import Options
from mirsolve.engine.assignment import assign
from mirsolve.generators.planted import planted

PLANTED = [(70, 5, 20), (150, 10, 20), (200, 5, 50), (450, 25, 20)]
PROVABLE = [(20, 3, 3), (30, 5, 3), (100, 3, 3), (60, 3, 5), (1000, 3, 3)]
SCALES = [10_000, 100_000, 300_000]
# The numbers of bags that the study of the fewest tries.
BAG_COUNTS = np.round(25 * 2 ** (np.arange(32) / 4)).astype(int).tolist()
# wtd-assign makes one run, and has the time to finish it.
STUDY_LIMITS = {"search": 1, "pir": 1, "wtd-assign": 5}
REACHED = 1 + 1e-4


def warm_up():
    problem = planted(bags=40, size=3, features=8, overlap=0.2)
    for loss, injective in product(("l2", "l1"), (False, True)):
        mirsolve.solve(problem, method="search", loss=loss, injective=injective, time_limit=0.1, threads=1)


def processes(count, **options):
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), initializer=warm_up, **options)


def planted_costs(problem):
    predictions = problem.features @ problem.truth.coefficients + problem.truth.intercept
    return (np.repeat(problem.labels, problem.sizes) - predictions) ** 2


def seconds_to(result, target):
    return min((entry["seconds"] for entry in result.trace if entry["objective"] <= target), default=np.inf)


def summarise(times, limit):
    times = np.array(times)
    hits = times[times <= limit]
    return f"{len(hits)}/{len(times)}" + (f", median {np.median(hits):.3f} s" if len(hits) else "")


def table(title, header, rows):
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def planted_run(job):
    (bags, size, features), method, seed = job
    problem = planted(bags=bags, size=size, features=features, noise=0.05, seed=seed)
    result = mirsolve.solve(problem, method=method, time_limit=2, threads=1, seed=seed)
    return seconds_to(result, np.minimum.reduceat(planted_costs(problem), problem.offsets[:-1]).mean())


def planted_part(pool, seeds, _):
    def row(case):
        runs = [pool.map(planted_run, [(case, method, seed) for seed in seeds]) for method in ("search", "pir")]
        return ["{}x{}, d={}".format(*case), *(summarise(list(times), 2) for times in runs)]

    title = "Runs that reach the planted model's loss within 2 s on one core, noise 0.05 (target: 95%)"
    table(title, ["problem", "search", "restarted pir"], map(row, PLANTED))


def proved_run(job):
    """The seconds until the optimum, or None where `bnb` does not prove one."""
    source, loss, injective, optimum, seed = job
    options = {"loss": loss, "injective": injective, "threads": 1, "seed": seed}
    if isinstance(source, Path):
        problem = mirsolve.read(source, **({"bag": 1, "label": 9} if source.suffix == ".mat" else {}))
    else:
        problem = planted(bags=source[0], size=source[1], features=source[2], noise=0.2, seed=seed)
        proof = mirsolve.solve(problem, method="bnb", time_limit=3, **options)
        if proof.status != "optimal":
            return None
        optimum = proof.objective
    return seconds_to(mirsolve.solve(problem, method="search", time_limit=1, **options), optimum * REACHED)


def proved_part(pool, seeds, arguments):
    groups = {
        "{}x{}, d={}, noise 0.2, both losses".format(*case): [
            (case, ("l2", "l1")[seed % 2], False, None, seed) for seed in seeds
        ]
        for case in PROVABLE
    }
    if (optima := arguments.reference / "optima.csv").is_file():
        for row in csv.DictReader(optima.read_text().splitlines()):
            job = (arguments.reference / row["file"], row["loss"], row["injective"] == "True", float(row["optimum"]))
            name, chosen = ("thrombin", seeds) if "thrombin" in row["file"] else ("other reference optima", seeds[:4])
            groups.setdefault(name, []).extend((*job, seed) for seed in chosen)
    else:
        print(f"\nThere is no {optima}, so thrombin and the reference problems are left out.")

    def row(name):
        times = list(pool.map(proved_run, groups[name]))
        return [name, summarise([seconds for seconds in times if seconds is not None], 1), times.count(None)]

    title = "Runs that reach a proved optimum within 1 s on one core (target: 95%)"
    table(title, ["problems", "search", "left out: no proof in 3 s"], map(row, groups))


def scale_run(bags, injective, seed):
    problem = planted(bags=bags, size=10, features=32, noise=0.1, overlap=0.25 * injective, seed=seed)
    result = mirsolve.solve(problem, method="search", injective=injective, seed=seed)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    costs, instances = planted_costs(problem), problem.instance_codes() if injective else np.empty(0, np.int64)
    began = time.perf_counter()
    primaries = assign(costs, problem.offsets, instances)
    assigning = time.perf_counter() - began
    seconds = (seconds_to(result, costs[primaries].mean()), result.seconds, assigning)
    allowed = 3 * problem.features.nbytes / 1e6 + 300
    return [f"{bags:,}", injective, *(f"{value:.2f}" for value in seconds), f"{megabytes:.0f}", f"{allowed:.0f}"]


def scale_part(_, seeds, __):
    title = "Bags of 10, d=32, noise 0.1, all cores (targets at 100,000: 5 s; injective at 25% overlap, 10 s)"
    header = ["bags", "injective", "planted loss, s", "finished, s", "one assignment, s", "peak MB", "allowed MB"]
    # A process a run, so that each has its own peak.
    with processes(1, max_tasks_per_child=1) as alone:
        jobs = product((False, True), SCALES)
        table(title, header, (alone.submit(scale_run, bags, injective, seeds[0]).result() for injective, bags in jobs))


def recovers(method, bags, size, seeds):
    """Whether four runs in five come within 0.1 of the planted coefficients, whose norm is 1."""
    failures = 0
    for seed in seeds:
        problem = planted(bags=bags, size=size, features=20, noise=0.05, seed=seed)
        result = mirsolve.solve(problem, method=method, time_limit=STUDY_LIMITS[method], threads=1, seed=seed)
        failures += np.linalg.norm(result.coefficients_for(problem) - problem.truth.coefficients) > 0.1
        if failures > len(seeds) // 5:
            return False
    return True


def fewest_bags(job):
    method, size, seeds = job
    place = bisect.bisect_left(BAG_COUNTS[:-1], True, key=lambda bags: recovers(method, bags, size, seeds))
    return BAG_COUNTS[place] if place < len(BAG_COUNTS) - 1 else f"over {BAG_COUNTS[-2]}"


def fewest_part(pool, seeds, _):
    methods, sizes = list(STUDY_LIMITS), (5, 10, 25)
    counts = pool.map(fewest_bags, [(method, size, seeds[:10]) for size in sizes for method in methods])
    title = "Fewest bags that recover the planted model in 1 s (wtd-assign: 5 s) on one core, d=20, noise 0.05"
    table(title, ["bag size", *methods], ([size, *(next(counts) for _ in methods)] for size in sizes))


def main():
    parts = {"planted": planted_part, "proved": proved_part, "scale": scale_part, "fewest": fewest_part}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; all by default")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9), help="the first seed; fresh by default")
    parser.add_argument("--runs", type=int, default=20, help="seeds for each problem")
    parser.add_argument("--jobs", type=int, default=Options().thread_count, help="one-core runs side by side")
    reference = Path(__file__).resolve().parents[2] / "shared" / "reference"
    parser.add_argument("--reference", type=Path, default=reference, help="a folder with optima.csv")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part {min(unknown)!r}; choose from {', '.join(parts)}")
    seeds = range(arguments.seed, arguments.seed + arguments.runs)
    print(f"Seeds {seeds[0]} to {seeds[-1]}")
    with processes(arguments.jobs) as pool:
        for name in arguments.parts or parts:
            parts[name](pool, seeds, arguments)


if __name__ == "__main__":
    main()
