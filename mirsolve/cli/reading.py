"""The options that say how to read a problem file, shared by every command that takes one."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_OPTIONS: dict[str, dict[str, Any]] = {
    "bag": {"metavar": "COLUMN", "help": "Column of bag ids, if it is not named bag: a name, or a number from 1."},
    "label": {"metavar": "COLUMN", "help": "Column of labels, if it is not named label."},
    "instance": {"metavar": "COLUMN", "help": "Column of instance ids, if it is not named instance."},
    "features": {"metavar": "COLUMNS", "multiple": True, "help": "Use only these features, as in a,b or 3-8."},
    "ignore": {"metavar": "COLUMNS", "multiple": True, "help": "Leave these columns out."},
    "same_features": {"is_flag": True, "help": "Treat equal feature vectors as one instance."},
    "drop_incomplete": {"is_flag": True, "help": "Drop rows with a missing value, and bags with no label."},
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of `mirsolve.read`, and pass those that the user gave as one argument, `reading`."""

    @wraps(command)
    def with_reading(*arguments: Any, **options: Any) -> Any:
        values = {name: options.pop(f"reading_{name}") for name in _OPTIONS}
        reading = {name: list(value) if isinstance(value, tuple) else value for name, value in values.items() if value}
        return command(*arguments, reading=reading, **options)

    decorated: Callable[..., Any] = with_reading
    for name, settings in reversed(_OPTIONS.items()):
        decorated = click.option(f"--{name.replace('_', '-')}", f"reading_{name}", **settings)(decorated)
    return decorated
