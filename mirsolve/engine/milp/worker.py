"""The process in which a back end runs: it takes tasks, and sends reports."""

import sys
from pkgutil import resolve_name

from mirsolve.base.errors import MirsolveError
from mirsolve.base.workers import Parent
from mirsolve.engine.milp.program import Report


def serve(backend: str) -> None:
    parent = Parent()
    try:
        solve = resolve_name(f"mirsolve.engine.milp.{backend}:solve")
        parent.tell(Report(ended=True))
        while True:
            parent.tell(solve(parent.tasks.get(), parent.tell))
    except MemoryError:
        parent.tell(Report(ended=True, failed=True, cause="it ran out of memory"))
    except Exception as error:
        parent.tell(MirsolveError(f"The {backend} back end cannot run: {error}"))


if __name__ == "__main__":
    serve(sys.argv[1])
