"""`mirsolve info`."""

from __future__ import annotations

import json
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

from mirsolve.cli.reading import reading_options

if TYPE_CHECKING:
    from mirsolve.data.problem import Problem

_FEATURES_SHOWN = 20


@click.command("info")
@click.argument("file")
@reading_options
@click.option("--json", "as_json", is_flag=True, help="Print the description as JSON.")
def info_command(file: str, reading: dict[str, Any], as_json: bool) -> None:
    """Describe a problem, as mirsolve reads it."""
    from mirsolve.files import read

    facts = _facts(read(file, **reading))
    click.echo(json.dumps(facts, indent=2) if as_json else "\n".join(_lines(facts)))


def _facts(problem: Problem) -> dict[str, Any]:
    import pandas as pd

    from mirsolve.base.arrays import bag_of_rows
    from mirsolve.data.problem import NOT_PRIMARY, OPEN, PRIMARY

    distinct = shared = None
    if problem.instance_ids is not None:
        bag_counts = pd.Series(bag_of_rows(problem.offsets)).groupby(problem.instance_ids, sort=False).nunique()
        distinct, shared = len(bag_counts), int((bag_counts > 1).sum())
    kinds = {"primary": PRIMARY, "not_primary": NOT_PRIMARY, "open": OPEN}
    features = problem.features
    ranges = zip(problem.feature_names, features.min(axis=0), features.mean(axis=0), features.max(axis=0), strict=True)
    return {
        "bags": problem.n_bags,
        "rows": problem.n_rows,
        "features": problem.n_features,
        "bag_size": _range(problem.sizes),
        "label": _spread(problem.labels.min(), problem.labels.mean(), problem.labels.max())
        | {"std": float(problem.labels.std())},
        "distinct_instances": distinct,
        "shared_instances": shared,
        "costs": _range(problem.costs),
        "scores": _range(problem.scores),
        "weights": _range(problem.weights),
        "known": None
        if problem.known is None
        else {kind: int((problem.known == code).sum()) for kind, code in kinds.items()},
        "left_out": dict(problem.left_out),
        "planted_truth": problem.truth is not None,
        "levels": dict(problem.levels),
        "feature_ranges": {name: _spread(*values) for name, *values in ranges},
    }


def _range(values: Any) -> dict[str, float] | None:
    return None if values is None else _spread(values.min(), values.mean(), values.max())


def _spread(least: Any, mean: Any, most: Any) -> dict[str, float]:
    return {"min": least.item(), "mean": mean.item(), "max": most.item()}


def _lines(facts: dict[str, Any]) -> list[str]:
    from mirsolve.base.text import text_table
    from mirsolve.data.tables.left_out import describe_left_out

    span = "{min:.6g} to {max:.6g}, mean {mean:.6g}".format_map
    known = "known      {primary:,} primary, {not_primary:,} not primary, {open:,} open".format_map
    instances = "no ids"
    if facts["distinct_instances"] is not None:
        instances = f"{facts['distinct_instances']:,} distinct, {facts['shared_instances']:,} in more than one bag"
    lines = [
        f"bags       {facts['bags']:,}, of size {span(facts['bag_size'])}",
        f"rows       {facts['rows']:,}",
        f"instances  {instances}",
        f"labels     {span(facts['label'])}, standard deviation {facts['label']['std']:.6g}",
        *(f"{name:<11}{span(facts[name])}" for name in ("weights", "costs", "scores") if facts[name]),
        *([known(facts["known"])] if facts["known"] else []),
        *(f"left out   {phrase}" for phrase in describe_left_out(facts["left_out"])),
        *(["truth      planted"] if facts["planted_truth"] else []),
        f"features   {facts['features']:,}",
    ]
    rows = [
        (name, span(spread) if spread["min"] < spread["max"] else f"always {spread['min']:.6g}")
        for name, spread in list(facts["feature_ranges"].items())[:_FEATURES_SHOWN]
    ]
    lines.append(indent(text_table(rows, names=2), "  "))
    if facts["features"] > len(rows):
        lines.append(f"  and {facts['features'] - len(rows):,} more, which --json lists")
    return lines
