"""Tables 1, 2, 4 and 5 of Chauhan et al. (2024) on the `synthetic` family.

    python benchmarks/learning.py FOLDER ours published references grid

Rows are saved in FOLDER as they finish, and a second run skips them. With no parts named, it only prints the tables.
"""

import argparse
from functools import lru_cache, partial
from pathlib import Path

import pandas as pd
from learning_rows import PUBLISHED, Rows, markdown

import mirsolve

SIZES, OVERLAPS, SEEDS = (2, 5, 10), (0.1, 0.15, 0.2, 0.25), (0, 1, 2)
TUNING_SEED = 100
# The paper's figures, by bag size and then overlap.
PRINTED_MSE = {
    "insmir": [(2.90, 3.12, 3.43, 3.76), (7.55, 9.09, 9.48, 11.12), (16.12, 18.61, 22.97, 28.46)],
    "aggmir": [(4.49, 4.28, 4.15, 4.22), (13.84, 13.95, 13.71, 13.89), (30.45, 30.35, 30.19, 32.00)],
    "pir": [(1.21, 1.21, 1.21, 1.21), (3.20, 4.32, 4.95, 3.94), (7.95, 9.35, 11.51, 13.46)],
    "bpmir": [(1.95, 1.91, 2.13, 2.02), (3.46, 3.85, 4.12, 4.69), (7.29, 12.13, 15.03, 21.34)],
    "wtd-assign": [(1.38, 1.33, 1.34, 1.36), (2.61, 2.87, 2.74, 3.17), (6.23, 8.47, 8.80, 11.77)],
}
PRINTED_ACCURACY = {
    "pir": [(84.32, 84.46, 84.48, 84.60), (43.21, 43.46, 38.95, 40.02), (24.00, 23.60, 21.90, 20.60)],
    "bpmir": [(50.30, 51.08, 50.18, 50.20), (19.36, 20.71, 20.00, 20.00), (12.60, 13.70, 12.00, 11.70)],
    "wtd-assign": [(76.51, 76.39, 79.73, 77.55), (52.60, 47.48, 54.76, 49.75), (24.51, 24.20, 25.30, 24.10)],
}
RELU = {"activation": "relu"}
STARTS = {
    "insmir": {"regularisation": 1, "learning_rate": 0.003, "epochs": 6},
    "aggmir": {"regularisation": 1, "learning_rate": 0.003, "epochs": 18},
    "pir": {"regularisation": 1, "learning_rate": 0.003, "epochs": 1},
    "bpmir": {"regularisation": 3, "learning_rate": 0.003, "epochs": 8},
    "wtd-assign": {
        "entropy_weight": 0.1,
        "assignment_rate": 0.1,
        "sum_weight": 0.1,
        "regularisation": 1,
        "overlap_weight": 0.1,
        "learning_rate": 0.003,
        "epochs": 20,
    },
}


@lru_cache(1)
def splits(folder, size, overlap, seed):
    """Overlapping bags are slow to draw, so they are kept in the folder."""
    paths = {name: folder / f"{size}-{overlap}-{seed}.{name}.npz" for name in ("train", "validation", "test")}
    if not all(path.exists() for path in paths.values()):
        for name, split in mirsolve.generate_splits("synthetic", size=size, overlap=overlap, seed=seed).items():
            mirsolve.write(split, paths[name])
    return {name: mirsolve.read(path) for name, path in paths.items()}


def measure(rows, folder, model, method, size, overlap, seed, settings=None):
    load = partial(splits, folder, size, overlap, seed)
    return rows.measure(load, settings, model=model, method=method, size=size, overlap=overlap, seed=seed)


def ours(rows, folder):
    for seed in SEEDS:
        for size in SIZES:
            for model in ("quadratic", "mlp"):
                measure(rows, folder, model, "em", size, 0.25, seed)


def tuned(rows, folder, method, size):
    """Coordinate search on another seed, scored on validation instances as in the paper. Size 5 seeds the others."""
    start = STARTS[method] if size == 5 else tuned(rows, folder, method, 5)
    fixed = RELU | ({} if method == "bpmir" else {"held_out": 0})

    def error(settings):
        return measure(rows, folder, "mlp", method, size, 0.25, TUNING_SEED, settings)["validation"]

    best = start | fixed
    for name in STARTS[method]:
        for factor in (3, 1 / 3):
            before = best
            for _ in range(3):
                value = best[name] * factor
                trial = best | {name: round(value) if name == "epochs" else float(f"{value:.2g}")}
                if not 1 <= trial["epochs"] <= 3 * STARTS[method]["epochs"] or error(trial) > 0.99 * error(best):
                    break
                best = trial
            if best is not before:
                break
    return best


def published(rows, folder, overlaps=(0.25,), seeds=SEEDS):
    for seed in seeds:
        for overlap in overlaps:
            for size in (5, 10, 2):
                for method in PUBLISHED:
                    measure(rows, folder, "mlp", method, size, overlap, seed, tuned(rows, folder, method, size))


def references(rows, folder):
    """Our method with the paper's activation, and fits to the true primaries."""
    for seed in SEEDS:
        for size in SIZES:
            measure(rows, folder, "mlp", "em", size, 0.25, seed, RELU)
            for model, settings in (("mlp", RELU), ("mlp", None), ("quadratic", None)):
                measure(rows, folder, model, "supervised", size, 0.25, seed, settings)


def grid(rows, folder):
    """The lower overlaps, on one seed, with the settings that were tuned at 25%."""
    for overlap in OVERLAPS[:-1]:
        published(rows, folder, [overlap], [0])
        for size in SIZES:
            for model, method in (("mlp", "em"), ("quadratic", "em"), ("mlp", "supervised")):
                measure(rows, folder, model, method, size, overlap, 0)


def report(rows):
    frame = rows.frame().query("seed != @TUNING_SEED").eval("accuracy = 100 * accuracy")
    relu = pd.Series([" (relu)" * ("activation" in settings) for settings in frame["settings"]], frame.index)
    frame["name"] = frame["method"].where(
        frame["method"].isin(PUBLISHED), frame["method"] + " " + frame["model"] + relu
    )
    print("Seeds at 25% overlap:", frame.query("overlap == 0.25").groupby("name")["seed"].nunique().to_dict())
    for title, part in (("25% overlap, all seeds", "overlap == 0.25"), ("Lower overlaps, seed 0", "overlap < 0.25")):
        for column, printed, digits in (
            ("test", PRINTED_MSE, 2),
            ("accuracy", PRINTED_ACCURACY, 0),
            ("cpu_seconds", {}, 1),
        ):
            cells = {}
            for (size, overlap, name), value in (
                frame.query(part).groupby(["size", "overlap", "name"])[column].mean().items()
            ):
                text = f"{value:.{digits}f}"
                if name in printed:
                    text += f" ({printed[name][SIZES.index(size)][OVERLAPS.index(overlap)]:.{digits}f})"
                cells.setdefault(f"k={size}, {overlap:.0%}", {})[name] = text
            print(f"\n{title}: {column}\n\n{markdown(pd.DataFrame(cells).fillna('-'))}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ours, published, references, grid)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", choices=[[], *parts])
    arguments = parser.parse_args()
    rows = Rows(arguments.folder, "synthetic")
    for name in arguments.parts:
        parts[name](rows, arguments.folder)
    report(rows)
