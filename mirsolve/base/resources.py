"""The cores and memory that this process may use, and the threads of BLAS."""

import gc
import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The cores that this process may run on, within the CPU quota of its container or batch job."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_core_quotas()])


@cache
def _core_quotas() -> list[int]:
    quotas = [*_group_limits("cpu", "cpu.max"), *_group_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return [math.ceil(quota / period) for quota, period in quotas]


def usable_memory() -> int:
    """Bytes of memory: the machine's, or the limit of the container or batch job."""
    import psutil

    limits = [*_group_limits("memory", "memory.max"), *_group_limits("memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def _group_limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for each Linux control group (version 1 or 2) above this process that sets them."""
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                for folder in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
                    with suppress(OSError, ValueError):  # No limit is spelt "max" or -1.
                        texts = [(_GROUPS / controllers / folder / name).read_text() for name in files]
                        if min(numbers := list(map(int, " ".join(texts).split()))) > 0:
                            yield numbers


_blas_lock = threading.Lock()
_blas_requests: list[int] = []
_blas_originals: dict[str, tuple[Any, int]] = {}


@contextmanager
def blas_threads(count: int = 1) -> Iterator[None]:
    """Limit BLAS, whose setting is global. Overlapping calls get the least count, and the last to end restores it.

    Enter it before starting a clock: it takes milliseconds after an import.
    """
    with _blas_lock:
        for library in _blas_libraries(len(sys.modules)):
            _blas_originals.setdefault(library.filepath, (library, library.num_threads))
        _blas_requests.append(count)
        _apply_blas_requests()
    try:
        yield
    finally:
        with _blas_lock:
            _blas_requests.remove(count)
            _apply_blas_requests()


def _apply_blas_requests() -> None:
    from threadpoolctl import OpenBLASController

    # threadpoolctl heeds only the first thread that set a limit, but the last call may end in any.
    OpenBLASController.clear_controlling_thread(force=True)
    for library, original in _blas_originals.values():
        library.set_num_threads(min(_blas_requests, default=original))
    OpenBLASController.clear_controlling_thread()
    if not _blas_requests:
        _blas_originals.clear()


@lru_cache(maxsize=1)
def _blas_libraries(_module_count: int) -> list[Any]:
    """They are looked for again only after an import, which may have loaded another."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def without_collecting() -> Iterator[None]:
    """For making many small lists that hold no cycles. Searching them again and again triples the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
