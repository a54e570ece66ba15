"""`mirsolve convert`."""

from typing import Any

import click

from mirsolve.cli.reading import reading_options


@click.command("convert")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@reading_options
@click.option("--quiet", is_flag=True, help="Print nothing.")
def convert_command(source: str, target: str, reading: dict[str, Any], quiet: bool) -> None:
    """Write a problem in another format.

    The suffix of OUT chooses it: .csv or .tsv (each also with .gz), .parquet, .arff, .json or .npz. Only the last two
    keep a planted truth and the levels of one-hot columns. All but .arff keep costs, scores and known links, and all
    keep weights.
    """
    from mirsolve.base.saving import check_output
    from mirsolve.files import read, write
    from mirsolve.files.formats import writer_for

    writer_for(target)
    check_output(target, source)
    problem = read(source, **reading)
    write(problem, target)
    if not quiet:
        sizes = f"{problem.n_bags:,} bags, {problem.n_rows:,} rows, {problem.n_features:,} features"
        click.echo(f"Wrote {target}: {sizes}.", err=True)
