"""The threads of `auto` and `bnb`, which take short turns at whatever the schedule names."""

import threading
import time
from collections.abc import Callable
from typing import Protocol

from mirsolve.clock import Clock, in_threads
from mirsolve.exact.assignment_search import AssignmentSearch
from mirsolve.exact.coefficient_search import CoefficientSearch
from mirsolve.exact.exact_fit import ExactFitSearch
from mirsolve.exact.groups import GroupSearch
from mirsolve.exact.schedule import Schedule, Turn
from mirsolve.exact.singles import bound_from_singles
from mirsolve.heuristics.search import Searcher
from mirsolve.heuristics.start import find_start
from mirsolve.run import Run

# Starting threads would cost the smallest proofs more than it gains.
SOLO_SECONDS = 0.003
TURN_SECONDS = 0.01
IDLE_SECONDS = 0.0003


class BoundSearch(Protocol):
    @property
    def bound(self) -> float: ...

    @property
    def finished(self) -> bool: ...

    def advance(self, thread: int) -> bool: ...


class Race:
    def __init__(self, run: Run, proof_first: bool) -> None:
        self._run = run
        self._schedule = Schedule(run, proof_first)
        self._singles_bound = 0.0
        self._searches: dict[Turn, BoundSearch] = {}
        self._searchers: dict[int, Searcher] = {}
        self._exact_fit: ExactFitSearch | None = None
        self._searches_lock, self._exact_fit_lock = threading.Lock(), threading.Lock()

    def hold(self) -> None:
        """Go on until the run is done, or the searches have ended without closing the gap."""
        run = self._run
        find_start(run)
        if run.done:
            return
        self._singles_bound = bound_from_singles(run)
        run.raise_bound(self._singles_bound)
        self._work(0, run.clock.part(SOLO_SECONDS))
        if not (run.done or self._schedule.exhausted):
            in_threads(lambda thread: self._work(thread, run.clock), run.options.thread_count, run.clock)

    def _work(self, thread: int, clock: Clock) -> None:
        schedule = self._schedule
        while not (self._run.proved or clock.stopped or schedule.exhausted):
            turn, began = schedule.next_turn(), clock.elapsed
            if turn is Turn.EXACT_FIT and self._exact_fit_lock.acquire(blocking=False):
                self._seek_exact_fit()
            elif turn in (Turn.EXACT_FIT, Turn.HEURISTIC):
                self._improve(thread)
            else:
                self._prove(turn, thread)
            schedule.spent[turn] += clock.elapsed - began

    def _seek_exact_fit(self) -> None:
        """The caller has taken the lock: this search runs on one thread at a time."""
        try:
            self._exact_fit = self._exact_fit or ExactFitSearch(self._run)
            self._exact_fit.step(TURN_SECONDS)
            self._schedule.ended[Turn.EXACT_FIT] = self._exact_fit.finished
        finally:
            self._exact_fit_lock.release()

    def _improve(self, thread: int) -> None:
        if thread not in self._searchers:
            self._searchers[thread] = Searcher(self._run, thread)
        self._searchers[thread].step(TURN_SECONDS)
        self._schedule.stalled = any(searcher.stalled for searcher in list(self._searchers.values()))

    def _prove(self, turn: Turn, thread: int) -> None:
        makers: dict[Turn, Callable[[Run], BoundSearch]] = {
            Turn.BOXES: CoefficientSearch,
            Turn.ASSIGNMENTS: AssignmentSearch,
            Turn.GROUPS: lambda run: GroupSearch(run, self._singles_bound),
        }
        with self._searches_lock:
            if turn not in self._searches:
                self._searches[turn] = makers[turn](self._run)
        search = self._searches[turn]
        worked, finished = search.advance(thread), search.finished
        # The bound is read after `finished`, so that a search which has ended has also reported.
        self._run.raise_bound(search.bound)
        if finished:
            self._schedule.ended[turn] = True
        elif not worked:
            time.sleep(IDLE_SECONDS)
