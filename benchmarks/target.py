"""Measure `mirsolve target` on one thread, for the tables of docs/benchmarks/target.md.

python benchmarks/target.py [FILE ...]

Without files it runs the generated problems. A file with a FILE.test beside it is learned from and scored on that;
any other, such as a CNF formula, is decided. CPU seconds are those of the whole command, its start and its back end.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import mirsolve
from mirsolve.targets.result import TargetResult

TIME_LIMIT = 30
RECIPES = [
    ("target", {"bags": 50, "size": 5, "features": 3}, 3),
    ("target", {"bags": 200, "size": 4, "features": 30}, 3),
    ("target", {"bags": 50, "size": 5, "features": 3, "noise": 0.1}, 3),
    ("target", {"bags": 10_000, "size": 5, "features": 3, "noise": 0.1}, 3),
    ("target", {"bags": 50, "size": 5, "features": 6, "noise": 0.1}, 3),
    ("target", {"bags": 100, "size": 3, "features": 16, "noise": 0.1}, 3),
    ("target-3sat", {"variables": 20, "clauses": 91}, 8),
]
LINKS = ("monotone", "exponential", "lennard-jones")


def command(path: Path, folder: Path, *options: str) -> tuple[TargetResult, float]:
    saved, before = folder / "result.json", os.times()
    limits = ["--threads", "1", "--time-limit", str(TIME_LIMIT), "--quiet", "-o", str(saved)]
    subprocess.run(
        [sys.executable, "-m", "mirsolve", "target", str(path), *limits, *options],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return TargetResult.load(saved), seconds


def report(name: str, runs: list[tuple[TargetResult, float]], remark: str = "") -> None:
    outcomes = Counter(f"{json.dumps(result.consistent)}, {result.status}" for result, _ in runs)
    counted = "; ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    solving, cpu = max(result.seconds for result, _ in runs), max(seconds for _, seconds in runs)
    print(f"| {name} | {counted} | {solving:.3f} | {cpu:.1f} | {remark} |", flush=True)


def generated(folder: Path) -> None:
    path = folder / "problem.csv"
    mirsolve.target(mirsolve.generate("target", noise=0.1))  # Compiles the kernel.
    for family, settings, seeds in RECIPES:
        runs, errors = [], []
        for seed in range(seeds):
            mirsolve.write(problem := mirsolve.generate(family, seed=seed, **settings), path)
            runs.append(command(path, folder))
            if problem.truth is not None:
                errors.append(np.abs(list(runs[-1][0].point.values()) - problem.truth.coefficients).max())
        words = ", ".join(f"{key} {value}" for key, value in settings.items())
        report(f"{family}: {words}", runs, f"point within {max(errors):.1g}" if errors else "")


def given(path: Path, folder: Path) -> None:
    if not (held_out := path.with_name(f"{path.name}.test")).exists():
        report(path.name, [command(path, folder)])
        return
    testing = mirsolve.read(held_out)
    for options in [*(("--link", link, "--learn-weights") for link in LINKS), ("--link", "monotone")]:
        run = command(path, folder, *options)
        error = np.mean((run[0].predict(testing) - testing.labels) ** 2)
        report(f"{path.name} {' '.join(options)}", [run], f"test MSE {error:.5f}")


if __name__ == "__main__":
    print("| problem | consistent, status | most solving seconds | most CPU seconds | |\n" + "| --- " * 5 + "|")
    with TemporaryDirectory() as scratch:
        for name in sys.argv[1:]:
            given(Path(name), Path(scratch))
        if not sys.argv[1:]:
            generated(Path(scratch))
