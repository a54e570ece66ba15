"""Method `search`: batches of annealed chains on every thread, until more are unlikely to help."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from mirsolve.clock import in_threads
from mirsolve.heuristics.ladder import Ladder
from mirsolve.heuristics.start import find_start
from mirsolve.run import Run, StopReason


def search(run: Run) -> StopReason:
    find_start(run)

    def work(stream: int) -> None:
        searcher = Searcher(run, stream)
        while not (searcher.stalled or run.done):
            searcher.step(0.01)

    in_threads(work, run.options.thread_count, run.clock)
    return StopReason.HEURISTIC_FINISHED


class Searcher:
    """One thread's search, which offers what it finds to the run. Each `stream` has its own random numbers."""

    def __init__(self, run: Run, stream: int) -> None:
        self._run = run
        self._random = np.random.default_rng([run.options.seed, stream + 1])
        self._loss = run.incumbent.loss
        self._work = self._improved_at = 0.0
        self._steps = self._rounds()

    @property
    def stalled(self) -> bool:
        """Whether more time is unlikely to help. `step` goes on searching all the same."""
        width = self._run.bags.width
        return not width or self._work > 3 * self._improved_at + min(0.002 * width**2, 3.0)

    def step(self, seconds: float) -> None:
        """Search for about this long, or until the run is done."""
        run, clock = self._run, self._run.clock.part(seconds)
        while run.bags.width and not (clock.stopped or run.done):
            self._work += next(self._steps)
            if run.incumbent.loss < self._loss * (1 - 1e-4):
                self._loss, self._improved_at = run.incumbent.loss, self._work

    def _rounds(self) -> Iterator[float]:
        ladder = Ladder(self._run, self._random)
        chains = ladder.rungs[0]
        for turn in count():
            sweeps = 20 << turn % 5
            size = max(int(0.005 / chains.sweep_work / sweeps), 1)
            for batch in (
                chains.melted(size, sweeps),
                chains.scattered(size, 8),
                chains.reheated(self._run.incumbent, size, 12),
            ):
                losses = yield from chains.run(batch)
                yield from ladder.climb(batch.models[losses.argmin()], 0)
