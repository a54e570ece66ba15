"""`mirsolve target`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from mirsolve.base.saving import check_output
from mirsolve.cli.reading import reading_options
from mirsolve.cli.shared import json_option, limit_options, quiet_option, seed_option, together
from mirsolve.targets.methods import LINKS, METHODS

if TYPE_CHECKING:
    from mirsolve.targets.result import TargetResult

_VERDICTS = {
    True: "yes: the point reproduces every label within {:.3g}",
    False: "no: no point reproduces every label within {:.3g}",
    None: "undecided: no point was found within {:.3g} of every label, and none was ruled out",
}


def _scale(text: str) -> float | str:
    return "learn" if text.lower() == "learn" else float(text)


@click.command("target")
@click.argument("file")
@click.option("--method", type=click.Choice(list(METHODS), case_sensitive=False), default="auto", help="How to solve.")
@click.option(
    "--link",
    type=click.Choice(LINKS, case_sensitive=False),
    default="distance",
    help="How a label follows from the distance. A monotone link is learned.",
)
@click.option("--link-scale", type=_scale, default="1", metavar="S|learn", help="A stated link's unit of distance.")
@click.option("--learn-weights", is_flag=True, help="Learn how much each feature counts in the distance.")
@click.option(
    "--tolerance", type=float, help="Largest error of a reproduced label.  [default: 1e-5 of the largest label]"
)
@together(limit_options, seed_option, reading_options, json_option)
@click.option("-o", "--output", metavar="FILE", help="Save the result as JSON.")
@quiet_option
def target_command(
    file: str, reading: dict[str, Any], as_json: bool, output: str | None, quiet: bool, **options: Any
) -> None:
    """Find the target point, where a label is its bag's least distance to it.

    A CNF formula becomes bags that are consistent exactly when it is satisfiable.
    """
    from mirsolve.cli.progress import showing_progress
    from mirsolve.files.targets import read_target
    from mirsolve.targets.solve import target

    if output is not None:
        check_output(output, file)
    problem = read_target(file, **reading)
    with showing_progress(quiet) as on_progress:
        result = target(problem, on_progress=on_progress, **options)
    try:
        if output is not None:
            result.save(output)
    finally:
        click.echo(result.to_json() if as_json else _summary(result))
    sys.exit(130 if result.interrupted else 0)


def _summary(result: "TargetResult") -> str:
    from mirsolve.base.text import abridged, text_table
    from mirsolve.cli.summary import SHOWN_BAGS, SHOWN_COEFFICIENTS, summary

    link = result.link if result.link_scale == 1 else f"{result.link}, scale {result.link_scale:.6g}"
    verdict = [
        ("consistent", _VERDICTS[result.consistent].format(result.tolerance)),
        ("largest error", result.largest_error),
        ("link", link),
    ]
    weights = result.weights or {}
    point = [(name, value, *([weights[name]] if weights else [])) for name, value in result.point.items()]
    columns = ("bag", "instance", "distance", "prediction", "residual")
    bags = [[entry[column] for column in columns] for entry in result.assignment]
    return "\n\n".join(
        [
            text_table(verdict, names=2),
            summary(result),
            abridged(("feature", "target", "weight")[: len(point[0])], point, SHOWN_COEFFICIENTS, "features", 1),
            abridged(("bag", "nearest", *columns[2:]), bags, SHOWN_BAGS, "bags", 2),
        ]
    )
