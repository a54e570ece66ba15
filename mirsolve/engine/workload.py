"""An estimate of the work left in a frontier, learned from the subtrees that have left it. It steers nothing."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from time import perf_counter

# What a subtree says of its class fades by this factor with each later one: the hardest are taken first.
FADING = 0.95
FEWEST_DIVES = 20


@dataclass
class _Dives:
    """Sums over the dives into subtrees of one depth."""

    count: float = 0.0
    seconds: float = 0.0
    returned: dict[int, float] = field(default_factory=dict)  # How many came back, by their further depth.


class Workload:
    """A thread dives into a subtree, closes part of it and returns the rest as deeper subtrees.

    So a subtree costs the mean dive at its depth, and then the cost of what such a dive returns.
    """

    def __init__(self) -> None:
        self._waiting: Counter[int] = Counter()
        self._dives: defaultdict[int, _Dives] = defaultdict(_Dives)
        self._under_way: dict[int, tuple[int, float, list[int]]] = {}
        self._count, self._seconds = 0, 0.0

    def added(self, thread: int | None, depth: int) -> None:
        self._waiting[depth] += 1
        if thread in self._under_way:
            self._under_way[thread][2].append(depth)

    def taken(self, thread: int, depth: int) -> None:
        self._waiting[depth] -= 1
        self._under_way[thread] = depth, perf_counter(), []

    def closed(self, thread: int) -> None:
        if thread not in self._under_way:
            return
        depth, began, returned = self._under_way.pop(thread)
        dives, seconds = self._dives[depth], perf_counter() - began
        self._count, self._seconds = self._count + 1, self._seconds + seconds
        dives.count, dives.seconds = FADING * dives.count + 1, FADING * dives.seconds + seconds
        dives.returned = {step: FADING * count for step, count in dives.returned.items()}
        for step in (max(deeper - depth, 1) for deeper in returned):
            dives.returned[step] = dives.returned.get(step, 0.0) + 1

    @property
    def left(self) -> float:
        """As a multiple of the work done."""
        if self._count < FEWEST_DIVES:
            return math.inf
        waiting = self._waiting + Counter(depth for depth, _, _ in self._under_way.values())
        depths = [*waiting, *self._dives]
        costs: dict[int, float] = {}
        for depth in range(max(depths), min(depths) - 1, -1):
            dives = self._dives[min(self._dives, key=lambda seen: abs(seen - depth))]
            later = sum(count * costs.get(depth + step, 0.0) for step, count in dives.returned.items())
            costs[depth] = (dives.seconds + later) / dives.count
        return sum(count * costs[depth] for depth, count in waiting.items()) / self._seconds
