"""The columns that a record linker adds to its pairs. They say how a link was found, and predict no label."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Ints
from mirsolve.data.tables.cells import Values
from mirsolve.data.tables.ids import fixes
from mirsolve.data.tables.left_out import LOG
from mirsolve.data.tables.table import INDEX_LEVEL, Table, listing

_SCORES = ("match_weight", "match_probability")
# Fewer pairs could agree by chance.
_FEWEST_PAIRS = 10
_SAMPLED_PAIRS = 20_000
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


def other_side(table: Table, bag: int) -> int | None:
    """The column that names the second record of a pair as the bag column names the first."""
    if bag < 2 and table.names[:2] == ["", ""]:
        return 1 - bag
    for first, second in (("_l", "_r"), ("_1", "_2"), ("_a", "_b"), ("_left", "_right"), ("level_0", "level_1")):
        for ours, theirs in ((first, second), (second, first)):
            name = table.names[bag].removesuffix(ours) + theirs
            if table.names[bag].endswith(ours) and name in table.names:
                return table.names.index(name)
    return None


def comparison_columns(
    table: Table, taken: Mapping[str, int], values: Mapping[int, Values], chosen: Collection[int]
) -> dict[int, str]:
    """The similarities of a recordlinkage table, each with the reason why it is no feature.

    They have names of the user's choosing, but lie from 0 to 1, and go with neither record of a pair.
    """
    bag, other = taken["bag"], other_side(table, taken["bag"])
    instance = taken.get("instance", other)
    sample = {column: cells[:_SAMPLED_PAIRS] for column, cells in values.items() if column not in taken.values()}
    numbers = {column: cells for column, cells in sample.items() if isinstance(cells, np.ndarray)}
    shares = [column for column, cells in numbers.items() if not ((cells < 0) | (cells > 1)).any()]
    shares = [column for column in shares if column not in chosen and not table.names[column].endswith(("_l", "_r"))]
    if instance is None or not shares:
        return {}
    bags, instances = (pd.factorize(table.columns[side].iloc[:_SAMPLED_PAIRS])[0] + 1 for side in (bag, instance))
    codes = {column: pd.factorize(cells)[0] for column, cells in sample.items()}
    varying = {column for column in sample if not _goes_with(bags, codes[column])}
    of_instance = {column for column in varying if _goes_with(instances, codes[column])}
    found = [column for column in shares if column in varying - of_instance]
    repeats = len(instances) - instances.max()
    unsure = [column for column in shares if column in of_instance and repeats < min(_FEWEST_PAIRS, len(bags) / 4)]
    if unsure and instance == other:
        raise table.doubt_error(unsure[0], "the values lie from 0 to 1, as those of a linker's comparison do")
    indexed = table.doubts.get(bag) == table.doubts.get(instance) == INDEX_LEVEL
    marked = instance == other or "score" in taken
    # Unless some feature goes with the instance, the ids may be mere positions in the bags.
    if not (of_instance and (marked or indexed)):
        found, unsure = [], found if of_instance or marked else []
    if unsure:
        note = "%s: %s may be a linker's comparisons, but are used as features. Settle it with --ignore or --features."
        LOG.warning(note, table.source, listing([table.names[column] for column in unsure]))
    # All pairs agree in what they were blocked on.
    found += [column for column in shares if found and (numbers[column] == 1).all()]
    return dict.fromkeys(sorted(found), "a linker's comparison of the pair")


def _goes_with(ids: Ints, codes: Ints) -> bool:
    """Missing cells, whose code is -1, say nothing."""
    return not (filled := codes >= 0).any() or fixes(ids[filled], codes[filled])
