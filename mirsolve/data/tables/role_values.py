"""The values of the columns with a role: a bag's label and weight, and a row's cost, score and known link."""

import numpy as np
from numpy.typing import NDArray

from mirsolve.base.arrays import Flags, Floats, Ints
from mirsolve.data.tables.numbers import MISSING
from mirsolve.data.tables.table import Table

# What to tell a user whose column holds a word, for each role that takes numbers.
NUMERIC_ROLES = {
    "label": "A label must be a number: code classes as 0 and 1, or choose another --label.",
    "weight": "Give each bag a weight of 0 or more, or choose another --weight.",
    "cost": "Give each row a cost of 0 or more, or choose another --cost.",
    "score": "Give each row a match probability from 0 to 1, or choose another --score.",
}
_TRUE, _FALSE = r"(?i:true|t|yes|y|1(\.0*)?)", r"(?i:false|f|no|n|0(\.0*)?)"


def refuse_out_of_range(table: Table, role: str, column: int, numbers: Floats) -> None:
    wrong = (numbers < 0) | (numbers > (1 if role == "score" else np.inf))
    if role != "label" and wrong.any():
        row = int(wrong.argmax())
        fault = "negative" if numbers[row] < 0 else "above 1"
        raise table.error(row, column, f"{table.cell(row, column)} is {fault}. {NUMERIC_ROLES[role]}")


def bag_numbers(table: Table, role: str, column: int, bag: int, numbers: Floats, codes: Ints) -> tuple[Floats, Flags]:
    """Each bag's one value, or NaN, and the rows that have lost theirs. Rows with the code -1 are in no bag."""
    filled = np.flatnonzero(~np.isnan(numbers) & (codes >= 0))
    firsts = np.full(codes.max() + 2, len(codes))
    np.minimum.at(firsts, codes[filled], filled)
    values = np.append(numbers, np.nan)[firsts]
    if len(clashes := filled[numbers[filled] != values[codes[filled]]]):
        row = clashes[0]
        first = firsts[codes[row]]
        raise table.error(
            row,
            column,
            f"bag {table.cell(row, bag)} has the {role} {table.cell(row, column)} here and "
            f"{table.cell(first, column)} on {table.place(first)}. Give each bag one {role}.",
        )
    # NA, or a row with too few cells, is a fault if the table otherwise repeats the value on a bag's rows.
    blank = np.isnan(numbers)
    if not blank.any() or np.bincount(codes[filled], minlength=1).max() < 2:
        return values, np.zeros_like(blank)
    suspect = (table.texts(column) != "").to_numpy(dtype=bool)
    return values, blank & (suspect if table.cut_short is None else suspect | table.cut_short)


def known_links(table: Table, column: int, bag: int, codes: Ints) -> NDArray[np.int8]:
    """1 for a known primary, 0 for a row known not to be one, and -1 where it is open."""
    texts = table.texts(column, labelled=False)
    true, false, blank = (texts.str.fullmatch(form).to_numpy(dtype=bool) for form in (_TRUE, _FALSE, MISSING))
    if (strays := ~(true | false | blank)).any():
        row = int(strays.argmax())
        remedy = "Write true for a known primary, false for a row that is not, and nothing where it is open."
        raise table.error(row, column, f"{table.cell(row, column)} is neither true nor false. {remedy}")
    primaries = np.flatnonzero(true & (codes >= 0))
    if len(seconds := np.delete(primaries, np.unique(codes[primaries], return_index=True)[1])):
        row = seconds[0]
        first = primaries[(codes[primaries] == codes[row]).argmax()]
        raise table.error(
            row,
            column,
            f"bag {table.cell(row, bag)} has a known primary here and on {table.place(first)}. A bag has one: mark "
            "the other false, or leave both open.",
        )
    return np.where(blank, -1, true).astype(np.int8)
