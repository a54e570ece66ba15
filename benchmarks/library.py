"""Solve the problems of instances/index.csv again, and keep the better of the old and the new values.

To add a problem, add a row with its name, file, model, loss, injective and command. A file that is missing is made
from its command; a row with no file is a recipe, and is made afresh in a temporary folder.
"""

import csv
import hashlib
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

import mirsolve
from mirsolve.base.saving import whole_file
from mirsolve.benchmarking.bench import run_batch
from mirsolve.benchmarking.instances import LIBRARY_COLUMNS, LIBRARY_INDEX
from mirsolve.benchmarking.outcomes import FAILURES
from mirsolve.benchmarking.scoring import CLOSE, ROUNDING, grouped
from mirsolve.cli import main as command_line

ROOT = Path(__file__).resolve().parents[1]
LIBRARY = ROOT / "instances"
COLUMNS = (
    *LIBRARY_COLUMNS,
    *("loss", "injective", "bags", "rows", "features"),
    *("best_known", "lower_bound", "status", "quick", "checksum", "command"),
)
QUICK_SECONDS = 0.25
Row = dict[str, Any]


def read_index() -> list[Row]:
    with open(LIBRARY / LIBRARY_INDEX, encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, restval=""))


def write_index(rows: list[Row]) -> None:
    with whole_file(LIBRARY / LIBRARY_INDEX) as scratch, open(scratch, "w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def regenerate(row: Row, folder: Path) -> Path:
    """Run the row's command in `folder`, and return the problem's file."""
    for step in row["command"].split("&&"):
        program, *arguments = shlex.split(step)
        if program == "python":
            subprocess.run([sys.executable, ROOT / arguments[0], *arguments[1:]], cwd=folder, check=True)
        else:
            with chdir(folder):
                if command_line([*arguments, "--quiet"], standalone_mode=False):
                    raise click.ClickException(f"The command of {row['name']} failed.")
    return folder / arguments[-1]


def problem_file(row: Row, scratch: Path) -> Path:
    if not row["file"]:
        return regenerate(row, scratch)
    stored = LIBRARY / row["file"]
    if not stored.exists():
        stored.parent.mkdir(exist_ok=True)
        for path in scratch.glob(f"{regenerate(row, scratch).stem}.*"):
            shutil.move(path, stored.parent)
    return stored


def describe(problem: mirsolve.Problem) -> Row:
    content = hashlib.sha256(problem.features.tobytes() + problem.offsets.tobytes() + problem.labels.tobytes())
    content.update("\n".join(problem.instance_ids).encode())
    sizes = {"bags": problem.n_bags, "rows": problem.n_rows, "features": problem.n_features}
    return {name: str(size) for name, size in sizes.items()} | {"checksum": content.hexdigest()[:8]}


def goal(row: Row) -> Row:
    return {} if row["model"] == "target" else {"loss": row["loss"], "injective": row["injective"] == "true"}


def merged(row: Row, facts: Row, run: Row) -> Row:
    """The row after a run. Its old values count only if they were measured on the same numbers."""
    old = row if row["checksum"] == facts["checksum"] else {}
    if run["conflict"] or run["status"] in FAILURES:
        raise click.ClickException(f"{row['name']}: {run['conflict'] or run['message']}")
    infeasible = run["status"] == "infeasible"
    if old and infeasible != (old["status"] == "infeasible"):
        raise click.ClickException(f"{row['name']} was {old['status']}, and is now {run['status']}.")
    quick = old.get("quick") == "true" or (run["status"] != "feasible" and run["seconds"] <= QUICK_SECONDS)
    row = row | facts | {"quick": str(quick).lower()}
    if infeasible:
        return row | {"best_known": "", "lower_bound": "", "status": "infeasible"}
    values = (run["objective"], run["planted_objective"], old.get("best_known"))
    best = min(float(value) for value in values if value is not None)
    bound, zero = max(run["lower_bound"], float(old.get("lower_bound", 0))), run["exact_fit"]
    if bound > best * (1 + ROUNDING) + zero:
        raise click.ClickException(f"{row['name']} has the bound {bound}, but a solution of {best}.")
    best = 0.0 if best <= zero else best
    status = "optimal" if best - bound <= max(CLOSE * best, zero) else "open"
    return row | {"best_known": best, "lower_bound": min(bound, best), "status": status}


def solved(rows: list[Row], scratch: Path, **options: Any) -> Iterator[tuple[Row, Row]]:
    """Each row with its successor. Rows with the same goal make one batch."""
    batches = grouped(rows, lambda row: (row["model"], row["loss"], row["injective"]))
    for number, batch in enumerate(batches.values()):
        paths = [problem_file(row, scratch) for row in batch]
        model, output = batch[0]["model"], scratch / f"batch{number}"
        runs = run_batch(paths, ["auto"], output=output, model=model, **goal(batch[0]), **options)
        by_file = {run["instance"]: run for run in runs}
        for row, path in zip(batch, paths, strict=True):
            yield row, merged(row, describe(mirsolve.read(path)), by_file[path.name])


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("names", nargs=-1)
@click.option("--open", "only_open", is_flag=True, help="Leave out the rows that are settled.")
@click.option("--time-limit", default=60.0, help="Seconds for each row.")
@click.option("--jobs", default=1, help="Rows at a time, each on one thread.")
@click.option("--seed", default=0)
def main(names: tuple[str, ...], only_open: bool, **options: Any) -> None:
    rows = read_index()
    chosen = [row for row in rows if any(fnmatch(row["name"], name) for name in names or ["*"])]
    chosen = [row for row in chosen if not only_open or row["status"] in ("open", "")]
    with TemporaryDirectory() as scratch:
        for row, successor in solved(chosen, Path(scratch), **options):
            row.update(successor)
            write_index(rows)
            click.echo(" ".join(str(row[key]) for key in ("name", "loss", "status", "best_known", "lower_bound")))


if __name__ == "__main__":
    main()
