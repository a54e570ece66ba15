"""The settings of the published methods as options. Those that the user leaves out keep the method's defaults."""

from typing import Any

import click

from mirsolve.cli.shared import together

_SETTINGS = {
    "entropy_weight": (float, "wtd-assign: the factor on its term that pushes shares to 0 or 1."),
    "sum_weight": (float, "wtd-assign: the factor on its term that makes a bag's shares sum to 1."),
    "overlap_weight": (float, "wtd-assign: the factor on its term that caps an instance's total at 1."),
    "bag_weight": (float, "wtd-assign: the factor on its term for the labels. To weigh the bags, use --weight."),
    "assignment_rate": (float, "wtd-assign: Adam's rate for the instances' shares."),
    "learning_rate": (float, "Gradient training: Adam's rate for the model."),
    "batch_size": (int, "Gradient training: bags in a step."),
    "epochs": (int, "Gradient training: passes over the bags."),
    "restarts": (int, "pir: the number of starts."),
}
tuning_options = together(
    *(click.option(f"--{name.replace('_', '-')}", type=kind, help=text) for name, (kind, text) in _SETTINGS.items())
)


def without_unset(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
