"""Calling a library that can crash on a damaged file, in a process that is kept for the next call."""

import warnings
from pkgutil import resolve_name
from typing import Any

from mirsolve.base.workers import Parent, Worker


def call_isolated(function: str, *arguments: Any, **keywords: Any) -> Any:
    """Call "module:function". Its exception comes back as a `RuntimeError`, and a crash as a `WorkerDiedError`."""
    worker = Worker.take(__name__)
    try:
        worker.send((function, arguments, keywords))
        while (answer := worker.receive()) is None:
            pass
        value, failure = answer
        if failure:
            raise RuntimeError(failure)
    except BaseException:
        worker.kill()  # A damaged file may have spoilt its memory.
        raise
    worker.release()
    return value


def _answer(function: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, str | None]:
    try:
        return resolve_name(function)(*arguments, **keywords), None
    except Exception as error:
        return None, str(error) or type(error).__name__


def _serve() -> None:
    warnings.simplefilter("ignore")
    parent = Parent()
    while True:
        parent.tell(_answer(*parent.tasks.get()))


if __name__ == "__main__":
    _serve()
