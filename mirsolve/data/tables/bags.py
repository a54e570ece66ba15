"""Rows to bags. Bags keep the order in which they first appear, and rows their order within a bag."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Flags, Ints, offsets_from_sizes
from mirsolve.base.errors import InputError
from mirsolve.data.id_types import id_types_of
from mirsolve.data.tables.cells import Values, missing_cells, read_columns, refuse_missing
from mirsolve.data.tables.features import encode_features
from mirsolve.data.tables.ids import is_id_name, refuse_bag_names
from mirsolve.data.tables.left_out import announce
from mirsolve.data.tables.linkage import comparison_columns
from mirsolve.data.tables.lists import holds_lists, may_hold_lists, unnest
from mirsolve.data.tables.numbers import is_number
from mirsolve.data.tables.role_values import NUMERIC_ROLES, bag_numbers, known_links, refuse_out_of_range
from mirsolve.data.tables.roles import Roles, assign_roles
from mirsolve.data.tables.table import Table

_REMEDY = "Fill it in, or add --drop-incomplete to leave such rows out."


def problem_fields(
    table: Table, *, drop_incomplete: bool = False, typed_ids: bool = False, **columns: Any
) -> dict[str, Any]:
    """The fields of the `Problem` that a table holds, which uses it up. `columns` are options of `assign_roles`."""
    table, roles = _instance_rows(table, columns)
    _refuse_second_header(table, roles)
    numeric = {role: column for role, column in roles.taken.items() if role in NUMERIC_ROLES}
    table.refuse_faults(roles.taken.values())
    values = read_columns(
        table,
        [*numeric.values(), *roles.features],
        numeric={column: NUMERIC_ROLES[role] for role, column in numeric.items()},
        words=roles.categorical - set(numeric.values()),
    )
    # A linker calls no column "bag", and what mirsolve wrote must come back whole.
    comparisons = {} if columns.get("bag") is None else comparison_columns(table, roles.taken, values, roles.chosen)
    values = {column: cells for column, cells in values.items() if column not in comparisons}
    ids = {column: table.texts(column) for column in (roles.bag, roles.instance) if column is not None}
    missing = {column: missing_cells(cells) for column, cells in (ids | values).items()}
    codes, bag_ids = pd.factorize(ids[roles.bag].mask(missing[roles.bag]))
    _refuse_missing_bag_ids(table, roles, codes, drop_incomplete)
    numbers = {role: np.asarray(values.pop(column)) for role, column in numeric.items()}
    _refuse_total_row(table, roles, ids[roles.bag].iloc[-1], values)

    incomplete = np.zeros(len(codes), dtype=bool)
    for role, column in numeric.items():
        refuse_out_of_range(table, role, column, numbers[role])
        if role in ("label", "weight"):
            numbers[role], missing[column] = bag_numbers(table, role, column, roles.bag, numbers[role], codes)
            incomplete |= np.isnan(numbers[role])[codes]
            if incomplete.any() and not drop_incomplete:
                row = int(incomplete.argmax())
                found = "" if table.cell(row, column) == "''" else f", only {table.cell(row, column)}"
                raise table.error(row, column, f"bag {table.cell(row, roles.bag)} has no {role}{found}. {_REMEDY}")
    if not drop_incomplete:
        refuse_missing(table, missing, _REMEDY)
    incomplete = reduce(np.logical_or, missing.values(), incomplete)
    known = known_links(table, roles.taken["known"], roles.bag, codes) if "known" in roles.taken else None
    if known is not None:
        # Without its known primary, a bag would be linked to a row that is known to be wrong.
        incomplete |= np.isin(codes, codes[incomplete & (known == 1)])
    rows = _rows_by_bag(table, codes, incomplete, missing)

    sizes = np.bincount(codes[rows], minlength=len(bag_ids))
    bags = np.flatnonzero(sizes)
    refuse_bag_names(table, values, rows, codes[rows], roles.chosen)
    table.discard(column for column, cells in values.items() if isinstance(cells, np.ndarray))
    features, feature_names, levels = encode_features(table, values, rows, roles.chosen)
    left_out = {
        "rows": len(codes) - len(rows),
        "bags": bag_ids[sizes == 0].tolist(),
        "columns": {table.names[column]: reason for column, reason in (roles.left_out | comparisons).items()},
    }
    left_out = {kind: what for kind, what in left_out.items() if what}
    announce(table.source, left_out)
    id_columns = {role: table.columns[column] for role, column in roles.taken.items() if column in ids and typed_ids}
    return {
        "features": features,
        "offsets": offsets_from_sizes(sizes[bags]),
        "labels": numbers["label"][bags],
        "feature_names": feature_names,
        "bag_ids": bag_ids.to_numpy(dtype=object)[bags],
        "instance_ids": None if roles.instance is None else ids[roles.instance].take(rows).to_numpy(dtype=object),
        "levels": levels,
        "costs": numbers["cost"][rows] if "cost" in numbers else None,
        "scores": numbers["score"][rows] if "score" in numbers else None,
        "weights": numbers["weight"][bags] if "weight" in numbers else None,
        "known": None if known is None else known[rows],
        "left_out": left_out,
        "id_types": id_types_of(**id_columns),
    }


def _instance_rows(table: Table, columns: dict[str, Any]) -> tuple[Table, Roles]:
    """The table with a row for each instance, and its roles."""
    no_ids = columns.get("bag") is None and "bag" not in table.defaults and table.find_in_any_case("bag") is None
    if no_ids and any(map(holds_lists, table.columns)) and not any(map(is_id_name, table.names)):
        numbers = pd.Series(range(1, len(table.places) + 1))
        table = replace(table, header=[*table.names, "bag"], columns=[*table.columns, numbers])
    roles = assign_roles(table, **columns)
    used = {*roles.taken.values(), *roles.features} - {roles.bag}
    plain_words = {column for column in roles.categorical if not holds_lists(table.columns[column])}
    nested = [column for column in sorted(used - plain_words) if may_hold_lists(table.columns[column])]
    if not nested:
        return table, roles
    table, vectors = unnest(table, nested, row_is_bag=table.texts(roles.bag).is_unique)
    for role, column in roles.taken.items():
        if column in vectors:
            raise table.header_error(f"the {role} column holds several values for an instance. Give it one.")
    return table, replace(roles, features=[part for column in roles.features for part in vectors.get(column, [column])])


def _rows_by_bag(table: Table, codes: Ints, incomplete: Flags, missing: dict[int, Flags]) -> Ints:
    rows = np.flatnonzero(~incomplete)
    if not len(rows):
        refuse_missing(table, {column: cells for column, cells in missing.items() if cells.all()}, _REMEDY)
        raise InputError(f"{table.source}: no row is complete and labelled. Fill in cells, or --ignore a column.")
    # Sorting one key for bag and row is much faster than a stable sort by bag.
    return np.sort(codes[rows] * len(codes) + rows) % len(codes)


def _refuse_missing_bag_ids(table: Table, roles: Roles, codes: Ints, drop_incomplete: bool) -> None:
    blank = codes < 0
    if not blank.any():
        return
    row = int(blank.argmax())
    # Merged cells, saved as text, name each bag on its first row only. Dropping the others would change the problem.
    if row > 0 and codes.max() + 1 == (~blank).sum() and blank.mean() > 0.2:
        fault = "the cell is empty, and no bag id recurs, as if each stood only on its bag's first row"
        raise table.error(row, roles.bag, f"{fault}. Fill the ids down, or remove rows that are in no bag.")
    if not drop_incomplete:
        raise table.error(row, roles.bag, f"the cell is empty, and every row needs its bag's id. {_REMEDY}")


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
