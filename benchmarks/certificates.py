"""What a certificate costs: the time to write it, its size, and the time and memory to check it. One thread.

usage: python benchmarks/certificates.py [FOLDER]

FOLDER holds reference problems and their optima.csv, with the columns file, loss, injective and optimum. Without it,
each row is the worst of three generated problems with fresh seeds.
"""

import csv
import secrets
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import mirsolve

PLANTED = [
    ({"bags": 1000, "size": 3, "features": 3}, {}),
    ({"bags": 10_000, "size": 3, "features": 3}, {"loss": "l1"}),
    ({"bags": 60, "size": 3, "features": 7}, {}),
    ({"bags": 80, "size": 2, "features": 10}, {}),
    ({"bags": 40, "size": 2, "features": 7}, {"loss": "l1"}),
    ({"bags": 500, "size": 3, "features": 3}, {"unmatched_cost": 0.1}),
    ({"bags": 1000, "size": 3, "features": 3, "pool": 3000}, {"injective": True}),
    ({"bags": 25, "size": 25, "features": 3, "pool": 25}, {"injective": True}),
]


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def measure(problem, options, path, optimum=None):
    """Whether all is well, then seconds without and with a certificate, kB, seconds to check, and MB to check."""
    _, plain = timed(mirsolve.solve, problem, threads=1, **options)
    result, certifying = timed(mirsolve.solve, problem, threads=1, certificate=path, **options)
    tracemalloc.start()
    faults, checking = timed(mirsolve.verify, problem, result, certificate=path)
    memory = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    right = optimum is None or abs(result.objective - optimum) <= 2e-4 * optimum
    well = right and result.status == "optimal" and not faults
    return well, plain, certifying, path.stat().st_size / 1e3, checking, memory


def report(name, options, measurements):
    well, *columns = zip(*measurements, strict=True)
    figures = [
        format(max(column), form) for column, form in zip(columns, (".2f", ".2f", ",.0f", ".1f", ".0f"), strict=True)
    ]
    cells = [
        name,
        ", ".join(f"{key}={value}" for key, value in options.items()),
        "yes" if all(well) else "NO",
        *figures,
    ]
    print("| " + " | ".join(cells) + " |", flush=True)


def main(path, folder=None):
    for loss in ("l2", "l1"):  # Loads the kernels.
        for injective in (False, True):
            problem = mirsolve.generate("planted", bags=200, size=3, features=2, pool=600)
            measure(problem, {"loss": loss, "injective": injective}, path)
    print("| problem | options | certified | solve, s | with certificate, s | size, kB | check, s | check, MB |")
    print("| --- " * 8 + "|")
    if folder is None:
        for shape, options in PLANTED:
            problems = [mirsolve.generate("planted", noise=0.1, seed=secrets.randbits(32), **shape) for _ in range(3)]
            name = ", ".join(f"{key}={value}" for key, value in shape.items())
            report(name, options, [measure(problem, options, path) for problem in problems])
        return
    for row in csv.DictReader(Path(folder, "optima.csv").read_text().splitlines()):
        columns = {"bag": 1, "label": 9} if row["file"].endswith(".mat") else {}
        problem = mirsolve.read(Path(folder, row["file"]), **columns)
        options = {"loss": row["loss"]} | ({"injective": True} if row["injective"] == "True" else {})
        report(Path(row["file"]).stem, options, [measure(problem, options, path, float(row["optimum"]))])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "proof.cert"), *sys.argv[1:])
