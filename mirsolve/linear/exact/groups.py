"""A bound for problems too large to prove: the optima of disjoint groups of bags add up to one.

Each group may have a model of its own, and may use the instances of another, so together they can only do better.
"""

import threading
from collections import deque

import numpy as np

from mirsolve.base.arrays import Ints
from mirsolve.linear.exact.primaries.search import PrimarySearch
from mirsolve.linear.run import Run
from mirsolve.linear.subproblem import Part


class GroupSearch:
    """Solves small groups first, smallest bags first, and then merges solved groups in pairs. Each takes a thread."""

    def __init__(self, run: Run, singleton_bound: float) -> None:
        self._run = run
        self.bound = singleton_bound
        sizes, width = run.bags.sizes, run.bags.width
        order = np.argsort(sizes, kind="stable")
        # Singletons that gave no bound of their own make the first group cheaper.
        order = order[sizes[order] > 1] if singleton_bound > 0 else order
        size = 2 * width + 8
        self._waiting = deque((group, 0.0) for group in np.array_split(order, max(len(order) // size, 1)) if len(group))
        self._unsolved = len(self._waiting)
        self._largest = len(sizes) // 2 + size
        self._spare: tuple[Ints, float] | None = None
        self._held: dict[int, tuple[PrimarySearch, Ints, float]] = {}
        self._lock = threading.Lock()

    @property
    def finished(self) -> bool:
        return not self._unsolved

    def advance(self, thread: int) -> bool:
        """Search for a moment. Returns False if there was nothing for this thread to do."""
        if thread not in self._held:
            with self._lock:
                if not self._waiting:
                    return False
                group, counted = self._waiting.popleft()
            part = Part(self._run, group)
            if len(part.bags.features) == len(group):
                self._record(group, counted, 0.0)
                return True
            self._held[thread] = PrimarySearch(part), group, counted
        search, group, counted = self._held[thread]
        search.advance(0)
        if search.finished:
            del self._held[thread]
            self._record(group, counted, search.bound)
        return True

    def _record(self, group: Ints, counted: float, bound: float) -> None:
        """`counted` is what the group's two halves already add to the bound."""
        bound = max(bound, counted)
        with self._lock:
            self.bound += bound - counted
            if self._spare is None:
                self._spare = group, bound
                self._unsolved -= 1
                return
            (other, other_bound), self._spare = self._spare, None
            if len(other) + len(group) <= self._largest:
                self._waiting.append((np.concatenate([other, group]), bound + other_bound))
            else:
                self._unsolved -= 1
