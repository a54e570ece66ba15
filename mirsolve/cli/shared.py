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


model_options = together(
    click.option(
        "--loss",
        type=click.Choice(list(POWERS), case_sensitive=False),
        default=Options.loss,
        help="Mean squared (l2) or mean absolute (l1) error.",
    ),
    click.option("--injective", is_flag=True, help="Let no instance be primary in two bags."),
    click.option("--intercept/--no-intercept", default=Options.intercept, help="Whether to fit an intercept."),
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
