"""Which mirsolve this is. It loads no library, so that any process can ask."""

import hashlib
import json
import pickle
from functools import cache, lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from mirsolve.base.errors import MirsolveError

_unpickled = lru_cache(maxsize=1)(pickle.loads)


@cache
def build() -> str:
    """A digest of mirsolve's own source. Unlike a version number, it changes with every upgrade or edit."""
    package = Path(__file__).parents[1]
    sources = {path.relative_to(package).as_posix(): path.read_text("utf-8") for path in package.rglob("*.py")}
    return hashlib.sha256(json.dumps(sources, sort_keys=True).encode()).hexdigest()[:16]


def call_in_build(expected: str, function: str, shared: bytes, own: bytes) -> Any:
    """Call "module:function" on a worker, with two arguments that the same build has pickled.

    The first is unpickled once for all calls that share it.
    """
    if expected != build():
        raise MirsolveError("This worker has another version of mirsolve.")
    return resolve_name(function)(_unpickled(shared), pickle.loads(own))
