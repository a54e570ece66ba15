"""Refusing columns that are evidently ids or free text. As features they would fit the labels and mean nothing."""

import re
import unicodedata
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.errors import InputError
from mirsolve.data.tables.cells import Values
from mirsolve.data.tables.table import Table

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)([\W_]?[12]|[\W_]([lrabxy]|left|right))?|index|idx|row|row[\W_]?(id|no\.?|number)"
    r"|(bag|instance)id|#)|.*[a-z]I[Dd]"
)
# Up to this many words may be a category, however few the rows.
_FEW_LEVELS = 8


def is_id_name(name: str) -> bool:
    return _ID_NAME.fullmatch(name) is not None


def refuse_numeric_id(table: Table, column: int, numbers: Floats, rows: Ints) -> None:
    if is_id_name(table.names[column]):
        kept = numbers[rows]
        if (kept == np.round(kept)).all() and kept.max() > 1:
            raise _id_error(table, column, rows[0], "the name and the whole numbers suggest an id", "--features")


def refuse_id_or_text(
    table: Table, column: int, codes: Ints, words: pd.Index, rows: Ints, values: Mapping[int, Values]
) -> None:
    count = len(words)
    crowded = count == len(rows) > 3 or count > max(_FEW_LEVELS, len(rows) / 2) or count > max(100, len(rows) / 10)
    # A word that fixes every measurement names an instance, although instances recur.
    numbers = [found for found in values.values() if isinstance(found, np.ndarray)]
    naming = count > _FEW_LEVELS and len(numbers) > 1 and all(fixes(codes, found[rows]) for found in numbers)
    if crowded or naming or (count > 1 and is_id_name(table.names[column])):
        evidence = f"{count:,} different values in {len(rows):,} rows, such as {table.cell(rows[0], column)}"
        raise _id_error(table, column, rows[0], f"{evidence}, suggest an id or free text", "--categorical")
    _refuse_twins(table, column, codes, words, rows)


def refuse_bag_names(
    table: Table, values: Mapping[int, Values], rows: Ints, bags: Ints, chosen: Collection[int]
) -> None:
    """Refuse a column with a word of its own for each bag, which would fit any labels exactly."""
    for column, found in values.items():
        if column not in chosen and not isinstance(found, np.ndarray):
            codes, words = pd.factorize(found.take(rows))
            if len(words) > 3 and fixes(bags, codes) and fixes(codes, bags):
                evidence = f"each bag has a value of its own, such as {table.cell(rows[0], column)}, as with an id"
                raise _id_error(table, column, rows[0], evidence, "--categorical")


def fixes(codes: Ints, values: Ints | Floats) -> bool:
    """Whether rows with one code have one value."""
    examples = np.zeros(codes.max() + 1, dtype=values.dtype)
    examples[codes] = values
    return np.array_equal(examples[codes], values)


def _refuse_twins(table: Table, column: int, codes: Ints, words: pd.Index, rows: Ints) -> None:
    plain = pd.Index([" ".join(unicodedata.normalize("NFKC", word).casefold().rstrip(".").split()) for word in words])
    twins = np.flatnonzero(plain.duplicated())
    if len(twins):
        alike = np.flatnonzero(plain == plain[twins[0]])
        rare, *_, usual = alike[np.argsort(np.bincount(codes)[alike], kind="stable")]
        raise table.error(
            rows[(codes == rare).argmax()],
            column,
            f"{words[rare]!r} and {words[usual]!r} differ only in case, spacing or a full stop. Spell them alike, or "
            f"keep them apart with --categorical {table.option_name(column)}.",
        )


def _id_error(table: Table, column: int, row: int, evidence: str, override: str) -> InputError:
    name = table.option_name(column)
    return table.error(
        row,
        column,
        f"{evidence}. Add --ignore {name}, or --instance {name} if it identifies instances. "
        f"If it is a feature, name it in {override}.",
    )
