"""The bound from the singleton bags, which leave nothing to choose."""

import numpy as np

from mirsolve.base.arrays import Ints
from mirsolve.linear.run import Run
from mirsolve.linear.subproblem import Part

# Operations, of which a second holds about QUICK_WORK.
QUICK_WORK = 1e9
CHUNK_WORK = 2e9


def bound_from_singletons(run: Run) -> float:
    """Their least loss, or less where there is no time to find that."""
    bags = run.bags
    singletons = np.flatnonzero(bags.sizes == 1)
    everything = len(singletons) == bags.n_bags
    if len(singletons) <= bags.width and not everything:
        return 0.0
    work = (len(singletons) * (1 if bags.power == 2 else 10) + bags.bounded * bags.width**2) * bags.width**2
    # The exact kernels cannot be interrupted. A long call is worth it only where it settles the whole problem.
    settles = everything and (bags.power == 1 or bags.bounded) and work < QUICK_WORK * run.clock.remaining / 2
    if work < QUICK_WORK or settles:
        return (run if everything else Part(run, singletons)).bound_and_polish(np.arange(len(singletons)))
    # The sum of absolute residuals is at least the root of the sum of their squares.
    return run.shifted(_least_squares(run, singletons) ** (bags.power / 2), -run.rounding())


def _least_squares(run: Run, singletons: Ints) -> float:
    """At most the least sum of squares without bounds, by QR on ever more of the bags until the clock stops."""
    bags = run.bags
    triangle = np.zeros((bags.width + 1, bags.width + 1))
    size = max(int(CHUNK_WORK / triangle.size), bags.width + 1)
    for start in range(0, len(singletons), size):
        if run.clock.stopped:
            break
        chosen = singletons[start : start + size]
        rows = np.column_stack([bags.features[bags.offsets[chosen]], bags.targets[bags.offsets[chosen]]])
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, rows]), mode="r"), np.float64)
    return float(triangle[-1, -1] ** 2)
