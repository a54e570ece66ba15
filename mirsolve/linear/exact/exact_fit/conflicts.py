"""The least loss of equations that contradict each other, in exact arithmetic."""

from fractions import Fraction
from math import gcd

import numpy as np

from mirsolve.base.arrays import Floats

# One check gives up after about this many products of machine words.
MOST_WORK = 2_000_000
# An equation is a sparse row of integers. Its features have the keys from 0, and its multipliers those below LABEL.
LABEL = -1
Row = dict[int, int]


def conflict_loss(features: Floats, labels: Floats, power: int) -> Fraction:
    """A lower bound on the sum of |labels - features @ w| ** power over all real w; 0 if none is established.

    If multipliers c cancel the features, every model's residuals r have c . r = c . labels. Hölder's inequality
    turns that into a bound on r.
    """
    pivots: dict[int, Row] = {}
    work = 0
    for number, (values, label) in enumerate(zip(features, labels, strict=True)):
        row = _integer_row(values, label, number)
        while (column := max(row)) in pivots:
            work += len(row) * (16 + (row[column].bit_length() // 64) ** 2)
            if work > MOST_WORK:
                return Fraction(0)
            row = _eliminate(row, pivots[column], column)
        if column > LABEL:
            pivots[column] = row
        elif column == LABEL:
            mismatch = abs(row.pop(LABEL))
            if power == 1:
                return Fraction(mismatch, max(map(abs, row.values())))
            return Fraction(mismatch**2, sum(multiplier**2 for multiplier in row.values()))
    return Fraction(0)


def _integer_row(values: Floats, label: float, number: int) -> Row:
    columns = np.flatnonzero(values)
    entries = {LABEL - 1 - number: 1.0, LABEL: float(label)}
    entries.update(zip(columns.tolist(), values[columns].tolist(), strict=True))
    ratios = {key: value.as_integer_ratio() for key, value in entries.items() if value}
    # The denominators are powers of two, so the largest is a multiple of all.
    common = max(denominator for _, denominator in ratios.values())
    return {key: numerator * (common // denominator) for key, (numerator, denominator) in ratios.items()}


def _eliminate(row: Row, pivot: Row, column: int) -> Row:
    keep, take = pivot[column], row[column]
    combined = {key: keep * value for key, value in row.items()}
    for key, value in pivot.items():
        combined[key] = combined.get(key, 0) - take * value
    divisor = gcd(*combined.values())
    return {key: value // divisor for key, value in combined.items() if value}
