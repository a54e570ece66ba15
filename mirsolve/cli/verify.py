"""`mirsolve verify`."""

import json
import sys
from contextlib import suppress
from typing import Any

import click

from mirsolve.base.errors import InputError
from mirsolve.cli.reading import reading_options
from mirsolve.cli.shared import json_option


@click.command("verify")
@click.argument("file")
@click.argument("result_file", metavar="RESULT")
@click.option("--certificate", metavar="FILE", help="Check the lower bound too, against this proof from `solve`.")
@reading_options
@json_option
def verify_command(
    file: str, result_file: str, certificate: str | None, reading: dict[str, Any], as_json: bool
) -> None:
    """Recheck a saved result's assignment and objective against the data, with no solver.

    Its lower bound is checked only with --certificate.

    FILE is read with the options saved in RESULT, unless you give any that name columns.
    """
    from mirsolve.base.documents import load_document
    from mirsolve.engine.result import Result
    from mirsolve.engine.verification import verify

    result = load_document(result_file, result=Result, target="mirsolve.targets.result:TargetResult")
    faults = verify(_read_alike(file, result, reading), result, certificate=certificate)
    proved = certificate is not None and not faults
    if as_json:
        click.echo(json.dumps({"verified": not faults, "faults": faults, "bound_verified": proved}))
    else:
        click.echo("\n".join(["Verification failed.", *faults]) if faults else _what_holds(result, proved))
    sys.exit(1 if faults else 0)


def _read_alike(file: str, result: Any, given: dict[str, Any]) -> Any:
    from mirsolve.files import read
    from mirsolve.files.reading import TABLE_OPTIONS
    from mirsolve.files.targets import read_target

    reader = read_target if result.KIND == "target" else read
    if set(given) - set(TABLE_OPTIONS):
        return reader(file, **given)
    try:
        return reader(file, **{**result.read_options, **given})
    except InputError:
        # A converted copy has its columns in their roles already, under our own names.
        if result.read_options:
            with suppress(InputError):
                return reader(file, **given)
        raise


def _what_holds(result: Any, proved: bool) -> str:
    if result.objective is None:
        return "Verified: no assignment exists."
    if result.KIND == "target" and result.consistent:
        return f"Verified: the point reproduces every label within {result.tolerance:.3g}."
    holds = f"The solution holds: the assignment is valid, and its objective is {result.objective:.8g}."
    if proved:
        bound = f"The certificate holds: no solution has an objective below {result.lower_bound:.8g}."
        return f"{holds}\n{bound} {_what_follows(result)}"
    if result.lower_bound == 0:
        return holds
    claim = f", and so neither was the status {result.status}" if result.status.startswith("optimal") else ""
    return f"{holds}\nThe lower bound was not checked{claim}."


def _what_follows(result: Any) -> str:
    if result.status == "optimal":
        return f"So the status optimal is proved, with a gap of {result.gap:.3%}."
    in_box = " The bound in the box was not checked." * (result.box_bound is not None)
    return f"That leaves a gap of {result.gap:.3%}, so the solution is not certified optimal.{in_box}"
