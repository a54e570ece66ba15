"""The limits of a run. This module loads no array library, because help is built on it."""

from dataclasses import dataclass

from mirsolve.base.checks import require_integer, require_number
from mirsolve.base.resources import usable_cores

POWERS = {"l2": 2, "l1": 1}
MOST_THREADS = 1024
# No proof in double precision is finer.
LEAST_GAP = 1e-10


@dataclass(frozen=True)
class Options:
    """The options that every method shares. `threads=None` means all cores."""

    time_limit: float = 60.0
    gap: float = 1e-4
    threads: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require_number(time_limit=self.time_limit)
        require_number(0, 1, gap=self.gap)
        require_integer(0, 2**63 - 1, seed=self.seed)
        require_integer(1, MOST_THREADS, optional=True, threads=self.threads)

    @property
    def thread_count(self) -> int:
        return self.threads or usable_cores()

    @property
    def closing_gap(self) -> float:
        """The relative gap that counts as optimal."""
        return max(self.gap, LEAST_GAP)
