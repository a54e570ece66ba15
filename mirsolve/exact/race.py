"""The sharing of time among the two exact searches, the heuristic, and the sources of partial bounds."""

import math
import threading
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from mirsolve.clock import in_threads
from mirsolve.exact.assignment_search import AssignmentSearch
from mirsolve.exact.coefficient_search import CoefficientSearch
from mirsolve.exact.exact_fit import ExactFitSearch, looks_combinatorial
from mirsolve.exact.forecast import enumeration_seconds, forecast
from mirsolve.exact.groups import GroupSearch
from mirsolve.exact.singles import bound_from_singles
from mirsolve.heuristics.search import Searcher
from mirsolve.heuristics.start import find_start
from mirsolve.run import Run

BOXES, ASSIGNMENTS, HEURISTIC, EXACT_FIT, GROUPS = "boxes", "assignments", "heuristic", "exact fit", "groups"
# Most small problems are proved by one search on one thread before anything else starts.
SOLO_SECONDS = 0.003
HEAD_START = 0.02
TURN_SECONDS = 0.01
# A search that has run for a third of its forecast is expected to need three times what it has had.
OVERRUN = 3.0
# A proof counts as plausible if its forecast is at most this many times the time left.
OPTIMISM = 30.0
# What a search gets in case the forecasts are wrong.
SMALL_SHARE = 0.03
TRIAL_SHARE, TRIAL_LENGTH = 0.1, 5.0


class Race:
    """With `proof_first`, the exact searches get the spare time even when they are not expected to finish."""

    def __init__(self, run: Run, proof_first: bool) -> None:
        self._run, self._proof_first = run, proof_first
        self._spent = dict.fromkeys([BOXES, ASSIGNMENTS, HEURISTIC, EXACT_FIT, GROUPS], 0.0)
        self._searches: dict[str, Any] = {}
        self._searchers: dict[int, Searcher] = {}
        self._ended: set[str] = set()
        self._forecast: dict[str, float] = {}
        self._forecast_loss = self._at_best = math.inf
        self._singles_bound = 0.0
        self._lock = threading.Lock()
        self._exact_fit_lock = threading.Lock()

    def hold(self) -> None:
        """Go on until the run is done, or a search has ended without closing the gap."""
        run = self._run
        find_start(run)
        if run.done:
            return
        self._singles_bound = bound_from_singles(run)
        run.raise_bound(self._singles_bound)
        if run.done or (self._singles_bound > 0 and len(run.bags.features) == len(run.bags.labels)):
            return
        solo = run.clock.part(SOLO_SECONDS)
        self._work(0, lambda: solo.stopped)
        if not self._over:
            in_threads(self._work, run.options.thread_count, run.clock)

    @property
    def _over(self) -> bool:
        exact = [name for name, seconds in self._forecast.items() if seconds < math.inf]
        # Where rounding keeps one search from a proof, the other may still find one, but not at any price.
        ended = sum(self._spent[name] for name in self._ended.intersection(exact))
        gave_up = ended and all(name in self._ended or self._spent[name] > 1 + 10 * ended for name in exact)
        return self._run.done or bool(gave_up)

    def _work(self, thread: int, paused: Callable[[], bool] = lambda: False) -> None:
        clock = self._run.clock
        while not (self._over or paused()):
            name, began = self._next(), clock.elapsed
            if not self._take_turn(name, thread):
                time.sleep(0.0003)
            self._spent[name] += clock.elapsed - began

    def _next(self) -> str:
        run, spent = self._run, self._spent
        if run.incumbent.loss < 0.9 * self._forecast_loss:
            boxes, assignments, self._at_best = forecast(run.bags, run.incumbent)
            self._forecast, self._forecast_loss = {BOXES: boxes, ASSIGNMENTS: assignments}, run.incumbent.loss
        expected = {
            name: max(seconds, OVERRUN * spent[name])
            for name, seconds in self._forecast.items()
            if seconds < math.inf and name not in self._ended
        }
        favourite = min(expected, key=expected.__getitem__, default=HEURISTIC)
        reach = OPTIMISM * run.clock.remaining * run.options.thread_count
        plausible = bool(expected) and self._forecast[favourite] < reach
        # Near ties, which drive the forecast, may be near duplicates and cost little. A short trial shows it.
        trial = min(TRIAL_SHARE * expected.get(favourite, 0.0), TRIAL_LENGTH * self._at_best + HEAD_START)
        if ASSIGNMENTS in expected and self._at_best + spent[ASSIGNMENTS] < min(
            trial, TRIAL_SHARE * run.clock.remaining
        ):
            return ASSIGNMENTS
        total = sum(spent.values()) - (HEAD_START if plausible else 0.0)
        if total > 0:
            for name, share in self._shares(expected, plausible, reach, total).items():
                if name not in self._ended and spent[name] < share * total:
                    return name
        return favourite if plausible or self._proof_first else HEURISTIC

    def _shares(self, expected: dict[str, float], plausible: bool, reach: float, total: float) -> dict[str, float]:
        """What is set aside from the favourite's time."""
        searching = not any(searcher.stalled for searcher in list(self._searchers.values()))
        shares = {HEURISTIC: (0.15 if plausible else 0.5) if searching else SMALL_SHARE / 3}
        if self._combinatorial:
            shares[EXACT_FIT] = 0.1 if plausible or total > 30 else 0.4
        if total > 0.5 and self._enumeration_seconds < reach / OPTIMISM:
            shares[GROUPS] = SMALL_SHARE / 2 if plausible else 0.1 if searching else 0.6
        return shares | {name: SMALL_SHARE for name, seconds in expected.items() if seconds < 1e4 * reach}

    @cached_property
    def _combinatorial(self) -> bool:
        return looks_combinatorial(self._run)

    @cached_property
    def _enumeration_seconds(self) -> float:
        return enumeration_seconds(self._run.bags)

    def _take_turn(self, name: str, thread: int) -> bool:
        """Returns False if there was nothing for this thread to do."""
        run = self._run
        if name == HEURISTIC:
            if thread not in self._searchers:
                self._searchers[thread] = Searcher(run, thread)
            self._searchers[thread].step(TURN_SECONDS)
            return True
        search = self._search(name)
        if name == EXACT_FIT:
            if not self._exact_fit_lock.acquire(blocking=False):
                return self._take_turn(HEURISTIC, thread)
            try:
                search.step(TURN_SECONDS)
            finally:
                self._exact_fit_lock.release()
            worked, finished = True, search.finished
        else:
            worked, finished = search.advance(thread), search.finished
            run.raise_bound(search.bound)
        if finished:
            self._ended.add(name)
        return worked

    def _search(self, name: str) -> Any:
        run = self._run
        makers: dict[str, Callable[[], Any]] = {
            BOXES: lambda: CoefficientSearch(run),
            ASSIGNMENTS: lambda: AssignmentSearch(run),
            EXACT_FIT: lambda: ExactFitSearch(run),
            GROUPS: lambda: GroupSearch(run, self._singles_bound),
        }
        with self._lock:
            if name not in self._searches:
                self._searches[name] = makers[name]()
            return self._searches[name]
