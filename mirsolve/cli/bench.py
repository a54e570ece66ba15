"""`mirsolve bench`."""

import itertools
import sys
from pathlib import Path
from typing import Any

import click

from mirsolve.benchmarking.choices import LIMITS
from mirsolve.cli.batches import exit_code, print_conflicts, run_options, typed, with_target_options
from mirsolve.cli.reading import reading_options
from mirsolve.cli.shared import quiet_option

# Wider tables are left to the report.
MOST_COLUMNS = 8


def _seeds(text: str) -> int | list[int]:
    return [int(seed) for seed in text.split(",") if seed.strip()] if "," in text else int(text)


@with_target_options
@click.command("bench")
@click.argument("paths", nargs=-1, metavar="PATH...")
@click.option("-o", "--output", type=Path, required=True, metavar="DIR", help="Folder for rows, solutions and reports.")
@run_options(LIMITS["time_limit"], threads=LIMITS["threads"], isolated="a run")
@click.option("--seeds", type=_seeds, metavar="N", help="Run N seeds from --seed on, or a list: 3,5,8.  [default: 1]")
@click.option("-j", "--jobs", type=int, default=1, help="Runs at a time on this machine.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")
@click.option("--retry-failed", "--retry", "retry_failed", is_flag=True, help="Repeat the runs that failed.")
@reading_options
@quiet_option
def bench_command(
    paths: tuple[str, ...], output: Path, methods: str | None, reading: dict[str, Any], quiet: bool, **options: Any
) -> None:
    """Run methods on many problems, and write runs.csv and report.html.

    A PATH is a file, a folder, a glob or a TOML suite. The same command resumes a batch that was cut short. With no
    PATH, the reports are rebuilt from the rows in DIR.
    """
    from mirsolve.base.text import text_table
    from mirsolve.benchmarking.bench import run_batch
    from mirsolve.benchmarking.outcomes import FAILURES
    from mirsolve.benchmarking.report.markup import printable
    from mirsolve.benchmarking.report.summaries import summary_tables
    from mirsolve.benchmarking.scoring import conflicts, problem_label

    numbers, total = itertools.count(1), 0

    def announce(waiting: int, finished: int) -> None:
        nonlocal total
        total = waiting
        log(f"Runs to make: {waiting:,}. Already finished: {finished:,}.")

    def report(row: dict[str, Any]) -> None:
        run = f"{problem_label(row)}, {row['method']}, seed {row['seed']}"
        detail = f"{row['objective']:.6g} in {row['seconds']:.3f} s" if row.get("objective") is not None else ""
        log(f"[{next(numbers)}/{total}] {run}: {row['status']}, {detail or row['message']}")

    def log(line: str) -> None:
        if not quiet:
            click.echo(printable(line), err=True)

    try:
        rows = run_batch(
            paths,
            methods,
            output=output,
            read=reading,
            on_start=announce,
            on_row=report,
            on_notice=lambda text: click.echo(text, err=True),
            **typed(options),
        )
    except KeyboardInterrupt:
        click.echo(f"Interrupted. Finished runs are saved in {output}, and the same command resumes.", err=True)
        sys.exit(130)
    print_conflicts(conflicts(rows))
    current = [row for row in rows if row["current"]]
    for summary in summary_tables(current):
        if len(summary.header) <= MOST_COLUMNS:
            click.echo(f"{summary.title}\n{text_table([summary.header, *summary.rows])}\n")
    if failed := sum(row["status"] in FAILURES for row in current):
        click.echo(f"Failed runs: {failed:,} of {len(current):,}. The report lists them; --retry-failed repeats them.")
    click.echo(f"Wrote {output / 'runs.csv'} and {output / 'report.html'}.")
    sys.exit(exit_code(rows))
