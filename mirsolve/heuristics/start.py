"""A good first solution, quickly."""

import numpy as np

from mirsolve.run import Run


def find_start(run: Run) -> None:
    """Give the run an incumbent, in a small share of the time that a proof would take."""
    random = np.random.default_rng(run.options.seed)
    for _ in range(max(3, min(40, 20000 // len(run.bags.labels)))):
        if run.done:
            break
        run.polish_primaries(random.integers(run.bags.offsets[:-1], run.bags.offsets[1:]))
