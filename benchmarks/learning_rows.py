"""What the learning benchmarks share: scoring one fit, and a file of rows that lets a run resume."""

import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import mirsolve

PUBLISHED = ("insmir", "aggmir", "pir", "bpmir", "wtd-assign")


class Rows:
    """A line of JSON for each finished fit."""

    def __init__(self, folder, name):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.path = Path(folder) / f"{name}.jsonl"
        self.rows = list(map(json.loads, self.path.read_text().splitlines())) if self.path.exists() else []

    def measure(self, load_splits, settings=None, **key):
        """Fit `key`'s model by its method, unless that row exists. `load_splits` is called only when needed."""
        key["settings"] = settings or {}
        for row in self.rows:
            if key.items() <= row.items():
                return row
        self.rows.append(row := key | _scores(load_splits(), key["model"], key["method"], key["seed"], key["settings"]))
        with self.path.open("a") as file:
            print(json.dumps(row), file=file)
        print(row, flush=True)
        return row

    def frame(self):
        return pd.DataFrame(self.rows)


def _scores(splits, model, method, seed, settings):
    problem = splits["train"]
    primaries = problem.truth.primaries
    if method == "supervised":
        alone = {"features": problem.features[primaries], "instance_ids": problem.instance_ids[primaries]}
        problem = replace(problem, offsets=np.arange(problem.n_bags + 1), truth=None, **alone)
    began = time.process_time()
    fitted = mirsolve.fit(
        problem,
        model=model,
        method=method.replace("supervised", "em"),
        injective=True,
        threads=1,
        seed=seed,
        **settings,
    )
    row = {"cpu_seconds": round(time.process_time() - began, 1), "criterion": fitted.criterion}
    row["accuracy"] = float(
        np.mean(splits["train"].instance_ids[primaries] == [e["instance"] for e in fitted.assignment])
    )
    for name in ("validation", "test"):
        row[name] = float(np.mean((fitted.predict(splits[name].features) - splits[name].labels) ** 2))
    return row | {"test_variance": float(splits["test"].labels.var()), "regularisation": fitted.regularisation}


def markdown(table):
    cells = [[str(table.index.name or ""), *map(str, table.columns)], ["---"] * (table.shape[1] + 1)]
    cells += [[str(name), *map(str, row)] for name, row in table.iterrows()]
    return "\n".join("| " + " | ".join(row) + " |" for row in cells)
