"""The folder of a batch. The index lists the runs asked for, and `rows/` holds a file for each that has finished."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mirsolve.base.build import build
from mirsolve.base.documents import convert, read_json
from mirsolve.base.errors import InputError
from mirsolve.base.saving import write_text
from mirsolve.benchmarking.instances import INDEX
from mirsolve.benchmarking.outcomes import FAILURES, Outcome
from mirsolve.benchmarking.tasks import Task

FORMAT_VERSION = 1
OUTPUTS = ("runs.csv", "report.html", "report.md", "report.tex", "rows", "solutions")
Row = dict[str, Any]


@dataclass
class _Index:
    runs: list[Row]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other batches out of it."""
    from filelock import FileLock, Timeout

    if not (folder / INDEX).exists() and (taken := [name for name in OUTPUTS if (folder / name).exists()]):
        raise InputError(
            f"{folder} holds no batch, but has a {taken[0]} that would be replaced. Choose another folder."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another batch is running in {folder}. Wait for it, or choose another folder.") from error
    except OSError as error:
        raise InputError(f"Cannot make or write the folder {folder}: {error.strerror}. Choose another.") from error
    with lock:
        yield


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._index: list[Row] = self._read_index() if (folder / INDEX).exists() else []
        self._facts: dict[str, Row] = {}
        for path in (folder / "rows").glob("*.json"):
            with suppress(ValueError):  # A row that a power cut left empty is run again.
                self._facts[path.stem] = json.loads(path.read_bytes())

    def _read_index(self) -> list[Row]:
        where = self.folder / INDEX, "the index of a batch", "Choose another folder."
        return convert(read_json(*where), _Index, *where, latest=FORMAT_VERSION).runs

    def register(self, tasks: Sequence[Task], retry_failed: bool) -> list[Task]:
        """Add the tasks to the index, and return those that are still to run.

        Earlier runs stay, but are no longer current once their file or mirsolve has changed, or another run takes
        their place.
        """
        described = map(Task.description, tasks)
        asked = {(row["instance"], row["method"], row["run"]): row | {"current": True} for row in described}
        places = {(*_problem_name(row), row["method"], row["seed"]) for row in asked.values()}
        names = {_problem_name(row) for row in asked.values()}
        problems = {row["problem"] for row in asked.values()}
        named = {(row["run"], row["method"]) for row in asked.values()}

        def replaced(row: Row) -> bool:
            changed = _problem_name(row) in names and row["problem"] not in problems
            return changed or row.get("build") != build() or (*_problem_name(row), row["method"], row["seed"]) in places

        earlier = [
            row | {"current": row["current"] and not replaced(row)}
            for row in self._index
            if row["run"] in self._facts and (row["run"], row["method"]) not in named
        ]
        self._index = [*earlier, *asked.values()]
        write_text(self.folder / INDEX, json.dumps({"format_version": FORMAT_VERSION, "runs": self._index}))
        for name in ("rows", "solutions"):
            (self.folder / name).mkdir(exist_ok=True)
        finished = {run for run, facts in self._facts.items() if not (retry_failed and facts["status"] in FAILURES)}
        return list({task.key: task for task in tasks if task.key not in finished}.values())

    def save(self, task: Task, outcome: Outcome) -> Row:
        """Threads may call this. The row is written last, so that a finished run always has its solution."""
        facts = outcome.facts | {"finished": datetime.now(UTC).isoformat(timespec="seconds")}
        if outcome.solution is not None:
            facts["solution"] = f"solutions/{task.key}.json"
            write_text(self.folder / facts["solution"], outcome.solution + "\n")
        write_text(self.folder / "rows" / f"{task.key}.json", json.dumps(facts))
        with self._lock:
            self._facts[task.key] = facts
        return task.description() | facts

    def rows(self) -> list[Row]:
        with self._lock:
            return [row | self._facts[row["run"]] for row in self._index if row["run"] in self._facts]

    def outdated(self) -> int:
        """How many finished runs count as current, although another build of mirsolve made them."""
        return sum(row["current"] and row.get("build") != build() for row in self.rows())

    def unfinished(self) -> int:
        return sum(row["run"] not in self._facts for row in self._index)


def _problem_name(row: Row) -> tuple[str, ...]:
    return row["instance"], row["model"], row["goal"]
