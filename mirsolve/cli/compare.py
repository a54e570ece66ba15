"""`mirsolve compare`."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from mirsolve.base.errors import InputError
from mirsolve.base.saving import check_output, write_text
from mirsolve.benchmarking.tasks import COMPARE_SECONDS
from mirsolve.cli.batches import exit_code, print_conflicts, run_options, typed, with_target_options
from mirsolve.cli.reading import reading_options
from mirsolve.cli.shared import json_option, quiet_option

FORMAT_VERSION = 1
SUFFIXES = (".json", ".csv", ".md", ".tex")


@with_target_options
@click.command("compare")
@click.argument("file")
@run_options(COMPARE_SECONDS, threads="all cores", isolated="your own function")
@reading_options
@click.option("--plot", metavar="FILE", help="Draw incumbents and bounds against time, as .png, .svg or .pdf.")
@json_option
@click.option("-o", "--output", type=Path, metavar="FILE", help=f"Save the table as {', '.join(SUFFIXES)}.")
@quiet_option
def compare_command(
    file: str,
    methods: str | None,
    reading: dict[str, Any],
    as_json: bool,
    output: Path | None,
    quiet: bool,
    **options: Any,
) -> None:
    """Run exact methods and heuristics on one problem, and show their gaps and times."""
    from mirsolve.base.text import text_table
    from mirsolve.benchmarking.compare import COLUMNS, run_comparison
    from mirsolve.benchmarking.report.markup import as_latex, as_markdown, printable
    from mirsolve.benchmarking.report.summaries import comparison_table
    from mirsolve.benchmarking.scoring import conflicts, save_rows

    def announce(method: str) -> None:
        if not quiet:
            click.echo(f"Running {method}", err=True)

    if output is not None:
        check_output(output, file)
        if output.suffix.lower() not in SUFFIXES:
            raise InputError(f"Cannot tell which format to write from {output}. End it with {', '.join(SUFFIXES)}.")
    rows, interrupted = run_comparison(file, methods, read=reading, on_start=announce, **typed(options))
    runs = [{column: row[column] for column in COLUMNS} for row in rows]
    document = json.dumps({"format_version": FORMAT_VERSION, "conflicts": conflicts(rows), "runs": runs}, indent=2)
    summary = comparison_table(rows)
    try:
        texts = {".json": document + "\n", ".md": as_markdown(summary), ".tex": as_latex(summary)}
        if output is not None and output.suffix.lower() in texts:
            write_text(output, texts[output.suffix.lower()])
        elif output is not None:
            save_rows(rows, COLUMNS, output)
    finally:
        print_conflicts(conflicts(rows), to_errors=as_json)
        messages = [printable(f"{row['method']}: {row['message']}") for row in rows if row["message"]]
        grid = text_table([summary.header, *summary.rows], summary.names)
        click.echo(document if as_json else "\n".join([grid, "", summary.note, *messages]))
    sys.exit(130 if interrupted else exit_code(rows))
