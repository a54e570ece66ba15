"""What is left of a proof, in a form that outlives its search. Checkpoints and the tasks of a cluster are made of it.

These classes are also the stored form of a checkpoint, so their fields and the meaning of each search's rows are fixed.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self, runtime_checkable

import numpy as np

from mirsolve.linear.presolve.recipe import Recipe


@dataclass(frozen=True)
class Subtrees:
    """Open subtrees in one set of coordinates."""

    rows: np.ndarray  # One for each subtree, in the search's own terms.
    bounds: np.ndarray
    anchor: np.ndarray = field(default_factory=lambda: np.empty(0))  # What else fixes the meaning of the rows.
    recipe: Recipe | None = None  # Of a subproblem. None for the coordinates of the run itself.

    def __len__(self) -> int:
        return len(self.bounds)

    def select(self, chosen: np.ndarray | slice) -> Self:
        return replace(self, rows=self.rows[chosen], bounds=self.bounds[chosen])


@dataclass(frozen=True)
class Remainder:
    """Once these subtrees are closed at some cutoff, no solution beats both that cutoff and `floor`."""

    parts: list[Subtrees]  # The first, which may be empty, is that of the search itself. The others are subproblems.
    floor: float  # At most every cutoff at which a subtree has been closed.
    covered: list[np.ndarray] = field(default_factory=list)  # The keys of each subproblem, open or closed.

    @property
    def bound(self) -> float:
        return float(min(part.bounds.min(initial=self.floor) for part in self.parts))


@runtime_checkable
class Resumable(Protocol):
    """A search that can be saved, and shared out. Neither method is called while a thread is inside the search."""

    def remainders(self) -> list[Remainder]:
        """One for each complete proof that the search has under way."""

    def resume(self, remainders: Sequence[Remainder]) -> None:
        """Make a new search take up these in place of its roots. They may hold only some of the subtrees."""

    @property
    def work_left(self) -> float:
        """An estimate, as a multiple of the work that this object has done; infinite while there is none."""


def least_work_left(searches: Iterable[object]) -> float:
    return min((getattr(search, "work_left", math.inf) for search in list(searches)), default=math.inf)
