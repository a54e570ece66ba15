"""Time `mirsolve.read` against `pandas.read_csv` on a large CSV file. The target is a ratio of at most 2.

python benchmarks/reading.py [--rows 1000000] [--features 32] [--repeats 3] [--seed 0] [--forms plain,shuffled]
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mirsolve import read

BAG_SIZE = 5
# The wide form has as many cells as the others.
WIDE_FEATURES = 3000
# Each form of the file, with the options that pandas needs for it.
FORMS = {
    "plain": {},
    "shuffled": {},
    "full-precision": {},
    "whole-numbers": {},
    "accents": {},
    "decimal-comma": {"sep": ";", "decimal": ","},
    "padded": {"skipinitialspace": True},
    "blank-rows": {},
    "quoted": {},
    "wide": {},
}


def write_form(path: Path, form: str, rows: int, features: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    if form == "wide":
        rows, features = rows * features // WIDE_FEATURES, WIDE_FEATURES
    bags = np.arange(rows) // BAG_SIZE
    if form == "shuffled":
        rng.shuffle(bags)
    numbers = [rng.normal(size=rows)[bags], *rng.normal(size=(features, rows))]
    columns = [pa.array(column if form == "full-precision" else column.round(6)) for column in numbers]
    if form == "whole-numbers":
        columns = [pa.array((100 * column).astype(np.int64)) for column in numbers]
    if form == "accents":
        bags = np.char.add("Zoë", bags.astype(str))
    if form == "quoted":
        bags = np.char.add("b", bags.astype(str))
    if form == "decimal-comma":
        columns = [pc.replace_substring(column.cast(pa.string()), ".", ",") for column in columns]
    if form == "padded":
        columns = [pc.binary_join_element_wise("", column.cast(pa.string()), " ") for column in columns]
    table = pa.table([bags, *columns], names=["bag", "label", *(f"x{number + 1}" for number in range(features))])
    separator = FORMS[form].get("sep", ",")
    quoting = "needed" if form == "quoted" else "none"  # Arrow, like R, quotes all text.
    style = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
    with open(path, "wb") as stream:
        stream.write(f"{separator.join(table.column_names)}\n".encode())
        for block in table.to_batches(max_chunksize=10_000):
            pyarrow.csv.write_csv(block, stream, style)
            stream.write(b"\n" * (form == "blank-rows"))


def measure(reader: str, path: Path, form: str, repeats: int) -> tuple[float, float, float]:
    """The least wall and CPU seconds, and the process's peak memory in GB."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        read(path) if reader == "mirsolve" else pd.read_csv(path, **FORMS[form])
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return min(wall for wall, _ in times), min(cpu for _, cpu in times), peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--features", type=int, default=32)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--forms", default=",".join(FORMS))
    options = parser.parse_args()
    print("| form | MB | pandas s | mirsolve s | pandas CPU s | mirsolve CPU s | pandas GB | mirsolve GB |")
    print("| --- " * 8 + "|")
    # A process for each task keeps their peaks of memory apart.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        path = Path(folder) / "bags.csv"
        for form in options.forms.split(","):
            pool.submit(write_form, path, form, options.rows, options.features, options.seed).result()
            theirs, ours = (
                pool.submit(measure, reader, path, form, options.repeats).result() for reader in ("pandas", "mirsolve")
            )
            print(
                f"| {form} | {path.stat().st_size / 1e6:.0f} | {theirs[0]:.2f} | {ours[0]:.2f} | "
                f"{theirs[1]:.2f} | {ours[1]:.2f} | {theirs[2]:.2f} | {ours[2]:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
