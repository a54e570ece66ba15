"""Time `solve` on the hardness families, and on any CNF files given.

python benchmarks/hard_instances.py [FILE.cnf ...]
"""

import sys
from pathlib import Path

import mirsolve

TIME_LIMIT = 5.0
SEEDS = range(3)
FAMILIES = [
    ("dictatorship", {"dimension": 10}),
    ("dictatorship", {"dimension": 10, "rescale": 0.1}),
    ("label-cover", {"vertices": 20, "labels": 6}),
    ("label-cover", {"vertices": 20, "labels": 6, "rescale": 0.1}),
    ("label-cover", {"vertices": 40, "labels": 6}),
    ("3sat", {"variables": 150, "satisfiable": True}),
]


def report(name: str, problem: mirsolve.Problem) -> None:
    for loss in ("l2", "l1"):
        result = mirsolve.solve(problem, loss=loss, time_limit=TIME_LIMIT)
        numbers = f"{result.objective:.3g} | {result.lower_bound:.3g} | {result.seconds:.3f}"
        print(f"| {name} | {loss} | {result.status} | {numbers} |", flush=True)


if __name__ == "__main__":
    print("| problem | loss | status | objective | lower bound | seconds |\n" + "| --- " * 6 + "|")
    for path in map(Path, sys.argv[1:]):
        report(path.name, mirsolve.read(path))
    for family, settings in FAMILIES:
        for seed in SEEDS:
            words = ", ".join(f"{key} {value}" for key, value in settings.items())
            report(f"{family}: {words}, seed {seed}", mirsolve.generate(family, seed=seed, **settings))
