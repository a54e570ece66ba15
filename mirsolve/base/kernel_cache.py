"""Compiled kernels on disk, each under a digest of everything that went into it.

numba's own cache misses edits to a callee in another file, falls back to folders beside the source, and stops at a
damaged file.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize
from platformdirs import user_cache_path

# These decide how every kernel is compiled, without being named in it.
_COMPILER_SOURCES = [Path(__file__).with_name(name).read_bytes() for name in ("jit.py", "simd.py")]
_DIGEST_SIZE = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):
    """A missing or damaged file is compiled again, and a folder that cannot be written leaves the kernel uncached."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            saved = self._path(signature).read_bytes()
        except OSError:
            return None
        checksum, code = saved[:_DIGEST_SIZE], saved[_DIGEST_SIZE:]
        if hashlib.sha256(code).digest() != checksum:
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Processes that write at once can only leave a file that fails its checksum.
        code, path = serialize.dumps(compiled._reduce()), self._path(signature)
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(hashlib.sha256(code).digest() + code)

    def _path(self, signature: Any) -> Path:
        processor = self._dispatcher.targetctx.codegen().magic_tuple()
        versions = sys.version, numba.__version__, llvmlite.__version__
        switches = numba.config.OPT, numba.config.BOUNDSCHECK
        parts = [*_ingredients(self._dispatcher, set()), *map(_layout, signature), processor, versions, switches]
        digest = hashlib.sha256(b"".join([repr(parts).encode(), *_COMPILER_SOURCES])).hexdigest()[:32]
        folder = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("mirsolve")
        return Path(folder, f"{self._dispatcher.__name__}-{digest}.kernel")


def _ingredients(part: Any, seen: set[int]) -> Iterator[object]:
    """The bytecode of a kernel and of all that it calls, with the constants that they read."""
    if hasattr(part, "py_func"):
        if id(part) not in seen:
            seen.add(id(part))
            function = part.py_func
            yield function.__module__, function.__name__, function.__defaults__, sorted(part.targetoptions.items())
            yield from _code(function.__code__, function.__globals__, seen)
    elif isinstance(part, type | FunctionType):
        yield part.__module__, part.__name__, getattr(part, "_fields", None)
    elif not isinstance(part, ModuleType):
        yield pickle.dumps(part)


def _code(code: CodeType, namespace: dict[str, Any], seen: set[int]) -> Iterator[object]:
    yield code.co_code, code.co_names, code.co_varnames
    for constant in code.co_consts:
        yield from _code(constant, namespace, seen) if isinstance(constant, CodeType) else [constant]
    named = [namespace[name] for name in code.co_names if name in namespace]
    own_modules = [part for part in named if isinstance(part, ModuleType) and part.__name__.startswith("mirsolve")]
    for part in named + [
        vars(module)[name] for module in own_modules for name in code.co_names if name in vars(module)
    ]:
        yield from _ingredients(part, seen)


def _layout(kind: Any) -> object:
    """An argument's type, with the order of a named tuple's fields."""
    if isinstance(kind, numba.types.BaseNamedTuple):
        return kind.instance_class.__module__, kind.instance_class.__name__, kind.fields, [*map(_layout, kind.types)]
    return str(kind)
