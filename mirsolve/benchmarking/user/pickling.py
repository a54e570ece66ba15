"""A callable as bytes for a sandbox, and as a fingerprint that changes when the callable does."""

import hashlib
import io
import sys
from contextlib import ExitStack
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from mirsolve.benchmarking.user.sources import imported_by, is_users

# What decides the behaviour of code. Its file and line numbers, which differ between notebook sessions, do not.
_CODE_PARTS = ("code", "consts", "names", "varnames", "freevars", "argcount", "kwonlyargcount", "exceptiontable")


class Packed(NamedTuple):
    pickled: bytes
    fingerprint: str
    imports: set[str]  # The top-level names that its code imports when it runs.


def pack(value: Any) -> Packed:
    """Functions of the user's are taken as they are in memory, with the helpers and globals that they use."""
    registered = cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            path = str(vars(module).get("__file__")) if type(module) is ModuleType else ""
            if path.endswith(".py") and is_users(path) and name == module.__name__ and name not in registered:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        imports: set[str] = set()
        return Packed(cloudpickle.dumps(value), _fingerprint(value, imports), imports)


def _fingerprint(value: Any, imports: set[str]) -> str:
    stream = io.BytesIO()
    _StablePickler(stream, imports).dump(value)
    return hashlib.sha256(stream.getvalue()).hexdigest()


class _StablePickler(cloudpickle.Pickler):
    """Leaves out what differs between two processes that define the same thing. Its output is only ever hashed."""

    def __init__(self, stream: io.BytesIO, imports: set[str]) -> None:
        super().__init__(stream)
        self._imports = imports

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            self._imports.update(imported_by(value))
            return [getattr(value, f"co_{part}") for part in _CODE_PARTS]
        if type(value) in (set, frozenset):
            return sorted(_fingerprint(member, self._imports) for member in value)
        if type(value) is str:  # Equal strings may or may not be one object, which a pickle would record.
            return value.encode(errors="surrogatepass")
        if type(value).__name__ == "CPUDispatcher":  # numba gives each compiled function a random id.
            return [value.py_func, value.targetoptions]
        return None

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(reduced, tuple) and len(reduced) > 2:
            make, _, state, *rest = reduced
            if isinstance(value, FunctionType):
                state[1].pop("_cloudpickle_submodules", None)  # It depends on what happens to be imported.
                return make, (value.__code__,), state, *rest
            return make, (value.__name__, value.__bases__), state, *rest  # A class, without its random id.
        return reduced
