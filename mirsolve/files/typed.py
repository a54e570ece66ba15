"""Tables from formats that give each column a type."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from mirsolve.data.tables import Table
from mirsolve.data.tables.table import counted_rows, is_text, listing, tidy_text


def typed_table(source: str, names: Sequence[str], columns: list[pd.Series], **details: Any) -> Table:
    """Codes such as 10001 that are typed as text stay categorical, unless the file types nothing as a number."""
    defaults: Mapping[str, Any] = details.pop("defaults", {})
    has_numbers = any(cells.dtype.kind in "iuf" for cells in columns)
    codes = [column for column, cells in enumerate(columns) if has_numbers and _holds_codes(cells)]
    defaults = {**defaults, "categorical": [*codes, *details.get("value_labels", ())]}
    return Table(source, names, columns, counted_rows(len(columns[0]) if columns else 0), defaults=defaults, **details)


def _holds_codes(cells: pd.Series) -> bool:
    return is_text(cells) and all(part.dropna().str.fullmatch("[0-9]*").all() for part in (cells.iloc[:32], cells))


def with_declarations(table: Table, levels: Mapping[int, Sequence[str] | None]) -> Table:
    """Make the declared columns categorical, and unusable if they hold a level that is not among those declared.

    None declares text of any value. A column of the levels 0 and 1 is one numeric feature.
    """
    faults = {}
    for column, declared in levels.items():
        if declared is not None:
            strays = ~table.texts(column).isin(["", "?", *map(tidy_text, declared)]).to_numpy(dtype=bool)
            if strays.any() and column not in (table.defaults.get("bag"), table.defaults.get("instance")):
                row = int(strays.argmax())
                fault = f"{table.cell(row, column)} is not among the declared levels {listing(declared)}."
                faults[column] = row, f"{fault} Correct it, or declare it."
    categorical = [column for column, declared in levels.items() if declared is None or set(declared) - {"0", "1"}]
    return replace(table, defaults={**table.defaults, "categorical": categorical}, faults=faults)
