"""Time to a proof with each term of the objective, on all cores, for three fresh seeds.

usage: python benchmarks/terms.py
"""

import resource
import secrets
import statistics
from dataclasses import replace

import numpy as np

import mirsolve


def planted(seed, bags=1000, features=4):
    return mirsolve.generate("planted", bags=bags, size=3, features=features, noise=0.1, seed=seed)


def cases(seed):
    problem, random = planted(seed), np.random.default_rng(seed)
    yield "plain", problem, {}
    yield "weights", replace(problem, weights=random.uniform(0.5, 2.0, problem.n_bags)), {}
    known = np.full(problem.n_rows, -1)
    known[problem.truth.primaries[::10]] = 1
    yield "known links in a tenth of the bags", replace(problem, known=known), {}
    yield "ridge 0.001", problem, {"ridge": 0.001}
    yield "an inactive bound", problem, {"bounds": {"x1": (-100, 100)}}

    signs = np.sign(problem.truth.coefficients)
    signs[np.abs(problem.truth.coefficients).argmin()] *= -1
    bounds = dict.fromkeys(problem.feature_names, (0, None))
    yield (
        "all coefficients >= 0, one bound active",
        replace(problem, features=problem.features * signs),
        {"bounds": bounds},
    )
    labels = np.where(random.random(problem.n_bags) < 0.25, random.permutation(problem.labels), problem.labels)
    yield (
        "a quarter of the labels unrelated, unmatched cost 0.09",
        replace(problem, labels=labels),
        {"unmatched_cost": 0.09},
    )
    large = planted(seed, 100_000, 3)
    columns = {"costs": random.exponential(0.02, large.n_rows), "weights": random.uniform(0.5, 2.0, large.n_bags)}
    yield "100,000 bags, 3 features, costs and weights", replace(large, **columns), {}


def main():
    seconds = {}
    for seed in (secrets.randbits(32) for _ in range(3)):
        for name, problem, keywords in cases(seed):
            results = [mirsolve.solve(problem, **keywords)]
            while sum(result.seconds for result in results) < 0.3:
                results.append(mirsolve.solve(problem, **keywords))
            note = "" if all(result.status == "optimal" for result in results) else " (open)"
            seconds.setdefault(name, []).append(f"{statistics.median(r.seconds for r in results):.3f}{note}")
    print("| problem | seconds |\n| --- | --- |")
    for name, times in seconds.items():
        print(f"| {name} | {', '.join(times)} |")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")


if __name__ == "__main__":
    main()
