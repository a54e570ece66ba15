"""What `compare` and `bench` share: their options, and how they end."""

from collections.abc import Mapping, Sequence
from typing import Any

import click
from click.core import ParameterSource

from mirsolve.benchmarking.choices import LIMITS
from mirsolve.benchmarking.models import MODELS
from mirsolve.cli.shared import Decorator, model_options, seed_option, term_options, together
from mirsolve.cli.target import target_command
from mirsolve.data.options import Options


def run_options(time_limit: float, threads: str, isolated: str) -> Decorator:
    return together(
        click.option(
            "--methods",
            "--method",
            "methods",
            metavar="A,B",
            multiple=True,
            callback=lambda _context, _option, lists: ",".join(lists) if lists else None,
            help="Methods, with any settings, as in bnb,highs:textbook=true,pir; or your own, as file.py::function or "
            "package.module.function.  [default: all that apply, but auto]",
        ),
        click.option(
            "--model",
            type=click.Choice(list(MODELS), case_sensitive=False),
            default="linear",
            help="The model of `solve` (linear) or of `target`.",
        ),
        model_options,
        term_options,
        click.option("--time-limit", type=float, default=time_limit, metavar="SECONDS", help="When to stop each run."),
        click.option("--gap", type=float, default=Options.gap, help="Relative gap that counts as optimal."),
        click.option("--threads", type=int, help=f"Threads for each run.  [default: {threads}]"),
        click.option(
            "--grace",
            default=LIMITS["grace"],
            metavar="SECONDS",
            help=f"Kill {isolated} this long after its time limit.",
        ),
        click.option(
            "--memory-limit",
            type=float,
            metavar="MB",
            help=f"Kill {isolated} above this.  [default: 80% of memory / jobs]",
        ),
        seed_option,
    )


def with_target_options(command: click.Command) -> click.Command:
    """Add the options of `mirsolve target` that define its objective, after those of the linear model."""
    place = [option.name for option in command.params].index("time_limit")
    command.params[place:place] = [option for option in target_command.params if option.name in MODELS["target"].goal]
    return command


def typed(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user gave. The others are left to a suite, or to the model."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in options.items() if source(name) is not ParameterSource.DEFAULT}


def print_conflicts(lines: Sequence[str], to_errors: bool = False) -> None:
    from mirsolve.benchmarking.report.markup import printable

    if lines:
        click.secho("CONFLICT: these claims cannot be right.", fg="red", bold=True, err=to_errors)
        click.echo("".join(f"  {printable(line)}\n" for line in lines), err=to_errors)


def exit_code(rows: Sequence[dict[str, Any]]) -> int:
    from mirsolve.benchmarking.scoring import conflicts

    return int(bool(conflicts(rows)) or all(row["objective"] is None for row in rows if row["current"] is not False))
