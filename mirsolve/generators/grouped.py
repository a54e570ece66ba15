"""Bags from a table of labelled rows, by the protocol of the census study of Chauhan et al. (2024), section 6.2."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Ints, offsets_from_sizes
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table, encode_features
from mirsolve.data.tables.cells import missing_cells, read_columns, refuse_missing
from mirsolve.data.tables.roles import Column, Columns, Roles, assign_roles, find_columns
from mirsolve.generators.assembly import HELD_OUT_SPLITS, Layout, injective_bags, single_instances


def grouped(
    *,
    table: pd.DataFrame,
    label: Column,
    group: Columns | None,
    features: Columns | None,
    ignore: Columns | None,
    categorical: Columns | None,
    drop_incomplete: bool,
    size: int,
    min_group: int,
    held_out: float,
    seed: int,
) -> dict[str, Problem]:
    """Training bags whose rows agree on the `group` columns, and rows that are in no bag for validation and testing."""
    source = Table.from_frame(table)
    keys = {column: source.texts(column) for column in find_columns(source, group, "--group")}
    roles = _roles(source, set(keys), label=label, features=features, ignore=ignore, categorical=categorical)
    values = read_columns(
        source,
        [roles.label, *roles.features],
        numeric={roles.label: "A label must be a number: correct it, or choose another --label."},
        words=roles.categorical - {roles.label},
    )
    missing = {column: missing_cells(cells) for column, cells in (keys | values).items()}
    if not drop_incomplete:
        refuse_missing(source, missing, "Fill it in, or add --drop-incomplete to leave such rows out.")
    labels = np.asarray(values.pop(roles.label))

    groups = pd.DataFrame(keys).groupby(list(keys)).ngroup().to_numpy() if keys else np.zeros(len(table), np.int64)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(~np.logical_or.reduce(list(missing.values()))))
    rows = rows[np.bincount(groups[rows])[groups[rows]] >= min_group]
    count = int(held_out * len(rows))
    layout = _bags_within_groups(rows[2 * count :], groups, size, rng)

    # One matrix for all the splits gives them the same one-hot columns.
    ordered = np.concatenate([rows[: 2 * count], layout.members])
    matrix, names, levels = encode_features(source, values, ordered, roles.chosen)
    splits = {"train": layout.problem(matrix[2 * count :], labels[layout.members[layout.primaries]])}
    if count:
        for name, part in zip(HELD_OUT_SPLITS, (slice(count), slice(count, 2 * count)), strict=True):
            splits[name] = single_instances(matrix[part], labels[rows[part]])
    return {name: replace(split, feature_names=names, levels=levels) for name, split in splits.items()}


def _roles(source: Table, group_columns: set[int], *, label: Column, **columns: Columns | None) -> Roles:
    # The table has no bags yet, so a blank column takes that role. No option may reach it by its number.
    for option, wanted in {"label": label, **columns}.items():
        find_columns(source, wanted, f"--{option}")
    with_bags = replace(
        source,
        header=source.header and [*source.header, ""],
        columns=[*source.columns, pd.Series("", index=source.places)],
        defaults={"bag": len(source.columns), "ignore": group_columns},
    )
    roles = assign_roles(with_bags, label=label, bag=None, instance=None, **columns)
    if roles.label in group_columns:
        raise InputError("Rows that agree on the label leave nothing to learn. Keep the label out of --group.")
    return roles


def _bags_within_groups(rows: Ints, groups: Ints, size: int, rng: np.random.Generator) -> Layout:
    """For each group of s rows, s // size bags that are drawn independently, and so overlap."""
    rows = rows[np.argsort(groups[rows], kind="stable")]
    counts = np.bincount(groups[rows])
    starts = offsets_from_sizes(counts)
    if counts.max(initial=0) < size:
        raise InputError(
            f"No group has {size} complete rows left for a bag. Lower --size, --min-group or --held-out, or name "
            "fewer columns in --group."
        )
    owners = rng.permutation(np.repeat(np.arange(len(counts)), counts // size))

    def draw(bags: Ints) -> Ints:
        return rows[np.array([starts[own] + rng.choice(counts[own], size, replace=False) for own in owners[bags]])]

    return injective_bags(draw, len(owners), size, rng)
