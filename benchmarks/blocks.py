"""Time to a proof for pools, blocks and clusterwise regression, with `auto` on all cores.

Each solve has a process of its own, so that its peak memory is its own. NAMES choose rows, and may hold wildcards.
"""

import resource
import runpy
import secrets
import time
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

import click
import numpy as np

import mirsolve

LINKED = Path(__file__).resolve().parents[2] / "shared" / "linked.py"


def blocks(count, size, features, noise, labels=None):
    shape = {"blocks": count, "size": size, "labels": labels, "features": features, "noise": noise}
    return lambda seed: (mirsolve.generate("blocks", seed=seed, **shape), {"injective": True})


def lines(noise):
    return lambda seed: (mirsolve.generate("clusterwise", points=90, lines=3, features=2, noise=noise, seed=seed), {})


def wages(factor, unmatched_cost):
    def make(seed):
        pairs = runpy.run_path(str(LINKED))["link"]("cps", seed)[0]
        pairs["cost"] = -factor * np.log(pairs.pop("score"))
        return mirsolve.Problem.from_frame(pairs, cost="cost"), {"injective": True, "unmatched_cost": unmatched_cost}

    return make


ROWS = {
    "pool-25-d4": blocks(1, 25, 4, 0.1),
    **{f"pool-100-d{features}": blocks(1, 100, features, 0.01) for features in range(3, 7)},
    "pool-1000-d3": blocks(1, 1000, 3, 0.01),
    "pool-100-spare-d3": blocks(1, 100, 3, 0.01, labels=80),
    "blocks-60x5-d6": blocks(60, 5, 6, 0.5),
    "blocks-60x5-d8": blocks(60, 5, 8, 0.1),
    "blocks-250x4-d10": blocks(250, 4, 10, 0.3),
    "blocks-100x4-spare-d6": blocks(100, 4, 6, 0.5, labels=3),
    "blocks-25000x4-d4": blocks(25_000, 4, 4, 0.5),
    **{f"lines-{noise}": lines(noise) for noise in (0.1, 0.3)},
}
if LINKED.exists():
    ROWS |= {f"wages-{cost}": wages(factor, cost) for factor, cost in [(1.0, 3.0), (0.6, 1.0), (0.3, 0.5)]}


def measure(name, seed, time_limit):
    # A small solve first, so that the time of loading the kernels is left out.
    mirsolve.solve(mirsolve.generate("blocks", blocks=5), injective=True)
    problem, keywords = ROWS[name](seed)
    start = time.process_time()
    result = mirsolve.solve(problem, time_limit=time_limit, **keywords)
    outcome = f"{result.seconds:.2g}" if result.status == "optimal" else f"gap {result.gap:.0%}"
    work = f"{time.process_time() - start:.2g}"
    return outcome, work, result.nodes, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("names", nargs=-1)
@click.option("--seed", type=int, help="The first of three.  [default: a fresh one]")
@click.option("--time-limit", default=60.0)
def main(names, seed, time_limit):
    seed = secrets.randbelow(10**6) if seed is None else seed
    print(f"Seeds from {seed}.\n\n| problem | seconds | CPU seconds | most nodes | peak MB |\n" + "| --- " * 5 + "|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name in ROWS:
            if any(fnmatch(name, pattern) for pattern in names or ["*"]):
                runs = [pool.submit(measure, name, each, time_limit).result() for each in range(seed, seed + 3)]
                outcomes, works, nodes, peaks = zip(*runs, strict=True)
                cells = name, ", ".join(outcomes), ", ".join(works), f"{max(nodes):,}", f"{max(peaks):.0f}"
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
