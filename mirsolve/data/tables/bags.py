"""Rows to bags. Bags keep the order in which they first appear, and rows their order within a bag."""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Flags, Floats, Ints, offsets_from_sizes
from mirsolve.base.errors import InputError
from mirsolve.data.tables.cells import Values, missing_cells, read_columns, refuse_missing
from mirsolve.data.tables.features import encode_features
from mirsolve.data.tables.ids import refuse_bag_names
from mirsolve.data.tables.numbers import is_number
from mirsolve.data.tables.roles import Roles, assign_roles
from mirsolve.data.tables.table import Table

_REMEDY = "Fill it in, or add --drop-incomplete to leave such rows out."


def problem_fields(table: Table, *, drop_incomplete: bool = False, **columns: Any) -> dict[str, Any]:
    """The fields of the `Problem` that a table holds. `columns` are the options of `assign_roles`."""
    roles = assign_roles(table, **columns)
    _refuse_second_header(table, roles)
    values = read_columns(
        table,
        [roles.label, *roles.features],
        numeric={roles.label: "A label must be a number: code classes as 0 and 1, or choose another --label."},
        words=roles.categorical - {roles.label},
    )
    row_labels = np.asarray(values.pop(roles.label))
    ids = {column: table.texts(column) for column in (roles.bag, roles.instance) if column is not None}
    missing = {column: missing_cells(cells) for column, cells in (ids | values).items()}
    codes, bag_ids = pd.factorize(ids[roles.bag])
    _refuse_total_row(table, roles, bag_ids[codes[-1]], values)

    labelled = np.flatnonzero(~np.isnan(row_labels) & ~missing[roles.bag])
    labels = _bag_labels(table, roles, codes, row_labels, labelled)
    missing[roles.label] = _lost_labels(table, roles, row_labels, codes[labelled])
    unlabelled = np.isnan(labels)[codes]
    if not drop_incomplete:
        if missing[roles.bag].any():
            row = int(missing[roles.bag].argmax())
            raise table.error(row, roles.bag, f"the cell is empty, and every row needs its bag's id. {_REMEDY}")
        if unlabelled.any():
            row = int(unlabelled.argmax())
            found = "" if table.cell(row, roles.label) == "''" else f", only {table.cell(row, roles.label)}"
            raise table.error(row, roles.label, f"bag {table.cell(row, roles.bag)} has no label{found}. {_REMEDY}")
        refuse_missing(table, missing, _REMEDY)
    rows = np.flatnonzero(~reduce(np.logical_or, missing.values(), unlabelled))
    if not len(rows):
        refuse_missing(table, {column: cells for column, cells in missing.items() if cells.all()}, _REMEDY)
        raise InputError(f"{table.source}: no row is complete and labelled. Fill in cells, or --ignore a column.")

    # Sorting one key for bag and row is much faster than a stable sort by bag.
    rows = np.sort(codes[rows] * len(codes) + rows) % len(codes)
    sizes = np.bincount(codes[rows], minlength=len(bag_ids))
    refuse_bag_names(table, values, rows, codes[rows], roles.chosen)
    features, feature_names, levels = encode_features(table, values, rows, roles.chosen)
    return {
        "features": features,
        "offsets": offsets_from_sizes(sizes[sizes > 0]),
        "labels": labels[sizes > 0],
        "feature_names": feature_names,
        "bag_ids": bag_ids.to_numpy(dtype=object)[sizes > 0],
        "instance_ids": None if roles.instance is None else ids[roles.instance].take(rows).to_numpy(dtype=object),
        "levels": levels,
    }


def _bag_labels(table: Table, roles: Roles, codes: Ints, row_labels: Floats, labelled: Ints) -> Floats:
    """Each bag's label, or NaN where it has none."""
    firsts = np.full(codes.max() + 1, len(codes))
    np.minimum.at(firsts, codes[labelled], labelled)
    labels = np.append(row_labels, np.nan)[firsts]
    clashes = labelled[row_labels[labelled] != labels[codes[labelled]]]
    if len(clashes):
        row = clashes[0]
        first = firsts[codes[row]]
        raise table.error(
            row,
            roles.label,
            f"bag {table.cell(row, roles.bag)} has the label {table.cell(row, roles.label)} here and "
            f"{table.cell(first, roles.label)} on {table.place(first)}. Give each bag one label.",
        )
    return labels


def _lost_labels(table: Table, roles: Roles, row_labels: Floats, labelled_codes: Ints) -> Flags:
    """Rows with NA for a label, or too few cells, which are faults if the table otherwise repeats its labels."""
    blank = np.isnan(row_labels)
    if not blank.any() or np.bincount(labelled_codes, minlength=1).max() < 2:
        return np.zeros_like(blank)
    suspect = (table.texts(roles.label) != "").to_numpy(dtype=bool)
    return blank & (suspect if table.cut_short is None else suspect | table.cut_short)


def _refuse_second_header(table: Table, roles: Roles) -> None:
    if table.header is not None and table.columns[roles.label].dtype.kind not in "biuf":
        repeats = (table.texts(roles.label) == table.names[roles.label]).to_numpy(dtype=bool)
        if repeats.any() and not is_number(table.names[roles.label]):
            fault = "the header is repeated here. Remove the row, and check that the two parts use different bag ids."
            raise table.error(int(repeats.argmax()), roles.label, fault)


def _refuse_total_row(table: Table, roles: Roles, last_bag: str, values: dict[int, Values]) -> None:
    if last_bag.lower().rstrip(":s") not in ("total", "grand total", "sum") or len(table.places) < 3:
        return
    for numbers in values.values():
        if isinstance(numbers, np.ndarray) and numbers[-1] and np.isclose(numbers[:-1].sum(), numbers[-1], rtol=1e-3):
            raise table.error(-1, roles.bag, f"the row {last_bag!r} adds up the rows above it. Remove it.")
