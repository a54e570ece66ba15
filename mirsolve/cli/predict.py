"""`mirsolve predict`."""

from typing import Any

import click

from mirsolve.base.saving import check_output
from mirsolve.cli.reading import table_options


@click.command("predict")
@click.argument("model_file", metavar="MODEL")
@click.argument("table")
@click.option(
    "--aggregate",
    type=click.Choice(["mean", "median", "min", "max"], case_sensitive=False),
    help="Combine each bag's predictions into one row.",
)
@click.option("--bag", metavar="COLUMN", help="Column of bag ids, if it is not named as when the model was fitted.")
@table_options
@click.option("-o", "--output", metavar="FILE", help="Write the CSV here instead of to standard output.")
def predict_command(model_file: str, table: str, reading: dict[str, Any], output: str | None, **options: Any) -> None:
    """Predict each row of a table with a model from fit or solve, or each bag with a point from target.

    Features are matched by name. The other columns are carried through, and `prediction` is added.
    """
    from mirsolve.base.csv_writer import csv_blocks, save_csv
    from mirsolve.cli.prediction import predict_table

    if output is not None:
        check_output(output, model_file, table)
    frame = predict_table(model_file, table, **options, **reading)
    if output is None:
        for block in csv_blocks(frame):
            click.echo(block, nl=False)
    else:
        save_csv(frame, output)
