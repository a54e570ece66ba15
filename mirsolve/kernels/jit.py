"""How kernels are compiled and cached. None uses fastmath, which would void the bounds."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """A compiled function that Python calls. It releases the GIL and is cached on disk."""
    return _cached(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that cannot allocate. It counts no references, which threads that share arrays would contend for."""
    return _cached(function, _nrt=False)


def _cached(function: Callable[..., Any], **flags: bool) -> Any:
    dispatcher = _compile(function, nogil=True, **flags)
    # numba's cache misses edits to a callee in another file, so the folder is named after all the sources.
    chosen_folder = numba.config.CACHE_DIR
    root = Path(chosen_folder) if chosen_folder else user_cache_path("mirsolve")
    numba.config.CACHE_DIR = str(root / _source_digest(function.__module__.rpartition(".")[2]))
    with suppress(RuntimeError):  # No folder is writable: compile in each process.
        dispatcher.enable_caching()
    numba.config.CACHE_DIR = chosen_folder
    return dispatcher


def inner(function: Function) -> Function:
    """A compiled function that only kernels call. It cannot allocate, and so counts no references."""
    dispatcher = _compile(function, no_cpython_wrapper=True, _nrt=False)
    # numba would compile it once more for each argument that starts out as a constant.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda given, named: template(tuple(map(numba.types.unliteral, given)), named)
    return dispatcher


def _compile(function: Callable[..., Any], **flags: bool) -> Any:
    return numba.jit(error_model="numpy", no_cfunc_wrapper=True, **flags)(function)


@cache
def _source_digest(module: str) -> str:
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from mirsolve\.kernels\.(\w+) import", source, flags=re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_source_digest, imported)]).encode()).hexdigest()[:16]
