"""Options that several commands spell the same way. Their names are those of `mirsolve.solve`'s keywords."""

from collections.abc import Callable
from typing import Any

import click

from mirsolve.data.options import POWERS, Options

Decorator = Callable[[Callable[..., Any]], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _read_bounds(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    bounds = {}
    for text in given:
        name, _, ends = text.rpartition("=")  # A level's feature has an equals sign in its name.
        try:
            low, high = (float(end) if end.strip() else None for end in (ends.split(":") if name else ()))
        except ValueError:
            raise click.BadParameter(f"{text!r} is not NAME=LOW:HIGH. Either end may be empty: area=0:") from None
        if name in bounds:
            raise click.BadParameter(f"{name!r} is bounded twice. Give both ends at once, as in {name}=0:5.")
        bounds[name] = low, high
    return bounds


def _read_bases(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    bases = {column: level for column, sign, level in (text.partition("=") for text in given) if sign}
    if len(bases) < len(given):
        raise click.BadParameter("Give COL=LEVEL, once for each column.")
    return bases


base_option = click.option(
    "--base", multiple=True, callback=_read_bases, metavar="COL=LEVEL", help="The level whose coefficient is 0."
)
term_options = together(
    click.option(
        "--bound",
        "bounds",
        multiple=True,
        callback=_read_bounds,
        metavar="NAME=LOW:HIGH",
        help="Bound one coefficient. Either end may be empty.",
    ),
    base_option,
    click.option("--ridge", type=float, default=0.0, metavar="L", help="Add L times the coefficients' sum of squares."),
    click.option("--unmatched-cost", type=float, metavar="C", help="Let a bag go without a primary, at this loss."),
)
model_options = together(
    click.option(
        "--loss",
        type=click.Choice(list(POWERS), case_sensitive=False),
        default="l2",
        help="Mean squared (l2) or mean absolute (l1) error.",
    ),
    click.option("--injective", is_flag=True, help="Let no instance be primary in two bags."),
    click.option("--intercept/--no-intercept", default=True, help="Whether to fit an intercept."),
    click.option("--coef-bound", type=float, metavar="B", help="Keep each coefficient in [-B, B]; not the intercept."),
)
seed_option = click.option("--seed", type=int, default=Options.seed, help="Seed of the random choices.")
limit_options = together(
    click.option("--time-limit", type=float, default=Options.time_limit, metavar="SECONDS", help="When to stop."),
    click.option("--gap", type=float, default=Options.gap, help="Relative gap that counts as optimal."),
    click.option("--threads", type=int, help="Threads to use.  [default: all cores]"),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, and nothing else.")
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
