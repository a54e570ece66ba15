"""Runs on a Dask cluster. Each thread of each worker keeps a sandbox, and files travel with their runs."""

import os
import tempfile
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import Empty, Queue
from typing import Any

from mirsolve.base.dask_client import distributed
from mirsolve.base.errors import MirsolveError
from mirsolve.benchmarking.outcomes import Failure, Outcome, failure
from mirsolve.benchmarking.sandbox import TICK_SECONDS, Sandbox
from mirsolve.benchmarking.tasks import Task

_THREAD = threading.local()


def run_on_cluster(
    client: Any, tasks: Sequence[Task], finish: Callable[[Task, Outcome], None], tick: Callable[[], None]
) -> None:
    """The scheduler repeats a run whose worker is lost. It holds two runs a thread, and so few files at a time."""
    waiting = list(reversed(tasks))
    running: dict[Any, Task] = {}
    ended: Queue[Any] = Queue()
    try:
        while waiting or running:
            room = 2 * sum(client.nthreads().values()) - len(running)
            for task in (waiting.pop() for _ in range(min(room, len(waiting)))):
                future = _submit(client, task)
                running[future] = task
                future.add_done_callback(ended.put)
            with suppress(Empty):
                future = ended.get(timeout=TICK_SECONDS)
                finish(running.pop(future), _outcome(future))
                future.release()
            tick()
    except (OSError, CancelledError, RuntimeError, ImportError) as error:
        raise MirsolveError(
            f"The cluster failed: {error!r}. Check that it is up, with this version of mirsolve on the scheduler and "
            "on every worker. The same command then resumes."
        ) from error


def _submit(client: Any, task: Task) -> Any:
    contents = {}
    for role, path in task.instance.files.items():
        with suppress(OSError):  # The worker will report the file as missing.
            contents[role] = Path(path).read_bytes()
    with warnings.catch_warnings():
        # Scattering, which the warning advises, would lose the data along with a worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        # Dask would look for tasks and keys in plain arguments.
        return client.submit(partial(_run_here, task, contents), pure=False)


def _outcome(future: Any) -> Outcome:
    try:
        return future.result()
    except distributed.KilledWorker:
        return failure(Failure.CRASHED, "Several Dask workers in a row died during this run.")


def _run_here(task: Task, contents: Mapping[str, bytes]) -> Outcome:
    if not hasattr(_THREAD, "sandbox"):
        worker = distributed.get_worker()
        _THREAD.sandbox = Sandbox(worker.state.nthreads, worker.memory_manager.memory_limit)
    with tempfile.TemporaryDirectory() as folder:
        files = {role: os.path.join(folder, Path(path).name) for role, path in task.instance.files.items()}
        for role, content in contents.items():
            Path(files[role]).write_bytes(content)
        outcome = _THREAD.sandbox.run(replace(task, instance=replace(task.instance, files=files)))
    if outcome.facts.get("message"):
        outcome.facts["message"] = outcome.facts["message"].replace(folder + os.sep, "")
    return outcome
