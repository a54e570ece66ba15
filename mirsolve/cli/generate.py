"""`mirsolve generate`: a subcommand for each family in the catalogue."""

from pathlib import Path
from typing import Any

import click

from mirsolve.base.saving import check_output
from mirsolve.generators.catalogue import FAMILIES, Family, Parameter

_SETTINGS: dict[str, dict[str, Any]] = {
    "whole": {"type": int},
    "real": {"type": float},
    "flag": {"is_flag": True},
    "text": {},
    "file": {"metavar": "FILE"},
    "table": {"metavar": "FILE"},
    "column": {"metavar": "COLUMN"},
    "columns": {"metavar": "COLUMNS", "multiple": True},
}


def _option(parameter: Parameter) -> click.Option:
    presence = {"required": True} if parameter.required else {"default": parameter.default}
    settings: dict[str, Any] = _SETTINGS[parameter.kind] | presence
    spelling = parameter.option
    if parameter.kind == "flag" and parameter.default is None:
        spelling += f"/--no-{parameter.name}"
    return click.Option([spelling], help=parameter.help, **settings)


def _command(name: str, family: Family) -> click.Command:
    def run(output: Path, quiet: bool, **parameters: Any) -> None:
        inputs = [parameters[each.name] for each in family.parameters if each.kind in ("file", "table")]
        inputs = [source for source in inputs if source is not None]
        check_output(output, *inputs)

        from mirsolve.files.formats import writer_for
        from mirsolve.generators.generate import generate_splits, save_splits

        writer_for(output)  # Refuses an unknown suffix before the work is done.
        splits = generate_splits(name, **parameters)
        paths = save_splits(splits, output, *inputs)
        if quiet:
            return
        problem = splits["train"]
        contents = {held_out: f"{split.n_rows:,} labelled instances" for held_out, split in splits.items()}
        contents["train"] = f"{problem.n_bags:,} bags, {problem.n_rows:,} rows, {problem.n_features:,} features"
        contents["truth"] = "what was planted"
        for part, path in paths.items():
            click.echo(f"Wrote {path}: {contents[part]}", err=True)

    options: list[click.Parameter] = [
        click.Option(
            ["-o", "--output"],
            type=click.Path(path_type=Path),
            metavar="FILE",
            required=True,
            help="File to write; its suffix sets the format.",
        ),
        *map(_option, family.parameters),
        click.Option(["--quiet"], is_flag=True, help="Do not list the files written."),
    ]
    return click.Command(name, callback=run, params=options, help=family.summary, short_help=family.summary)


generate_command = click.Group(
    "generate",
    [_command(name, family) for name, family in FAMILIES.items()],
    help="Make a seeded problem of one family.",
    subcommand_metavar="FAMILY -o FILE [OPTIONS]",
)
