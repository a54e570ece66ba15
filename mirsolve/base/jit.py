"""How kernels are compiled and cached. None uses fastmath, which would void the bounds."""

from collections.abc import Callable, Sized
from typing import Any, TypeVar

import numba
import numpy as np

from mirsolve.base.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
# Calls pass each field of each array by value, which would cost a short function more than its work.
INLINED_SIZE = 1200
# A number of axes, as its length. A kernel is compiled anew for each tuple's length, and unrolls its loops for it.
Extent = Sized


def extent_of(count: int, unrolled: bool = False) -> Extent:
    return (0,) * count if unrolled else np.empty(count, np.int8)


def kernel(function: Function) -> Function:
    """A compiled function that Python calls. It releases the GIL and is cached on disk."""
    return _cached(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that cannot allocate. It counts no references, which threads that share arrays would contend for."""
    return _cached(function, _nrt=False)


def _cached(function: Callable[..., Any], **flags: bool) -> Any:
    dispatcher = _compile(function, nogil=True, **flags)
    dispatcher._cache = KernelCache(dispatcher)
    return dispatcher


def inner(function: Function) -> Function:
    """A compiled function that only kernels call. It cannot allocate, and so counts no references."""
    dispatcher = _compile(
        function, no_cpython_wrapper=True, _nrt=False, forceinline=len(function.__code__.co_code) < INLINED_SIZE
    )
    # numba would compile it once more for each argument that starts out as a constant.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda given, named: template(tuple(map(numba.types.unliteral, given)), named)
    return dispatcher


def _compile(function: Callable[..., Any], **flags: bool) -> Any:
    return numba.jit(error_model="numpy", no_cfunc_wrapper=True, **flags)(function)
