"""The open subtrees of a search, shared by its threads."""

import heapq
import itertools
import math
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from mirsolve.engine.workload import Workload

Subtree = TypeVar("Subtree")
# A full frontier takes nothing more from the threads, which then search depth-first.
MOST_SUBTREES = 20_000


class Frontier(Generic[Subtree]):
    """Each open subtree either waits here, lowest bound first, or is held by a thread.

    `depth_of` gives about how often the space was halved to reach a subtree. It serves `work_left` alone.
    """

    def __init__(self, depth_of: Callable[[Subtree], int] = lambda _: 0) -> None:
        self._waiting: list[tuple[float, int, int, Subtree]] = []
        self._depth_of, self._workload = depth_of, Workload()
        self._held: dict[int, float] = {}
        self.unresolved = math.inf  # The least bound of the subtrees that were abandoned.
        self._callers: dict[int, int] = {}  # For each thread of Python, its number here.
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

    @property
    def work_left(self) -> float:
        """An estimate, as a multiple of the work done."""
        with self._lock:
            return self._workload.left

    def waiting(self) -> list[Subtree]:
        """In the order in which they would be taken."""
        with self._lock:
            return [entry[-1] for entry in sorted(self._waiting)]

    def add(self, bound: float, subtree: Subtree) -> None:
        depth = self._depth_of(subtree)
        with self._lock:
            heapq.heappush(self._waiting, (bound, next(self._tickets), depth, subtree))
            self._workload.added(self._callers.get(threading.get_ident()), depth)

    def take(self, thread: int) -> Subtree | None:
        """A subtree for a thread that holds none."""
        with self._lock:
            self._callers[threading.get_ident()] = thread
            if not self._waiting:
                return None
            self._held[thread], _, depth, subtree = heapq.heappop(self._waiting)
            self._workload.taken(thread, depth)
            return subtree

    def abandon(self, bound: float) -> None:
        """Record a subtree that can be neither closed nor split."""
        with self._lock:
            self.unresolved = min(self.unresolved, bound)

    def hold(self, thread: int, bound: float) -> None:
        """State the least bound of all that the thread holds, after it has added what it gives up."""
        with self._lock:
            self._held[thread] = bound
            if bound == math.inf:
                self._workload.closed(thread)
