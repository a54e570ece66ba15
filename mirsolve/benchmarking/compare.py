"""`compare`: exact methods and heuristics on one problem."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mirsolve.base.errors import InputError
from mirsolve.benchmarking.choices import Methods, parse_methods
from mirsolve.benchmarking.instances import Instance, as_text
from mirsolve.benchmarking.measuring import failure_from, load_file, measure, solve, warm_up
from mirsolve.benchmarking.models import MODELS
from mirsolve.benchmarking.outcomes import Failure
from mirsolve.benchmarking.sandbox import Sandbox
from mirsolve.benchmarking.scoring import SCORES, as_frame, score
from mirsolve.benchmarking.store import Row
from mirsolve.benchmarking.tasks import COMPARE_SECONDS, Task, make_tasks
from mirsolve.data.problem import Problem
from mirsolve.engine.run import StopReason

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("method", "kind", "seed", *SCORES)


def compare(problem: Problem | str | Path, methods: Methods = None, **options: Any) -> pd.DataFrame:
    """Run the methods one after another, and return a row for each. Check the column `conflict`.

    Ours run in this process, and your own functions each in a process of its own. On Ctrl-C, the rows so far
    are returned, with the best result of the method that was running.

    Parameters
    ----------
    problem : a Problem, or its file.
    methods : as in `bench`. By default, every installed method that can honour the terms, but "auto".
    plot : a .png, .svg or .pdf file in which to draw incumbents and bounds against time.
    read : a dict of options for `mirsolve.read`.
    on_start : called with the name of each method as it starts.
    options : as in `bench`. `time_limit` is 10 s a method, and `threads` all cores.
    """
    return as_frame(run_comparison(problem, methods, **options)[0], COLUMNS)


def run_comparison(
    problem: Problem | str | Path,
    methods: Methods,
    *,
    plot: str | Path | None = None,
    read: Mapping[str, Any] | None = None,
    on_start: Callable[[str], None] = lambda method: None,
    **options: Any,
) -> tuple[list[Row], bool]:
    """`compare`, with the rows as dicts, and whether it was interrupted."""
    if not isinstance(problem, Problem | str | Path):
        raise InputError("compare takes a Problem or the name of a file.")
    files = [] if isinstance(problem, Problem) else [str(problem)]
    instance = Instance(as_text(files[0]) if files else "problem", "", {}, read or {})
    chosen = None if methods is None else parse_methods(methods)
    options = {"time_limit": COMPARE_SECONDS, "threads": None} | options
    model = MODELS[make_tasks([instance], chosen, options, {})[0].model]  # Bad options are refused before any reading.
    if plot is not None:
        from mirsolve.benchmarking.report.plots import check_plot, progress_plot, save_plot

        check_plot(plot, *files)
    if not isinstance(problem, Problem):
        problem = load_file(problem, model, read or {})
    tasks = make_tasks([replace(instance, problem=problem)], chosen, options, {})

    rows, interrupted = [], True
    with suppress(KeyboardInterrupt), closing(Sandbox()) as sandbox:
        for task in tasks:
            on_start(task.label)
            rows.append(task.description() | _facts(task, problem, sandbox))
            if rows[-1].get("stop_reason") == StopReason.INTERRUPT:
                break
        else:
            interrupted = False
    if not interrupted and all(row["status"] == Failure.ERROR for row in rows) and not any(t.function for t in tasks):
        raise InputError(rows[0]["message"])
    rows = score(rows)
    if plot is not None:
        save_plot(progress_plot(rows), plot)
    return rows, interrupted


def _facts(task: Task, problem: Problem, sandbox: Sandbox) -> Row:
    if task.function is not None:
        return sandbox.run(task).facts
    try:
        warm_up(task)
        return measure(task, problem, solve(task, problem))
    except Exception as error:
        return failure_from(error).facts
