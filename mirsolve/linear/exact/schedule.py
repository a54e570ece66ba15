"""Whose turn it is: one of the exact searches, the heuristic, or a source of partial bounds."""

import math
from enum import Enum, auto
from functools import cached_property

from mirsolve.linear.exact.exact_fit.search import looks_combinatorial
from mirsolve.linear.exact.forecast import Forecast, enumeration_seconds, forecast
from mirsolve.linear.exact.primaries.mirrors import find_lines
from mirsolve.linear.run import Run

# Most small problems are proved by one search within this time, so nothing else starts before it.
HEAD_START = 0.02
# A search that has run for a third of its forecast is expected to need three times what it has had.
OVERRUN = 3.0
# A proof counts as plausible if its forecast is at most this many times the time left.
OPTIMISM = 30.0
# What a search gets in case the forecasts are wrong.
SMALL_SHARE = 0.03
TRIAL_SHARE, TRIAL_LENGTH, LONGEST_TRIAL = 0.1, 5.0, 0.5
RESCUE_SHARE, LONGEST_RESCUE = 0.3, 3.0


class Turn(Enum):
    BOXES = auto()
    PRIMARIES = auto()
    BALLS = auto()
    HEURISTIC = auto()
    EXACT_FIT = auto()
    GROUPS = auto()


class Schedule:
    """With `proof_first`, the exact searches get the spare time even when they are not expected to finish.

    Threads share it without a lock: a lost update only shifts some time.
    """

    def __init__(self, run: Run, proof_first: bool) -> None:
        self._run, self._proof_first = run, proof_first
        self.spent = dict.fromkeys(Turn, 0.0)
        self.ended = dict.fromkeys(Turn, False)
        self.stalled = False
        self._forecast = Forecast()
        self._forecast_loss = math.inf

    @property
    def exhausted(self) -> bool:
        """Where rounding keeps one search from a proof, another may still find one, but not at any price."""
        lost = sum(self.spent[turn] for turn in self._exact if self.ended[turn])
        return lost > 0 and all(self.ended[turn] or self.spent[turn] > 1 + 10 * lost for turn in self._exact)

    def next_turn(self) -> Turn:
        run, spent = self._run, self.spent
        if run.incumbent.loss < 0.9 * self._forecast_loss:
            self._forecast = forecast(run.bags, run.incumbent, self._mirrored, run.design.basis.has_wild_values)
            self._forecast_loss = run.incumbent.loss
        exact, left = self._exact, run.clock.remaining * run.options.thread_count
        expected = {
            turn: max(seconds, OVERRUN * spent[turn]) for turn, seconds in exact.items() if not self.ended[turn]
        }
        favourite = min(expected, key=expected.__getitem__, default=Turn.HEURISTIC)
        plausible = exact.get(favourite, math.inf) < OPTIMISM * left

        # Near ties, which drive that search's forecast, may be near duplicates and cost little. A short trial shows it.
        if Turn.PRIMARIES in expected:
            at_best = self._forecast.assignments_at_best
            trial = min(TRIAL_SHARE * min(expected[favourite], left), TRIAL_LENGTH * at_best + HEAD_START)
            if at_best + spent[Turn.PRIMARIES] < min(trial, LONGEST_TRIAL):
                return Turn.PRIMARIES

        total = sum(spent.values()) - (HEAD_START if plausible else 0.0)
        if total > 0:
            # The search on balls raises the bound as it goes, so it needs no groups to fall back on.
            likely = favourite is Turn.BALLS or expected.get(favourite, math.inf) < left
            shares = self._side_shares(plausible, likely, left, total)
            horizon = OPTIMISM * (expected[favourite] if favourite is Turn.BALLS and plausible else 1e4 * left)
            shares |= {turn: SMALL_SHARE for turn, seconds in expected.items() if seconds < horizon}
            if self._primaries_may_rescue(favourite, left):
                shares[Turn.PRIMARIES] = RESCUE_SHARE
            for turn, share in shares.items():
                if spent[turn] < share * total and not self.ended[turn]:
                    return turn
        return favourite if plausible or self._proof_first else Turn.HEURISTIC

    def _primaries_may_rescue(self, favourite: Turn, left: float) -> bool:
        """A favourite that is far overdue has met awkward columns, which hardly trouble the search on primaries."""
        overdue = self.spent[favourite] > OPTIMISM * max(self._exact.get(favourite, math.inf), HEAD_START / 4)
        return overdue and self._forecast.assignments_at_best < left and self.spent[Turn.PRIMARIES] < LONGEST_RESCUE

    def _side_shares(self, plausible: bool, likely: bool, left: float, total: float) -> dict[Turn, float]:
        """What is set aside from the favourite's time. `likely` says that it is expected to finish."""
        shares = {Turn.HEURISTIC: SMALL_SHARE / 3 if self.stalled else 0.15 if plausible else 0.5}
        if self._combinatorial:
            shares[Turn.EXACT_FIT] = 0.1 if plausible or total > 30 else 0.4
        if total > 0.5 and self._enumeration_seconds < left:
            if plausible:
                shares[Turn.GROUPS] = SMALL_SHARE / 2 if likely or self._proof_first else 0.2
            else:
                shares[Turn.GROUPS] = 0.6 if self.stalled else 0.2
        return shares

    @property
    def _exact(self) -> dict[Turn, float]:
        guess = self._forecast
        seconds = {Turn.BOXES: guess.boxes, Turn.PRIMARIES: guess.assignments, Turn.BALLS: guess.balls}
        return {turn: each for turn, each in seconds.items() if each < math.inf}

    @cached_property
    def _mirrored(self) -> bool:
        return len(find_lines(self._run)) > 0

    @cached_property
    def _combinatorial(self) -> bool:
        return looks_combinatorial(self._run)

    @cached_property
    def _enumeration_seconds(self) -> float:
        return enumeration_seconds(self._run.bags)
