"""Spreading work on a large table over the cores. Arrow and NumPy release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# With fewer rows the time goes to Python, which threads do not share out.
_THREADED_ROWS = 50_000


def map_threaded(work: Callable[[Item], Outcome], items: Sequence[Item], rows: int) -> list[Outcome]:
    if rows < _THREADED_ROWS:
        return [work(item) for item in items]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, items))
