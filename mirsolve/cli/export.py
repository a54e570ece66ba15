"""`mirsolve export`."""

from typing import Any

import click

from mirsolve.base.errors import InputError
from mirsolve.base.saving import check_output
from mirsolve.cli.reading import reading_options
from mirsolve.cli.shared import model_options, quiet_option, term_options

# Beyond these, the absolute tolerances of solvers tell. The first is in spreads of the labels.
LARGEST_M, SMALLEST_SPREAD, LARGEST_FACTOR = 1e5, 1e-2, 1e15


@click.command("export")
@click.argument("file")
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write: .mps or .lp.")
@model_options
@term_options
@click.option("--guess-box", is_flag=True, help="Where no box is proved, write Ms that may cut off the optimum.")
@reading_options
@quiet_option
def export_command(
    file: str, output: str, reading: dict[str, Any], quiet: bool, guess_box: bool, **options: Any
) -> None:
    """Write the big-M model for another MIP solver. Its objective is the mean loss, in the data's units."""
    from mirsolve.cli.progress import showing_progress
    from mirsolve.data.objective import Objective
    from mirsolve.files import read
    from mirsolve.linear.mip.export import format_of, write_model
    from mirsolve.linear.mip.user_model import GUESSED, compile_model

    format_of(output)
    check_output(output, file)
    problem = read(file, **reading)
    with showing_progress(quiet):
        model = compile_model(problem, Objective(**options), standardised=True)
    if not (model.big_m_proved or guess_box):
        raise InputError(f"{GUESSED} Bound the coefficients with --coef-bound, or accept the guess with --guess-box.")
    write_model(model, output)
    if not quiet:
        click.echo(f"Wrote {output}: {len(model.primary):,} links, {model.nconstraints():,} constraints.", err=True)
    doubts = {
        "the Ms come from a guessed box, so the file's optimum may lie above the true one.": not model.big_m_proved,
        f"an M is {model.largest_m:.1g}, so a solver's tolerances may understate the loss.": (
            model.largest_m > LARGEST_M * problem.label_scale > 0
        ),
        "the loss is so small that a solver may take it for 0. Use smaller units for the label.": (
            0 < problem.label_scale < SMALLEST_SPREAD
        ),
        "a feature's units are too extreme for a solver. Rescale it.": model.largest_factor > LARGEST_FACTOR,
    }
    for doubt in filter(doubts.get, doubts):
        click.echo(f"Warning: {doubt}", err=True)
