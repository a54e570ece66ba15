"""Which column of a table is the bag, the label, the instance id or a feature."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mirsolve.base.errors import InputError
from mirsolve.data.tables.linkage import linker_columns, other_side
from mirsolve.data.tables.table import ROLE_MARK, ROLES, Table, listing

Column = str | int
Columns = Column | Iterable[Column]
COLUMN_LISTS = ("features", "ignore", "categorical")
COLUMN_OPTIONS = (*ROLES, *COLUMN_LISTS)


@dataclass(frozen=True)
class Roles:
    """Columns by position. `features` holds those in `chosen`, which the user asked for, or else all that are left."""

    taken: dict[str, int]
    features: list[int]
    chosen: set[int]
    categorical: set[int]
    left_out: dict[int, str]

    @property
    def bag(self) -> int:
        return self.taken["bag"]

    @property
    def label(self) -> int:
        return self.taken["label"]

    @property
    def instance(self) -> int | None:
        return self.taken.get("instance")


def assign_roles(
    table: Table,
    *,
    features: Columns | None = None,
    ignore: Columns | None = None,
    categorical: Columns | None = None,
    **given: Any,
) -> Roles:
    """`given` holds the column that the user has named for each of `ROLES`."""
    chosen, ignored = find_columns(table, features, "--features"), set(find_columns(table, ignore, "--ignore"))
    words = find_columns(table, categorical, "--categorical")
    taken = {role: _find_column(table, name, f"--{role}") for role, name in given.items() if name is not None}
    for role in ROLES:
        if role not in taken:
            column = table.defaults.get(role)
            if column is None and role in ("bag", "label", "instance") and f"{ROLE_MARK}label" not in table.names:
                column = table.find_in_any_case(role)
            if column is not None and column not in {*taken.values(), *chosen, *ignored}:
                taken[role] = column
    _check_roles(table, taken, chosen)

    left_out: dict[int, str] = {}
    if chosen:
        kept = [column for column in chosen if column not in ignored]
    else:
        unused = {*taken.values(), *ignored, *table.defaults.get("ignore", ()), *table.defaults.get("labels", ())}
        kept = [column for column in range(len(table.columns)) if column not in unused and not is_filler(table, column)]
        unasked = set(kept) - set(words)
        left_out = {column: table.left_out[column] for column in table.left_out if column in unasked}
        left_out |= linker_columns(table, unasked)
        kept = [column for column in kept if column not in left_out]
        other = other_side(table, taken["bag"])
        for column in sorted(unasked - set(left_out)):
            if column in table.doubts or column == other:
                doubt = table.doubts.get(column, "beside the bag's id, the name suggests an id")
                raise table.doubt_error(column, doubt)
    if not kept:
        others = f" The columns {listing([table.names[column] for column in left_out])} are none." if left_out else ""
        raise table.header_error(
            f"no column is left to be a feature.{others} Give at least one besides the bag and the label."
        )
    for column in kept:
        if not table.names[column]:
            row = int((table.texts(column) != "").argmax())
            raise table.error(
                row,
                column,
                f"{table.cell(row, column)} stands in a column with no name. Name the column in the header, remove "
                f"the cell, or add --ignore {column + 1}.",
            )
    return Roles(taken, kept, {*chosen, *words}, {*words, *table.defaults.get("categorical", ())}, left_out)


def find_columns(table: Table, wanted: Columns | None, option: str) -> list[int]:
    """Positions for names, numbers from 1, ranges such as 3-8, and lists of these with or without commas."""
    found: list[int] = []
    for item in as_list(wanted):
        for part in [str(item)] if table.find(str(item).strip()) is not None else str(item).split(","):
            ends = re.fullmatch(r"(\d+)-(\d+)", part.strip())
            if ends and table.find(ends[0]) is None:
                first, last = sorted(_numbered_column(table, end, option) for end in ends.groups())
                found += range(first, last + 1)
            elif part.strip():
                found.append(_find_column(table, part, option))
    return list(dict.fromkeys(found))


def as_list(wanted: Columns | None) -> list[Column]:
    if wanted is None:
        return []
    return list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]


def is_filler(table: Table, column: int) -> bool:
    """Whether a column has no name and is empty, or is the row index that pandas and R put first."""
    if table.names[column]:
        return False
    texts = table.texts(column)
    leading = all(not name or name.lower() == "index" for name in table.names[:column])
    return bool((texts == "").all() or (leading and not texts.str.fullmatch(r"-?\d+[.,]\d\d+").any()))


def _find_column(table: Table, wanted: Column, option: str) -> int:
    name = str(wanted).strip()
    for spelling in (name, ROLE_MARK + name):
        if (column := table.find(spelling)) is not None:
            return column
    # pandas writes the levels of an unnamed MultiIndex first, without names.
    if name in ("level_0", "level_1") and table.names[:2] == ["", ""]:
        return int(name[-1])
    if name.isdecimal():
        return _numbered_column(table, name, option)
    raise table.header_error(f"{option} names {name!r}, but there is no such column. {_columns_found(table)}")


def _numbered_column(table: Table, number: str, option: str) -> int:
    if len(number) > 9 or not 1 <= int(number) <= len(table.columns):
        raise table.header_error(
            f"{option} asks for column {number}. Columns are numbered from 1 to {len(table.columns)}."
        )
    return int(number) - 1


def _check_roles(table: Table, taken: dict[str, int], chosen: list[int]) -> None:
    if missing := [role for role in ("bag", "label") if role not in taken]:
        options = " and ".join(f"--{role}" for role in missing)
        if candidates := table.defaults.get("labels"):
            names = listing([table.names[column] for column in candidates], most=40)
            raise table.header_error(f"there are several label columns: {names}. Choose one with --label.")
        raise table.header_error(
            f"there is no {' or '.join(missing)} column. {_columns_found(table)} Choose with {options}."
        )
    uses: dict[int, str] = dict.fromkeys(chosen, "a feature")
    for role, column in taken.items():
        if column in uses:
            raise InputError(
                f"{table.source}: column {table.option_name(column)} cannot be both {uses[column]} and the {role}. "
                "Give each column one role."
            )
        uses[column] = f"the {role}"


def _columns_found(table: Table) -> str:
    if table.header is None:
        return f"There is no header, so columns go by number, from 1 to {len(table.columns)}."
    return f"The columns are {listing([name for name in table.names if name])}."
