"""`mirsolve export`."""

from typing import Any

import click

from mirsolve.base.saving import check_output
from mirsolve.cli.reading import reading_options
from mirsolve.cli.shared import model_options, quiet_option


@click.command("export")
@click.argument("file")
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write: .mps or .lp.")
@model_options
@reading_options
@quiet_option
def export_command(file: str, output: str, reading: dict[str, Any], quiet: bool, **options: Any) -> None:
    """Write the big-M model for another MIP solver. Its objective is the mean loss, in the data's units."""
    from mirsolve.cli.progress import showing_progress
    from mirsolve.files import read
    from mirsolve.linear.mip.export import format_of, write_model
    from mirsolve.linear.mip.user_model import build_model

    format_of(output)
    check_output(output, file)
    problem = read(file, **reading)
    with showing_progress(quiet):
        model = build_model(problem, **options)
    write_model(model, output)
    if not quiet:
        click.echo(f"Wrote {output}: {len(model.primary):,} binaries, {model.nconstraints():,} constraints.", err=True)
    if not model.big_m_proved:
        click.echo(
            "Warning: the big-M values come from a guessed box, so the file's optimum may lie above the true one. "
            "Set a box of your own with --coef-bound.",
            err=True,
        )
