"""The columns that a record linker adds to its pairs. They say how a link was found, and predict no label."""

import re
from collections.abc import Collection

import pandas as pd

from mirsolve.data.tables.table import Table

_SCORES = ("match_weight", "match_probability")
# Fewer pairs could agree by chance.
_FEWEST_PAIRS = 10
_BOOKKEEPING = re.compile(r"match_(weight|probability|key)|source_dataset(_[lr])?|(gamma|bf|mw|tf)_.+")


def linker_columns(table: Table, columns: Collection[int]) -> dict[int, str]:
    """Those of `columns` that are no features if the table is Splink's, each with the reason."""
    names = {name.lower(): column for column, name in enumerate(table.names)}
    stems = [name[:-2] for name in names if name.endswith("_l") and f"{name[:-2]}_r" in names]
    if not names.keys() & _SCORES and not (stems and any(name.startswith("gamma_") for name in names)):
        return {}
    found = {column: "the linker's own" for name, column in names.items() if _BOOKKEEPING.fullmatch(name)}
    rules = table.texts(names["match_key"]) if "match_key" in names else None
    for stem in stems:
        pair = [column for column in (names[f"{stem}_l"], names[f"{stem}_r"]) if column not in found]
        if not set(pair) & set(columns) or len(pair) < 2:
            continue
        left, right = map(table.texts, pair)
        if f"gamma_{stem}" in names or _is_blocking_key(left == right, rules):
            found |= dict.fromkeys(pair, "compared by the linker")
        # Splink gives each side a column, although only one file may have it.
        found |= {column: "empty" for column, cells in zip(pair, (left, right), strict=True) if (cells == "").all()}
    return {column: reason for column, reason in sorted(found.items()) if column in columns}


def _is_blocking_key(agree: pd.Series, rules: pd.Series | None) -> bool:
    """Whether two sides agree in all pairs, or in all that one blocking rule has proposed."""
    if rules is None or agree.all():
        return bool(agree.all())
    by_rule = agree.groupby(rules)
    return bool((by_rule.all() & (by_rule.size() >= _FEWEST_PAIRS)).any())


def other_side_ids(table: Table, bag: int) -> list[int]:
    """Columns that name the second record of a pair as the bag column names the first."""
    for first, second in (("_l", "_r"), ("_1", "_2"), ("_a", "_b"), ("_left", "_right"), ("level_0", "level_1")):
        for ours, theirs in ((first, second), (second, first)):
            if (
                table.names[bag].endswith(ours)
                and (name := table.names[bag].removesuffix(ours) + theirs) in table.names
            ):
                return [table.names.index(name)]
    return []
