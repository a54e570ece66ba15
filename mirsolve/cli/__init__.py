"""The command line: arguments and printing only. Commands import the solver when they run, so that help is quick."""

from importlib import import_module
from typing import Any

import click

from mirsolve.base.errors import MirsolveError

# The module cli/NAME.py holds NAME_command.
COMMANDS = ("solve", "verify", "compare", "bench", "fit", "predict", "target", "generate", "convert", "export", "info")


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"mirsolve.cli.{name}"), f"{name}_command") if name in COMMANDS else None

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except MirsolveError as error:
            click.echo(f"Error: {error}", err=True)
            context.exit(2)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            context.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="mirsolve")
def main() -> None:
    """Multiple instance regression, solved to proven optimality."""
