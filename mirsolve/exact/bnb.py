"""The method `bnb`."""

import time

from mirsolve.clock import in_threads
from mirsolve.exact.box_search import BoxSearch
from mirsolve.heuristics.start import find_start
from mirsolve.run import Run, StopReason


def branch_and_bound(run: Run) -> StopReason:
    find_start(run)
    if run.done:
        return StopReason.PRECISION
    search = BoxSearch(run)

    def work(thread: int) -> None:
        while not (run.done or search.finished):
            if not search.step(thread, 0.01):
                time.sleep(0.0005)
            run.raise_bound(search.bound)

    in_threads(work, run.options.thread_count, run.clock)
    return StopReason.PRECISION
