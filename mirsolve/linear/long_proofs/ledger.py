"""The open subtrees of a proof that is shared out in tasks.

A subtree stays in the ledger until its task's answer is back, so a lost task costs time and nothing else.
"""

import math
from dataclasses import replace
from itertools import count, islice

import numpy as np

from mirsolve.linear.exact.remainder import Remainder, Subtrees

# The most that one task gets.
MOST_SUBTREES, MOST_SUBPROBLEMS = 400, 8
# A ledger with more subtrees than this deals the easiest first, which keeps it from growing.
CROWDED = 50_000
# What a task says of the work left fades by this factor with each later one.
FADING = 0.8
# The smallest portion grows by this factor after a task that ran out of subtrees, and shrinks by it after any other.
PORTION_STEP = 1.05


class Ledger:
    def __init__(self, remainder: Remainder) -> None:
        self._main, *subproblems = remainder.parts
        self._subproblems = {_identity(part): part for part in subproblems}
        self._floor, self._covered = remainder.floor, {keys.tobytes(): keys for keys in remainder.covered}
        self._dealt: dict[int, Remainder] = {}
        self._tickets = count()
        self._least_portion = 1.0  # Many tiny tasks would keep the dealer too busy to serve a large cluster.
        self.seconds = 0.0  # Of the tasks that have come back.
        self._estimated_seconds = self._estimated_subtrees = 0.0

    def __len__(self) -> int:
        """How many subtrees wait to be dealt."""
        return len(self._main) + sum(map(len, self._subproblems.values()))

    @property
    def finished(self) -> bool:
        return self._floor <= 0 or not (len(self) or self._dealt)

    @property
    def bound(self) -> float:
        return min(each.bound for each in (self._waiting(), *self._dealt.values()))

    @property
    def seconds_left(self) -> float:
        """An estimate, summed over the workers."""
        subtrees = len(self) + sum(len(part) for task in self._dealt.values() for part in task.parts)
        return subtrees * self._estimated_seconds / self._estimated_subtrees if self._estimated_subtrees else math.inf

    def remainder(self) -> Remainder:
        """All that is open, dealt or not."""
        whole = Ledger(self._waiting())
        for task in self._dealt.values():
            whole._add(task.parts)
        return whole._waiting()

    def deal(self, takers: int) -> tuple[int, Remainder]:
        """A ticket, and a fair share for one of so many takers. Some subtree must be waiting."""
        crowded, takers = len(self) > CROWDED, max(min(takers, int(len(self) / self._least_portion)), 1)
        main, self._main = _divided(self._main, takers, crowded)
        parts = [main]
        for identity in list(islice(self._subproblems, min(len(self._subproblems) // takers + 1, MOST_SUBPROBLEMS))):
            given, kept = _divided(self._subproblems.pop(identity), takers, crowded)
            parts.append(given)
            self._subproblems |= {identity: kept} if len(kept) else {}
        self._dealt[ticket := next(self._tickets)] = Remainder(parts, math.inf, list(self._covered.values()))
        return ticket, self._dealt[ticket]

    def take_back(self, ticket: int) -> None:
        """The task is lost."""
        self._add(self._dealt.pop(ticket).parts)

    def settle(self, ticket: int, left: Remainder, seconds: float, work_left: float) -> None:
        """The task took `seconds`, and guesses that what it left needs `work_left` times as long."""
        found = {keys.tobytes(): keys for keys in left.covered[len(self._dealt.pop(ticket).covered) :]}
        # Another task may have met the same subproblem meanwhile. One search of it serves both.
        repeats = found.keys() & self._covered.keys()
        main, *subproblems = left.parts
        self._add([main, *(part for part in subproblems if _keys(part) not in repeats)])
        self._floor, self._covered = min(self._floor, left.floor), self._covered | found
        self.seconds += seconds
        step = 1 / PORTION_STEP if any(map(len, left.parts)) else PORTION_STEP
        self._least_portion = min(max(self._least_portion * step, 1.0), MOST_SUBTREES)
        if work_left < math.inf:
            self._estimated_seconds = FADING * self._estimated_seconds + work_left * seconds
            self._estimated_subtrees = FADING * self._estimated_subtrees + sum(map(len, left.parts))

    def _waiting(self) -> Remainder:
        return Remainder([self._main, *self._subproblems.values()], self._floor, list(self._covered.values()))

    def _add(self, parts: list[Subtrees]) -> None:
        self._main = _joined(parts[0], self._main)
        for part in filter(len, parts[1:]):
            known = self._subproblems.get(identity := _identity(part))
            self._subproblems[identity] = part if known is None else _joined(part, known)


def _keys(part: Subtrees) -> bytes:
    assert part.recipe is not None
    return part.recipe.keys.tobytes()


def _identity(part: Subtrees) -> tuple[bytes, ...]:
    """Subtrees may be joined only where their coordinates are the same."""
    assert part.recipe is not None
    return _keys(part), part.recipe.centre.tobytes(), part.recipe.matrix.tobytes(), part.anchor.tobytes()


def _divided(part: Subtrees, takers: int, crowded: bool) -> tuple[Subtrees, Subtrees]:
    order, given = np.argsort(-part.bounds if crowded else part.bounds, kind="stable"), np.zeros(len(part), bool)
    given[order[: takers * MOST_SUBTREES : takers]] = True
    return part.select(given), part.select(~given)


def _joined(newer: Subtrees, older: Subtrees) -> Subtrees:
    if not np.array_equal(newer.anchor, older.anchor):
        raise AssertionError("A task came back in other coordinates.")
    rows = np.full((len(newer) + len(older), max(newer.rows.shape[1], older.rows.shape[1])), -1, older.rows.dtype)
    rows[: len(newer), : newer.rows.shape[1]], rows[len(newer) :, : older.rows.shape[1]] = newer.rows, older.rows
    return replace(older, rows=rows, bounds=np.append(newer.bounds, older.bounds))
