"""`mirsolve solve`."""

import sys
from typing import Any

import click

from mirsolve.cli.outputs import check_outputs, plot_option
from mirsolve.cli.reading import reading_options
from mirsolve.cli.shared import json_option, limit_options, model_options, quiet_option, seed_option, term_options
from mirsolve.cli.tuning import tuning_options, without_unset
from mirsolve.linear.methods import METHODS


@click.command("solve")
@click.argument("file")
@click.option("--method", type=click.Choice(list(METHODS), case_sensitive=False), default="auto", help="How to solve.")
@model_options
@term_options
@limit_options
@seed_option
@click.option("--start", metavar="RESULT", help="Continue from a saved result.")
@click.option("--polish", is_flag=True, help="Follow the method with a local search.")
@click.option(
    "--within", type=float, metavar="SHARE", help="Describe all solutions with up to (1 + SHARE) times the least loss."
)
@click.option("--certificate", metavar="FILE", help="Write a proof of the lower bound, for `verify` to check.")
@click.option("--checkpoint", metavar="FILE", help="Keep the proof's state there; the same command goes on from it.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the proof on a Dask cluster.")
@tuning_options
@reading_options
@json_option
@click.option("-o", "--output", metavar="FILE", help="Save the result as JSON.")
@plot_option
@quiet_option
def solve_command(
    file: str, reading: dict[str, Any], as_json: bool, output: str | None, plot: str | None, quiet: bool, **options: Any
) -> None:
    """Minimise the loss over all models and primaries, and prove it where time allows."""
    from mirsolve.cli.progress import showing_progress
    from mirsolve.cli.summary import summary
    from mirsolve.files import read
    from mirsolve.linear.solve import solve

    check_outputs(file, output, options["certificate"], options["checkpoint"], plot=plot)
    problem = read(file, **reading)
    with showing_progress(quiet) as display:
        on_estimate = None if display is None else display.keep_estimate
        result = solve(problem, on_progress=display, on_estimate=on_estimate, **without_unset(options))
    # Each of the two must happen even if the other fails, on a full disk or a closed pipe.
    try:
        if output is not None:
            result.save(output)
    finally:
        click.echo(result.to_json() if as_json else summary(result))
    if plot is not None and result.objective is not None:
        from mirsolve.cli.plotting import primaries_plot, save_plot

        save_plot(primaries_plot(problem, result), plot)
    if not as_json:
        from mirsolve.cli.caution import caution

        if text := caution(problem, result):
            click.echo("\n" + text)
    sys.exit(130 if result.interrupted else 1 if result.objective is None else 0)
