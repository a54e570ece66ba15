"""`mirsolve verify`."""

import json
import sys
from typing import Any

import click

from mirsolve.cli.reading import reading_options
from mirsolve.cli.shared import json_option


@click.command("verify")
@click.argument("file")
@click.argument("result_file", metavar="RESULT")
@reading_options
@json_option
def verify_command(file: str, result_file: str, reading: dict[str, Any], as_json: bool) -> None:
    """Recheck a saved result's assignment and objective against the data, with no solver.

    FILE is read with the column options saved in RESULT, unless you give any.
    """
    from mirsolve.engine.result import Result
    from mirsolve.engine.verification import verify
    from mirsolve.files import read
    from mirsolve.files.targets import read_target
    from mirsolve.targets.result import TargetResult, is_target_result
    from mirsolve.targets.verification import verify_target

    result = (TargetResult if is_target_result(result_file) else Result).load(result_file)
    reading = reading or dict(result.read_options)
    if isinstance(result, TargetResult):
        faults = verify_target(read_target(file, **reading), result)
    else:
        faults = verify(read(file, **reading), result)
    if as_json:
        click.echo(json.dumps({"verified": not faults, "faults": faults}))
    elif faults:
        click.echo("\n".join(["Verification failed.", *faults]))
    elif result.objective is None:
        click.echo("Verified: no injective assignment exists.")
    elif isinstance(result, TargetResult) and result.consistent:
        click.echo(f"Verified: the point reproduces every label within {result.tolerance:.3g}.")
    else:
        click.echo(f"Verified: the assignment is valid, and its objective is {result.objective:.8g}.")
    sys.exit(1 if faults else 0)
