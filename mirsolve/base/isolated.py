"""Calling a library that can crash on a damaged file, in a process of its own."""

import warnings
from pkgutil import resolve_name
from typing import Any

from mirsolve.base.workers import Parent, Worker


def call_isolated(function: str, *arguments: Any, **keywords: Any) -> Any:
    """Call "module:function". Its exception comes back as a `RuntimeError`, and a crash as a `WorkerDiedError`."""
    worker = Worker(__name__)
    try:
        worker.send((function, arguments, keywords))
        while (answer := worker.receive()) is None:
            pass
    finally:
        worker.kill()
    value, failure = answer
    if failure:
        raise RuntimeError(failure)
    return value


def _serve() -> None:
    warnings.simplefilter("ignore")
    parent = Parent()
    function, arguments, keywords = parent.tasks.get()
    try:
        parent.tell((resolve_name(function)(*arguments, **keywords), None))
    except Exception as error:
        parent.tell((None, str(error) or type(error).__name__))


if __name__ == "__main__":
    _serve()
