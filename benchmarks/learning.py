"""Tables 1, 2, 4 and 5 of Chauhan et al. (2024) on the `synthetic` family.

    python benchmarks/learning.py FOLDER ours published grid

Rows are saved in FOLDER as they finish, and a second run skips them. With no parts named, it only prints the tables.
"""

from functools import lru_cache, partial

from learning_rows import PUBLISHED

import mirsolve

SIZES, OVERLAPS, SEEDS = (2, 5, 10), (0.1, 0.15, 0.2, 0.25), (0, 1, 2)
TUNING_SEED = 100
STARTS = {
    "insmir": {"regularisation": 1, "learning_rate": 0.003, "epochs": 6},
    "aggmir": {"regularisation": 1, "learning_rate": 0.003, "epochs": 18},
    "pir": {"regularisation": 1, "learning_rate": 0.003, "epochs": 1},
    "bpmir": {"regularisation": 1, "learning_rate": 0.003, "epochs": 2},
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
    fixed = {"activation": "relu"} | ({} if method == "bpmir" else {"held_out": 0})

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
