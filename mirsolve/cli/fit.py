"""`mirsolve fit`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from mirsolve.cli.outputs import check_outputs, plot_option
from mirsolve.cli.reading import reading_options
from mirsolve.cli.shared import base_option, json_option, quiet_option, seed_option
from mirsolve.cli.tuning import tuning_options, without_unset
from mirsolve.learning.settings import ACTIVATIONS, METHODS, MODELS, POOLINGS, Assumptions, Settings

if TYPE_CHECKING:
    from mirsolve.learning.fit import FitProgress


@click.command("fit")
@click.argument("file")
@click.option("--model", type=click.Choice(MODELS, case_sensitive=False), default=Settings.model, help="What to fit.")
@click.option(
    "--method", type=click.Choice(METHODS, case_sensitive=False), default=Settings.method, help="How to train."
)
@click.option("--injective", is_flag=True, help="Use that no instance is primary in two bags.")
@click.option(
    "--unmatched/--no-unmatched",
    default=None,
    help="Whether a bag may lack its primary; the share is estimated.  [default: on with --score]",
)
@click.option(
    "--pooling",
    type=click.Choice(list(POOLINGS), case_sensitive=False),
    default=Assumptions.pooling,
    help="Whether a label comes from an unknown instance, or from the one with the highest or lowest prediction.",
)
@base_option
@click.option("--hidden", type=int, help=f"mlp: hidden units.  [default: {Settings.hidden}]")
@click.option(
    "--activation",
    type=click.Choice(ACTIVATIONS, case_sensitive=False),
    help=f"mlp: the hidden units' function.  [default: {Settings.activation}]",
)
@click.option(
    "--regularisation", type=float, help="Its strength, where 1 is usual.  [default: 0 if the bags allow, else tried]"
)
@click.option("--held-out", type=float, metavar="SHARE", help="Bags held out in a trial; 0 runs no trials.")
@tuning_options
@click.option("--time-limit", type=float, metavar="SECONDS", help="When to stop.  [default: none]")
@click.option("--threads", type=int, help="Threads to use.  [default: all cores, where they help]")
@seed_option
@reading_options
@json_option
@click.option("-o", "--output", metavar="MODEL", help="Save the model as JSON.")
@click.option("--probabilities", metavar="FILE", help="Save each instance's probability of being primary as CSV.")
@plot_option
@quiet_option
def fit_command(
    file: str,
    reading: dict[str, Any],
    as_json: bool,
    output: str | None,
    probabilities: str | None,
    plot: str | None,
    quiet: bool,
    **options: Any,
) -> None:
    """Estimate the model, with standard errors, and each instance's probability of being primary."""
    from mirsolve.base.csv_writer import save_csv
    from mirsolve.engine.run import StopReason
    from mirsolve.files import read
    from mirsolve.learning.fit import fit
    from mirsolve.learning.preparation import CrowdedProblemError

    check_outputs(file, output, probabilities, plot=plot)
    problem = read(file, **reading)
    try:
        model = fit(problem, on_progress=None if quiet else _log, **without_unset(options))
    except CrowdedProblemError as error:
        click.echo(error, err=True)
        sys.exit(1)
    try:
        if output is not None:
            model.save(output)
        if probabilities is not None:
            save_csv(model.to_frame(), probabilities)
    finally:
        click.echo(model.to_json() if as_json else model.summary())
    if plot is not None:
        from mirsolve.cli.plotting import primaries_plot, save_plot

        save_plot(primaries_plot(problem, model), plot)
    sys.exit(130 if model.stop_reason == StopReason.INTERRUPT else 0)


def _log(progress: "FitProgress") -> None:
    click.echo(
        f"{progress.seconds:6.1f} s   regularisation {progress.regularisation:<10.4g} "
        f"held-out score {progress.score:.4f} ({progress.criterion})",
        err=True,
    )
