"""The options that say how to read a problem file, shared by every command that takes one."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_OPTIONS: dict[str, dict[str, Any]] = {
    "bag": {"metavar": "COLUMN", "help": "Column of bag ids, if it is not named bag: a name, or a number from 1."},
    "label": {"metavar": "COLUMN", "help": "Column of labels, if it is not named label."},
    "instance": {"metavar": "COLUMN", "help": "Column of instance ids, if it is not named instance."},
    "cost": {"metavar": "COLUMN", "help": "Column of costs, each added to the loss if its row is primary (solve)."},
    "score": {"metavar": "COLUMN", "help": "Column of a linker's match probabilities (fit)."},
    "weight": {"metavar": "COLUMN", "help": "Column of the bags' weights."},
    "known": {"metavar": "COLUMN", "help": "Column that is true for a known primary, false if not, empty if open."},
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
    "sheet": {"metavar": "NAME", "help": "The worksheet, file in a zip archive, or variable to read."},
    "separator": {"metavar": "CHAR", "help": "The character between cells, or tab or space, if it is not found."},
    "encoding": {"metavar": "NAME", "help": "The text's encoding, if not UTF-8, UTF-16 or Windows-1252."},
    "orientation": {"type": click.Choice(["rows", "columns"]), "help": "Where a MATLAB matrix has its instances."},
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of `mirsolve.read`, and pass those that the user gave as one argument, `reading`."""
    return _add_options(command, list(_OPTIONS))


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Like `reading_options`, for a table without bags: the options of `mirsolve.files.read_table`."""
    return _add_options(command, ["decimal", "header", "sheet", "separator", "encoding", "orientation"])


class _Notes(logging.Handler):
    """Prints what the readers leave out or assume."""

    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"Note: {record.getMessage()}", err=True)


def _add_options(command: Callable[..., Any], names: list[str]) -> Callable[..., Any]:
    @wraps(command)
    def with_reading(*arguments: Any, **options: Any) -> Any:
        values = {name: options.pop(f"reading_{name}") for name in names}
        given = {name: value for name, value in values.items() if value not in (None, ())}
        reading = {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}
        log = logging.getLogger("mirsolve.reading")
        handler = logging.NullHandler() if options.get("quiet") else _Notes()
        log.addHandler(handler)
        try:
            return command(*arguments, reading=reading, **options)
        finally:
            log.removeHandler(handler)

    decorated: Callable[..., Any] = with_reading
    for name in reversed(names):
        flag = "--header/--no-header" if name == "header" else f"--{name.replace('_', '-')}"
        decorated = click.option(flag, f"reading_{name}", **_OPTIONS[name])(decorated)
    return decorated
