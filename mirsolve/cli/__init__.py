"""The command line: arguments and printing only. Commands import the solver when they run, so that help is quick."""

from typing import Any

import click

from mirsolve.cli.convert import convert_command
from mirsolve.cli.generate import generate_command
from mirsolve.cli.info import info_command
from mirsolve.cli.solve import solve_command
from mirsolve.cli.verify import verify_command
from mirsolve.errors import MirsolveError


class _Commands(click.Group):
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


main.add_command(convert_command)
main.add_command(generate_command)
main.add_command(info_command)
main.add_command(solve_command)
main.add_command(verify_command)
