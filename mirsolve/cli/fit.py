"""`mirsolve fit`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from mirsolve.cli.outputs import check_outputs, plot_option
from mirsolve.cli.reading import reading_options
from mirsolve.cli.shared import json_option, quiet_option, seed_option
from mirsolve.cli.tuning import tuning_options, without_unset
from mirsolve.learning.settings import ACTIVATIONS, METHODS, MODELS, Settings

if TYPE_CHECKING:
    from mirsolve.learning.fit import FitProgress
    from mirsolve.learning.model import Model


@click.command("fit")
@click.argument("file")
@click.option("--model", type=click.Choice(MODELS, case_sensitive=False), default=Settings.model, help="What to fit.")
@click.option(
    "--method", type=click.Choice(METHODS, case_sensitive=False), default=Settings.method, help="How to train."
)
@click.option("--injective", is_flag=True, help="Use that no instance is primary in two bags.")
@click.option("--hidden", type=int, help=f"mlp: hidden units.  [default: {Settings.hidden}]")
@click.option(
    "--activation",
    type=click.Choice(ACTIVATIONS, case_sensitive=False),
    help=f"mlp: the hidden units' function.  [default: {Settings.activation}]",
)
@click.option(
    "--regularisation", type=float, help="Its strength, where 1 is usual.  [default: chosen on held-out bags]"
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
    """Learn the predictor that generalises best, and each instance's probability of being primary."""
    from mirsolve.base.csv_writer import save_csv
    from mirsolve.engine.run import StopReason
    from mirsolve.files import read
    from mirsolve.learning.fit import fit
    from mirsolve.learning.injective import CrowdedProblemError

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
        click.echo(model.to_json() if as_json else _summary(model))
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


def _summary(model: "Model") -> str:
    from mirsolve.base.text import abridged, text_table
    from mirsolve.cli.summary import SHOWN_BAGS, SHOWN_COEFFICIENTS

    scores = "none: no bags were held out"
    if model.held_out_score is not None:
        scores = f"{model.held_out_score:.4f} by likelihood, {model.held_out_mean_score:.4f} by bag means"
    facts = [
        ("model", f"{model.model}, by {model.method} ({model.stop_reason})"),
        ("noise", f"{model.noise:.6g} (standard deviation)"),
        ("held-out score", scores),
        ("regularisation", f"{model.regularisation:.4g}"),
        ("time", f"{model.seconds:.3f} s"),
    ]
    parts = [text_table(facts, names=2)]
    if model.criterion != "likelihood":
        parts.append("Held-out bags refuted the fit that Gaussian noise suggests, so bag means decided instead.")
    if model.coefficients is not None:
        terms = [("(intercept)", model.intercept), *model.coefficients.items()]
        parts.append(abridged(("feature", "coefficient"), terms, SHOWN_COEFFICIENTS, "coefficients", 1))
    keys = ("bag", "instance", "probability", "prediction", "residual")
    bags = [[entry[key] for key in keys] for entry in model.assignment]
    parts.append(abridged(("bag", "primary", *keys[2:]), bags, SHOWN_BAGS, "bags", 2))
    return "\n\n".join(parts)
