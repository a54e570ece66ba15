"""The command line: arguments and printing only. Commands import the solver when they run, so that help is quick."""

import sys
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any, NoReturn

import click

from mirsolve.base.errors import MirsolveError
from mirsolve.cli.process import (
    collecting_rarely,
    drop_unwritten_output,
    ending_as_on_ctrl_c,
    escape_unprintable_output,
)

# The module cli/NAME.py holds NAME_command.
COMMANDS = ("solve", "verify", "compare", "bench", "fit", "predict", "target", "generate", "convert", "export", "info")
_COUNTERPARTS = {
    ("fit", "--ridge"): "--regularisation",
    ("fit", "--unmatched-cost"): "--unmatched",
    ("solve", "--regularisation"): "--ridge",
    ("solve", "--unmatched"): "--unmatched-cost",
}


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return resolve_name(f"mirsolve.cli.{name}:{name}_command") if name in COMMANDS else None

    def main(self, *arguments: Any, **options: Any) -> Any:
        escape_unprintable_output()
        try:
            with ending_as_on_ctrl_c(), collecting_rarely():
                return super().main(*arguments, **options)
        except OSError as error:  # Files that we read or write name themselves; a standard stream does not.
            _leave(f"Error: {error.filename or 'Cannot write the output'}: {error.strerror or error}.", 2)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except click.NoSuchOption as error:
            raise self._explained(context, error) from None
        except MirsolveError as error:
            _leave(f"Error: {error}", 2)
        except KeyboardInterrupt:
            _leave("Interrupted.", 130)

    def _explained(self, context: click.Context, error: click.NoSuchOption) -> click.UsageError:
        """An option of another command is no slip of the pen, so say where it belongs instead of guessing."""
        option = error.option_name
        commands = filter(None, (self.get_command(context, name) for name in COMMANDS))
        owners = [str(each.name) for each in commands if any(option in p.opts + p.secondary_opts for p in each.params)]
        if not owners:
            return error
        nearest = _COUNTERPARTS.get((context.invoked_subcommand or "", option))
        hint = f" The nearest here is {nearest}." if nearest else ""
        return click.UsageError(f"{error.message} It is an option of: {', '.join(owners)}.{hint}", error.ctx)


def _leave(message: str, code: int) -> NoReturn:
    with suppress(OSError):
        click.echo(message, err=True)
    drop_unwritten_output()
    sys.exit(code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="mirsolve")
def main() -> None:
    """Multiple instance regression, solved to proven optimality."""
