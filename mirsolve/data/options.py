"""What to minimise, and within which limits."""

import math
import os
from dataclasses import dataclass
from numbers import Integral, Real

from mirsolve.base.errors import InputError, bad_option

POWERS = {"l2": 2, "l1": 1}
# Residuals this small, as a share of the labels' spread, count as an exact fit.
EXACT_FIT = 1e-6
MOST_THREADS = 1024


@dataclass(frozen=True)
class Options:
    """The options that every method of `solve` shares. `threads=None` means all cores."""

    loss: str = "l2"
    injective: bool = False
    intercept: bool = True
    coef_bound: float | None = None
    time_limit: float = 60.0
    gap: float = 1e-4
    threads: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.loss not in POWERS:
            raise InputError(f"Unknown loss {self.loss!r}. Choose from: {', '.join(POWERS)}.")
        _require("time_limit", self.time_limit, Real, 0, math.inf, "a number of seconds, 0 or more")
        _require("gap", self.gap, Real, 0, 1, "a share from 0 to 1, such as 0.01 for 1%")
        _require("seed", self.seed, Integral, 0, 2**63 - 1, "a whole number, 0 or more")
        if self.coef_bound is not None:
            _require("coef_bound", self.coef_bound, Real, 0, 1e100, "a finite number, 0 or more")
        if self.threads is not None:
            _require("threads", self.threads, Integral, 1, MOST_THREADS, f"a whole number from 1 to {MOST_THREADS}")

    @property
    def power(self) -> int:
        return POWERS[self.loss]

    @property
    def thread_count(self) -> int:
        if self.threads is not None:
            return self.threads
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

    def allowed_gap(self, objective: float, label_scale: float) -> float:
        """How far a mean loss may lie above its lower bound and still be called optimal."""
        return max(self.gap * objective, (EXACT_FIT * label_scale) ** self.power)


def _require(name: str, value: float, kind: type, low: float, high: float, expected: str) -> None:
    if not (isinstance(value, kind) and low <= value <= high):
        raise bad_option(name, value, expected)
