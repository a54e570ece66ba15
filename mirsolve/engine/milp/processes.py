"""Back ends run in child processes, because their own time limits are soft and only a process can be stopped at once.

That also keeps their printing, signal handlers and crashes away from the user's program.
"""

from collections.abc import Iterator
from importlib.util import find_spec

from mirsolve.base.checks import require_choice
from mirsolve.base.clock import Clock, untimed
from mirsolve.base.errors import MirsolveError, MissingExtraError
from mirsolve.base.workers import Worker, WorkerDiedError
from mirsolve.engine.milp.program import Report, Request

BACKENDS = ("highs", "cpsat", "scip")
# A back end's own limit falls this much before the clock's, so that it can usually end by itself and be used again.
HEAD_START = 0.05
_MODULE = "mirsolve.engine.milp.worker"


class _Worker(Worker):
    _ready = False

    def reports(self, request: Request | None, clock: Clock) -> Iterator[Report]:
        """Reports until the request ends or the clock stops. Without a request, this waits for the imports."""
        if request is not None:
            self.send(request)
        report = Report()
        try:
            while not (report.ended or clock.stopped):
                if isinstance(message := self.receive(), MirsolveError):
                    raise message
                if message is not None:
                    yield (report := message)
        except WorkerDiedError as error:
            yield Report(ended=True, failed=True, cause=str(error))
        finally:
            if report.failed or not report.ended:
                self.kill()

    def wait_until_ready(self, clock: Clock) -> bool:
        for report in () if self._ready else self.reports(None, clock):
            if report.failed:
                raise MirsolveError(f"The back end did not start: {report.cause}. Check its installation.")
            self._ready = True
        return self._ready


_imported: set[str] = set()


def prepare(backend: str) -> None:
    """Start the back end, which then loads while the caller finds a start and a box."""
    require_choice("MIP back end", backend, BACKENDS)
    if backend == "scip" and find_spec("pyscipopt") is None:
        raise MissingExtraError("The SCIP back end", "scip")
    _Worker.take(_MODULE, backend).release()


def run_request(backend: str, request: Request, clock: Clock) -> Iterator[Report]:
    """The back end's reports, until one says `ended` or the clock stops."""
    worker = _Worker.take(_MODULE, backend)
    if backend not in _imported:
        _imported.add(backend)
        with untimed():
            worker.wait_until_ready(clock)
    if worker.wait_until_ready(clock):
        seconds = min(max(clock.remaining - HEAD_START, 0.0), 1e9)
        yield from worker.reports(request._replace(seconds=seconds, seed=request.seed % (2**31 - 1)), clock)
        if clock.remaining < 2 * HEAD_START:
            clock.cancel()
    worker.release()
