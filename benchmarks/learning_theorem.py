"""What Theorem 3.1 of Chauhan et al. (2024) predicts: instance error against the number of bags.

    python benchmarks/learning_theorem.py docs/benchmarks/theorem.svg

The theorem is about any model with a small loss on the bags, so the model here is the one that `solve` finds.
Features are uniform, and labels are a linear function with values in [0, 1]. They carry a little noise, which the
theorem leaves out: without it, the error drops to exactly 0 after a few bags.
"""

import sys

import numpy as np

import mirsolve
from mirsolve.benchmarking.report.plots import new_axes, save_plot
from mirsolve.learning.theory import instance_error_bound

SIZES, BAGS, SEEDS = (2, 5, 10), (8, 16, 32, 64, 128, 256, 512, 1024, 2048), range(9)
FEATURES, NOISE = 5, 0.01


def trial(size, bags, seed):
    """The error on fresh instances, and the bound that the loss on the bags gives."""
    random = np.random.default_rng([size, bags, seed])
    weights = random.dirichlet(np.ones(FEATURES))
    features, fresh = random.random((bags, size, FEATURES)), random.random((5000, FEATURES))
    problem = mirsolve.Problem.from_bags(features, features[:, 0] @ weights + NOISE * random.normal(size=bags))
    result = mirsolve.solve(problem, method="search", time_limit=0.3, threads=1, seed=seed)
    error = np.mean((result.predict(fresh).clip(0, 1) - fresh @ weights) ** 2)
    return error, instance_error_bound(result.objective, size)


if __name__ == "__main__":
    axes = new_axes("Instance error (solid) and the bound of Corollary 3.2 (dashed)", "bags", "mean squared error")
    axes.set_yscale("log")
    for place, size in enumerate(SIZES):
        errors, bounds = np.median([[trial(size, bags, seed) for seed in SEEDS] for bags in BAGS], axis=1).T
        print(f"k={size}", *(f"{m}: {e:.1e} ({b:.2f})" for m, e, b in zip(BAGS, errors, bounds, strict=True)), sep="  ")
        axes.plot(BAGS, errors, "o-", color=f"C{place}", markersize=4, label=f"k = {size}")
        axes.plot(BAGS, bounds, "--", color=f"C{place}")
    axes.legend(frameon=False, loc="lower left")
    save_plot(axes.figure, sys.argv[1])
