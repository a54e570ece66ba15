"""The most features that `bnb` proves within 60 s on all cores, for planted problems with the L2 loss.

usage: python benchmarks/frontier.py [SEED]

Features are added until a proof fails, or takes so long that one more feature must: each multiplies the time by at
least the bag size, or by 3. This takes about 20 minutes on two cores.
"""

import itertools
import sys

import mirsolve

LIMIT = 60
SIZES = (2, 3, 5)


def frontier(bags, size, noise, seed):
    proved = "none"
    for features in itertools.count(3):
        problem = mirsolve.generate("planted", bags=bags, size=size, features=features, noise=noise, seed=seed)
        result = mirsolve.solve(problem, method="bnb", time_limit=LIMIT)
        if result.status == "optimal":
            proved = f"{features} ({result.seconds:.0f} s)"
        if result.status != "optimal" or result.seconds * min(size, 3) > LIMIT:
            return proved


def main(seed=2027):
    print("| bags | noise |", *(f"bags of {size} |" for size in SIZES))
    print("| --- " * (2 + len(SIZES)) + "|")
    for bags, noise in itertools.product((50, 200, 1000), (0.1, 0.3)):
        print(f"| {bags:,} | {noise} |", end="")
        for size in SIZES:
            print(f" {frontier(bags, size, noise, int(seed))} |", end="", flush=True)
        print()


if __name__ == "__main__":
    main(*sys.argv[1:])
