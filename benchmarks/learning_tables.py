"""The census protocol of Chauhan et al. (2024) on three public tables, and a fit at the size of their extract.

    python benchmarks/learning_tables.py FOLDER TABLES linear mlp
    python benchmarks/learning_tables.py FOLDER TABLES census-linear census-mlp

TABLES holds the three files named below; docs/benchmarks/fit.md gives their sources. Rows are saved in FOLDER.
"""

import argparse
import resource
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from learning_rows import PUBLISHED, Rows, markdown

import mirsolve

SIZES = (16, 25)
SEEDS = {"linear": (0, 1, 2), "quadratic": (0,), "mlp": (0,)}
SETTINGS = {"mlp": {"hidden": 128}}
TABLES = {
    "census 1980": ("Fertility2.derived.csv", {"label": "work"}),
    "CPS": ("CPS1988.derived.csv", {"label": "wage", "group": "region"}),
    "California": ("california_housing.csv", {"label": "median_house_value", "group": "ocean_proximity"}),
}
# The categorical columns of the paper's extract have 402 levels in all. Their split here is invented.
CENSUS_LEVELS = (2, 6, 20, 2, 8, 228, 136)


@cache
def splits(folder, name, size, seed):
    file, options = TABLES[name]
    table = pd.read_csv(folder / file)
    if "wage" in table:
        table["wage"] = np.log(table["wage"])
    return mirsolve.generate_splits("grouped", table=table, size=size, seed=seed, drop_incomplete=True, **options)


def tables(rows, folder, model):
    for seed in SEEDS[model]:
        for size in SIZES:
            for name in TABLES:
                for method in ("supervised", "em", *PUBLISHED):
                    load = partial(splits, folder, name, size, seed)
                    rows.measure(
                        load, SETTINGS.get(model), table=name, size=size, model=model, method=method, seed=seed
                    )


def census(model):
    """An invented table of the extract's shape. Run one model a process, so that the peak memory is its own."""
    random, count = np.random.default_rng(0), 1_300_000
    table = pd.DataFrame({"age": random.integers(14, 80, count)})
    signal = (table["age"] - 40) / 8
    for number, levels in enumerate(CENSUS_LEVELS):
        shares = 1 / np.arange(1, levels + 1)
        table[f"c{number}"] = codes = random.choice(levels, count, p=shares / shares.sum())
        signal += 6 * random.normal(size=levels)[codes]
    table["weeks"] = (30 + signal + 13 * random.normal(size=count)).clip(0, 52).round()
    made = mirsolve.generate_splits(
        "grouped", table=table, label="weeks", categorical=list(table)[1:-1], size=16, held_out=0.02
    )
    began = time.process_time()
    strength = 1 if model == "mlp" else None  # Skipping the search saves most of the time, and no memory.
    fitted = mirsolve.fit(
        made["train"],
        model=model,
        injective=True,
        threads=1,
        regularisation=strength,
        on_progress=partial(print, flush=True),
    )
    seconds, test = time.process_time() - began, made["test"]
    error = np.mean((fitted.predict(test.features) - test.labels) ** 2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{made['train']}, {model}: {seconds:.0f} CPU seconds, peak {peak:.2f} GB, by {fitted.criterion}")
    print(f"test MSE {error:.1f}, label variance {test.labels.var():.1f}")


def report(rows):
    frame = rows.frame().eval("share = test / test_variance")
    for model, part in frame.groupby("model"):
        table = part.pivot_table("share", "method", ["table", "size"], sort=False).map("{:.3f}".format)
        table.columns = [f"{name}, {size}" for name, size in table.columns]
        print(f"\n{model}, seeds {sorted(set(part['seed']))}: test MSE over the labels' variance\n\n{markdown(table)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", type=Path)
    parser.add_argument("parts", nargs="*", choices=[[], *SEEDS, "census-linear", "census-mlp"])
    arguments = parser.parse_args()
    rows = Rows(arguments.folder, "tables")
    for part in arguments.parts:
        if part in SEEDS:
            tables(rows, arguments.tables, part)
        else:
            census(part.removeprefix("census-"))
    if rows.rows:
        report(rows)
