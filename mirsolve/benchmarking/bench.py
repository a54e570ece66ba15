"""`bench`: many problems, methods and seeds, in isolated runs that can be resumed."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from mirsolve.base.checks import require_integer
from mirsolve.base.errors import InputError
from mirsolve.base.resources import usable_cores
from mirsolve.benchmarking.choices import Methods
from mirsolve.benchmarking.instances import INDEX
from mirsolve.benchmarking.outcomes import Outcome
from mirsolve.benchmarking.planning import plan
from mirsolve.benchmarking.sandbox import run_locally
from mirsolve.benchmarking.scoring import COLUMNS, as_frame, save_rows, score
from mirsolve.benchmarking.store import Row, Store, locked
from mirsolve.benchmarking.tasks import Task
from mirsolve.data.options import MOST_THREADS

if TYPE_CHECKING:
    import pandas as pd


def bench(
    paths: str | Path | Iterable[str | Path] = (), methods: Methods = None, *, output: str | Path, **options: Any
) -> pd.DataFrame:
    """Run every method on every problem, and return the table of `output`/runs.csv. Check its column `conflict`.

    Runs that `output` already holds are not repeated. Ctrl-C is raised once the finished runs are reported.

    Parameters
    ----------
    paths : files, folders, globs and TOML suites. With none, the reports are rebuilt from the saved rows.
    methods : names such as "bnb" or "highs:textbook=true", dicts such as {"method": "pir", "polish": True}, and your
        own functions. One is called as function(problem, time_limit=..., seed=...), and returns (coefficients,
        intercept) or a Result.
    jobs : how many runs to make at a time on this machine. It is lowered, with a warning, to what the cores hold.
    scheduler : the address of a Dask scheduler to run on instead.
    retry_failed : whether to repeat the runs that failed.
    read : a dict of options for `mirsolve.read`.
    on_start, on_row : called with the numbers of runs to make and already made, and with each new row.
    options : model, time_limit, gap, threads, memory_limit, grace, seed, seeds, and those of `solve` or `target` that
        define the objective, as in docs/bench.md. They override a suite's.
    """
    return as_frame(run_batch(paths, methods, output=output, **options), COLUMNS)


def run_batch(
    paths: str | Path | Iterable[str | Path],
    methods: Methods,
    *,
    output: str | Path,
    jobs: int = 1,
    scheduler: str | None = None,
    retry_failed: bool = False,
    read: Mapping[str, Any] | None = None,
    on_start: Callable[[int, int], None] = lambda waiting, finished: None,
    on_row: Callable[[Row], None] = lambda row: None,
    on_notice: Callable[[str], None] = warnings.warn,
    **options: Any,
) -> list[Row]:
    """`bench`, with the rows as dicts."""
    folder = Path(output)
    require_integer(1, MOST_THREADS, jobs=jobs)
    tasks = plan(
        list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths],
        methods,
        options,
        read or {},
        folder,
    )
    if not tasks and not (folder / INDEX).is_file():
        raise InputError(f"There is nothing to run, and no batch in {folder}. Name files, folders, globs or a suite.")
    with ExitStack() as stack:
        if scheduler is not None:
            from mirsolve.base.dask_client import connect
            from mirsolve.benchmarking.cluster import run_on_cluster

            client = stack.enter_context(connect(scheduler))
        stack.enter_context(locked(folder))
        store = Store(folder)
        if tasks and (outdated := store.outdated()):
            on_notice(f"Runs made by another version of mirsolve: {outdated:,}. They are kept, but no longer current.")
        waiting = store.register(tasks, retry_failed) if tasks else []
        on_start(len(waiting), len({task.key for task in tasks}) - len(waiting))
        table = _RunsFile(store)

        def finish(task: Task, outcome: Outcome) -> None:
            row = store.save(task, outcome)
            table.stale = True
            on_row(row)

        try:
            if scheduler is None:
                run_locally(waiting, _jobs_within_cores(jobs, waiting, on_notice), finish, table.refresh)
            else:
                run_on_cluster(client, waiting, finish, table.refresh)
        finally:
            rows = table.write()
            from mirsolve.benchmarking.report.page import write_reports

            write_reports(folder, rows, store.unfinished())
    return rows


def _jobs_within_cores(jobs: int, tasks: list[Task], on_notice: Callable[[str], None]) -> int:
    """Runs that compete for cores would be timed wrongly, and would stop at their limits too soon."""
    cores, threads = usable_cores(), max((task.limits["threads"] for task in tasks), default=1)
    if threads > cores:
        on_notice(
            f"--threads {threads} is more than the {cores} usable cores, so runs will be slower than they can be."
        )
    fitting = max(cores // threads, 1)
    if min(jobs, len(tasks)) > fitting:
        on_notice(f"--jobs {jobs} x --threads {threads} is more than the {cores} usable cores. Using --jobs {fitting}.")
    return min(jobs, fitting)


class _RunsFile:
    """runs.csv. A new row can change the gaps of others, so it is written whole, in at most 5% of the time."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._due = 0.0
        self.stale = False

    def refresh(self) -> None:
        if self.stale and monotonic() >= self._due:
            with suppress(InputError):  # A spreadsheet may hold the file open. The rows are safe without it.
                self.write()

    def write(self) -> list[Row]:
        start, self.stale = monotonic(), False
        rows = score(self._store.rows())
        save_rows(rows, COLUMNS, self._store.folder / "runs.csv")
        self._due = start + 20 * (monotonic() - start)
        return rows
