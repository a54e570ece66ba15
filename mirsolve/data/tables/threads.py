"""Spreading work on a large table over the cores. Arrow and NumPy release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# With fewer cells to an item the time goes to Python, which threads do not share out.
_THREADED_CELLS = 30_000
_MOST_THREADS = 8


def map_threaded(work: Callable[[Item], Outcome], items: Sequence[Item], cells_each: int) -> list[Outcome]:
    if cells_each < _THREADED_CELLS or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        return list(pool.map(work, items))
