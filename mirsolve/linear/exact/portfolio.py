"""The threads of `auto` and `bnb`, which take short turns at whatever the schedule names."""

import math
import threading
import time
from collections.abc import Callable
from typing import Protocol

import numpy as np

from mirsolve.base.clock import Clock, in_threads
from mirsolve.engine.run import StopReason
from mirsolve.linear.exact.balls.search import BallSearch
from mirsolve.linear.exact.coefficients.search import CoefficientSearch
from mirsolve.linear.exact.exact_fit.search import ExactFitSearch
from mirsolve.linear.exact.groups import GroupSearch
from mirsolve.linear.exact.primaries.search import PrimarySearch
from mirsolve.linear.exact.remainder import least_work_left
from mirsolve.linear.exact.schedule import Schedule, Turn
from mirsolve.linear.exact.singletons import bound_from_singletons
from mirsolve.linear.heuristic.search import Searcher
from mirsolve.linear.heuristic.stages import in_stages
from mirsolve.linear.run import Run

# Starting threads would cost the smallest proofs more than it gains.
SOLO_SECONDS = 0.003
TURN_SECONDS = 0.01
IDLE_SECONDS = 0.0003
# Seconds for each number that a search lays out.
SET_UP = 5e-8


class BoundSearch(Protocol):
    @property
    def bound(self) -> float: ...

    @property
    def finished(self) -> bool: ...

    def advance(self, thread: int) -> bool: ...


class Portfolio:
    def __init__(self, run: Run, proof_first: bool) -> None:
        self._run = run
        self.schedule = Schedule(run, proof_first)
        self._singleton_bound = 0.0
        self.searches: dict[Turn, BoundSearch] = {}
        self._searchers: dict[int, Searcher] = {}
        self._exact_fit: ExactFitSearch | None = None
        self._searches_lock, self._exact_fit_lock = threading.Lock(), threading.Lock()
        run.estimate_by(lambda: least_work_left(self.searches.values()))
        run.raise_bound(float(np.minimum.reduceat(run.bags.costs, run.bags.offsets[:-1]).sum()))
        self._singleton_bound = bound_from_singletons(run)
        run.raise_bound(self._singleton_bound)

    def run(self, seconds: float = math.inf) -> None:
        """Go on for this long, or until the run is done, or the searches have ended without closing the gap."""
        run, clock = self._run, self._run.clock.part(seconds)
        self._work(0, clock.part(SOLO_SECONDS))
        if not (run.done or self.schedule.exhausted):
            in_threads(lambda thread: self._work(thread, clock), run.options.thread_count, run.clock)

    def _work(self, thread: int, clock: Clock) -> None:
        schedule = self.schedule
        while not (self._run.proved or clock.stopped or schedule.exhausted):
            turn, began = schedule.next_turn(), clock.elapsed
            if turn is Turn.EXACT_FIT and self._exact_fit_lock.acquire(blocking=False):
                self._seek_exact_fit()
            elif turn in (Turn.EXACT_FIT, Turn.HEURISTIC) or self._too_late_for(turn):
                self._improve(thread)
            else:
                self._prove(turn, thread)
            schedule.spent[turn] += clock.elapsed - began

    def _too_late_for(self, turn: Turn) -> bool:
        """Setting a search up cannot be interrupted, and takes seconds on millions of rows."""
        bags = self._run.bags
        return turn not in self.searches and self._run.clock.remaining < SET_UP * len(bags.features) * (bags.width + 3)

    def _seek_exact_fit(self) -> None:
        """The caller has taken the lock: this search runs on one thread at a time."""
        try:
            self._exact_fit = self._exact_fit or ExactFitSearch(self._run)
            self._exact_fit.step(TURN_SECONDS)
            self.schedule.ended[Turn.EXACT_FIT] = self._exact_fit.finished
        finally:
            self._exact_fit_lock.release()

    def _improve(self, thread: int) -> None:
        if thread not in self._searchers:
            self._searchers[thread] = Searcher(self._run, thread)
        self._searchers[thread].step(TURN_SECONDS)
        self.schedule.stalled = any(searcher.stalled for searcher in list(self._searchers.values()))

    def search(self, turn: Turn) -> BoundSearch:
        """The turn's search, which is made when it is first asked for."""
        makers: dict[Turn, Callable[[Run], BoundSearch]] = {
            Turn.BOXES: CoefficientSearch,
            Turn.PRIMARIES: PrimarySearch,
            Turn.BALLS: BallSearch,
            Turn.GROUPS: lambda run: GroupSearch(run, self._singleton_bound),
        }
        with self._searches_lock:
            if turn not in self.searches:
                self.searches[turn] = makers[turn](self._run)
        return self.searches[turn]

    def _prove(self, turn: Turn, thread: int) -> None:
        search = self.search(turn)
        worked, finished = search.advance(thread), search.finished
        # The bound is read after `finished`, so that a search which has ended has also reported.
        self._run.raise_bound(search.bound)
        if finished:
            self.schedule.ended[turn] = True
        elif not worked:
            time.sleep(IDLE_SECONDS)


def auto(run: Run) -> StopReason:
    in_stages(run, lambda stage: Portfolio(stage, proof_first=False).run())
    return StopReason.PRECISION


def bnb(run: Run) -> StopReason:
    """It differs from `auto` only where a proof seems out of reach."""
    in_stages(run, lambda stage: Portfolio(stage, proof_first=True).run())
    return StopReason.PRECISION
