"""A good first solution, quickly."""

from collections.abc import Iterator

import numpy as np

from mirsolve.heuristics.ladder import Ladder
from mirsolve.run import Run

# Proofs grow exponentially dearer with the width, so the start may too, up to this much work.
MOST_WORK = 0.05


def find_start(run: Run) -> None:
    """Give the run an incumbent, in a small share of the time that a proof would take."""
    # The incumbent comes first: making it shows that an injective assignment exists, which the chains rely on.
    if run.incumbent.weights.size and not run.done:
        random = np.random.default_rng(run.options.seed)
        for _ in starting_steps(run, Ladder(run, random)):
            if run.done:
                break


def starting_steps(run: Run, ladder: Ladder) -> Iterator[float]:
    """Chains from afar on the smallest sample, then chains around the best of them. Yields the work done."""
    chains, width = ladder.rungs[0], run.bags.width
    sweeps = min(8 + 2 * width, 60)
    count = int(np.clip(MOST_WORK / chains.sweep_work / sweeps, 1, 8 * 1.5 ** min(max(width - 4, 0), 10)))
    batches = [chains.melted(count, sweeps), chains.scattered(2 * count, 6)]
    losses = []
    for batch in batches:
        losses.append((yield from chains.run(batch)))
    best = np.concatenate([batch.models for batch in batches])[np.concatenate(losses).argmin()]
    yield from ladder.climb(best, 0)
    if len(ladder.rungs) == 1:
        batch = chains.reheated(run.incumbent, min(count, 2000 // len(run.bags.labels) + 1), 6)
        reheated = yield from chains.run(batch)
        yield from ladder.climb(batch.models[reheated.argmin()], 0)
