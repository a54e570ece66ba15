"""Time to a proof by `bnb`, on all cores: the median of each result's `seconds` over three runs.

usage: python benchmarks/proofs.py [FOLDER]

FOLDER holds reference problems and their optima.csv, with the columns file, loss, injective and optimum.
"""

import csv
import secrets
import statistics
import sys
from pathlib import Path

import mirsolve

PLANTED = [
    ({"bags": 1000, "size": 3, "features": 3}, {}),
    ({"bags": 10_000, "size": 3, "features": 3}, {}),
    ({"bags": 10_000, "size": 3, "features": 3}, {"loss": "l1"}),
    ({"bags": 100_000, "size": 3, "features": 3}, {}),
    ({"bags": 1000, "size": 3, "features": 3, "pool": 3000}, {"injective": True}),
    ({"bags": 12, "size": 12, "features": 3, "pool": 12}, {"injective": True}),
]
THREAD_TRIALS = [
    {"bags": 1000, "size": 3, "features": 7, "noise": 0.3, "seed": 1},
    {"bags": 50, "size": 3, "features": 13, "noise": 0.1, "seed": 1},
]


def report(name, problems, options, optimum=None):
    results = [mirsolve.solve(problem, method="bnb", **options) for problem in problems]
    right = optimum is None or all(abs(result.objective - optimum) <= 2e-4 * optimum for result in results)
    statuses = "/".join(sorted({result.status for result in results})) + ("" if right else " AT ANOTHER VALUE")
    seconds = statistics.median(result.seconds for result in results)
    print(f"| {name} | {options} | {statuses} | {seconds:.3f} |", flush=True)
    return seconds


def main(folder=None):
    print("| problem | options | status | seconds |\n| --- | --- | --- | --- |")
    for shape, options in PLANTED:
        problems = [mirsolve.generate("planted", noise=0.1, seed=secrets.randbits(32), **shape) for _ in range(3)]
        report(shape, problems, options)
    if folder is not None:
        for row in csv.DictReader(Path(folder, "optima.csv").read_text().splitlines()):
            columns = {"bag": 1, "label": 9} if row["file"].endswith(".mat") else {}
            problem = mirsolve.read(Path(folder, row["file"]), **columns)
            options = {"loss": row["loss"], "injective": row["injective"] == "True"}
            report(Path(row["file"]).stem, [problem] * 3, options, float(row["optimum"]))
    for shape in THREAD_TRIALS:
        one, two = (report(shape, [mirsolve.generate("planted", **shape)], {"threads": count}) for count in (1, 2))
        print(f"Two threads are {one / two:.2f} times as fast as one.")


if __name__ == "__main__":
    main(*sys.argv[1:])
