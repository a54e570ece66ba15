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
    "categorical": {
        "metavar": "COLUMNS",
        "multiple": True,
        "help": "One-hot encode these columns, whatever they hold.",
    },
    "same_features": {"is_flag": True, "default": None, "help": "Treat equal feature vectors as one instance."},
    "drop_incomplete": {
        "is_flag": True,
        "default": None,
        "help": "Drop rows with a missing value, and bags with no label.",
    },
    "decimal": {"type": click.Choice(["point", "comma"]), "help": "The decimal mark, if the file leaves it in doubt."},
    "header": {"default": None, "help": "Whether the table starts with names, if the file leaves it in doubt."},
    "sheet": {"metavar": "NAME", "help": "The worksheet to read."},
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of `mirsolve.read`, and pass those that the user gave as one argument, `reading`."""
    return _add_options(command, list(_OPTIONS))


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Like `reading_options`, for a table without bags: the options of `mirsolve.files.read_table`."""
    return _add_options(command, ["decimal", "header", "sheet"])


def _add_options(command: Callable[..., Any], names: list[str]) -> Callable[..., Any]:
    @wraps(command)
    def with_reading(*arguments: Any, **options: Any) -> Any:
        values = {name: options.pop(f"reading_{name}") for name in names}
        given = {name: value for name, value in values.items() if value not in (None, ())}
        reading = {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}
        return command(*arguments, reading=reading, **options)

    decorated: Callable[..., Any] = with_reading
    for name in reversed(names):
        flag = "--header/--no-header" if name == "header" else f"--{name.replace('_', '-')}"
        decorated = click.option(flag, f"reading_{name}", **_OPTIONS[name])(decorated)
    return decorated
