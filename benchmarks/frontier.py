"""Whether `bnb` proves the sizes of the documented frontier within 60 s on all cores, for each of three fresh seeds.

usage: python benchmarks/frontier.py [ROW ...]

Rows count from 0. All of them take about ten minutes on two cores.
"""

import secrets
import sys

import mirsolve

LIMIT = 60
# The loss, the bags, their size, the noise and the features.
FRONTIER = [
    ("l2", 200, 3, 0.1, 15),
    ("l2", 1000, 3, 0.3, 8),
    ("l1", 200, 3, 0.1, 8),
    ("l2", 200, 2, 0.1, 23),
    ("l2", 200, 5, 0.1, 9),
    ("l2", 1000, 3, 0.1, 12),
    ("l2", 1000, 5, 0.3, 6),
    ("l1", 1000, 3, 0.3, 6),
]


def main(*rows):
    print("| loss | bags | noise | features | seconds |\n| --- | --- | --- | --- | --- |")
    for loss, bags, size, noise, features in [FRONTIER[int(row)] for row in rows] or FRONTIER:
        times = []
        for seed in (secrets.randbits(32) for _ in range(3)):
            problem = mirsolve.generate("planted", bags=bags, size=size, features=features, noise=noise, seed=seed)
            result = mirsolve.solve(problem, method="bnb", loss=loss, time_limit=LIMIT)
            times.append(f"{result.seconds:.0f}" if result.status == "optimal" else f"open (seed {seed})")
        print(f"| {loss} | {bags:,}x{size} | {noise} | {features} | {', '.join(times)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
