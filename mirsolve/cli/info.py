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

    distinct = shared = None
    if problem.instance_ids is not None:
        bag_counts = pd.Series(bag_of_rows(problem.offsets)).groupby(problem.instance_ids, sort=False).nunique()
        distinct, shared = len(bag_counts), int((bag_counts > 1).sum())
    features = problem.features
    ranges = zip(problem.feature_names, features.min(axis=0), features.mean(axis=0), features.max(axis=0), strict=True)
    return {
        "bags": problem.n_bags,
        "rows": problem.n_rows,
        "features": problem.n_features,
        "bag_size": _spread(problem.sizes.min(), problem.sizes.mean(), problem.sizes.max()),
        "label": _spread(problem.labels.min(), problem.labels.mean(), problem.labels.max())
        | {"std": float(problem.labels.std())},
        "distinct_instances": distinct,
        "shared_instances": shared,
        "planted_truth": problem.truth is not None,
        "levels": dict(problem.levels),
        "feature_ranges": {name: _spread(*values) for name, *values in ranges},
    }


def _spread(least: Any, mean: Any, most: Any) -> dict[str, float]:
    return {"min": least.item(), "mean": mean.item(), "max": most.item()}


def _lines(facts: dict[str, Any]) -> list[str]:
    from mirsolve.base.text import text_table

    span = "{min:.6g} to {max:.6g}, mean {mean:.6g}".format_map
    instances = "no ids"
    if facts["distinct_instances"] is not None:
        instances = f"{facts['distinct_instances']:,} distinct, {facts['shared_instances']:,} in more than one bag"
    lines = [
        f"bags       {facts['bags']:,}, of size {span(facts['bag_size'])}",
        f"rows       {facts['rows']:,}",
        f"instances  {instances}",
        f"labels     {span(facts['label'])}, standard deviation {facts['label']['std']:.6g}",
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
