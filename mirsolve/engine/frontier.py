"""The open subtrees of a search, shared by its threads."""

import heapq
import itertools
import math
import threading
from typing import Generic, TypeVar

Subtree = TypeVar("Subtree")
# A full frontier takes nothing more from the threads, which then search depth-first.
MOST_SUBTREES = 20_000


class Frontier(Generic[Subtree]):
    """Each open subtree either waits here, lowest bound first, or is held by a thread."""

    def __init__(self) -> None:
        self._waiting: list[tuple[float, int, Subtree]] = []
        self._held: dict[int, float] = {}
        self.unresolved = math.inf  # The least bound of the subtrees that were abandoned.
        self._tickets = itertools.count()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def has_room(self) -> bool:
        return len(self._waiting) < MOST_SUBTREES

    @property
    def bound(self) -> float:
        """The least bound of an open subtree; infinite once all are closed."""
        with self._lock:
            return min([*self._held.values(), self._waiting[0][0] if self._waiting else math.inf])

    def add(self, bound: float, subtree: Subtree) -> None:
        with self._lock:
            heapq.heappush(self._waiting, (bound, next(self._tickets), subtree))

    def take(self, thread: int) -> Subtree | None:
        """A subtree for a thread that holds none."""
        with self._lock:
            if not self._waiting:
                return None
            self._held[thread], _, subtree = heapq.heappop(self._waiting)
            return subtree

    def abandon(self, bound: float) -> None:
        """Record a subtree that can be neither closed nor split."""
        with self._lock:
            self.unresolved = min(self.unresolved, bound)

    def hold(self, thread: int, bound: float) -> None:
        """State the least bound of all that the thread holds, after it has added what it gives up."""
        with self._lock:
            self._held[thread] = bound
