"""The files that `solve` and `fit` write, checked before the work starts."""

import os

import click

from mirsolve.base.errors import InputError
from mirsolve.base.saving import check_output

plot_option = click.option(
    "--plot", metavar="FILE", help="Draw label against prediction, with the primaries marked: .png, .svg or .pdf."
)


def check_outputs(source: str, *outputs: str | None, plot: str | None) -> None:
    named = [path for path in (*outputs, plot) if path is not None]
    if len(set(map(os.path.realpath, named))) < len(named):
        raise InputError("Two outputs have the same name. Give each its own.")
    for path in named:
        check_output(path, source)
    if plot is not None:
        from mirsolve.cli.plotting import check_plot

        check_plot(plot)
