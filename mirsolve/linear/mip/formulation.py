"""The rows of the big-M model. The back ends, the Pyomo model and exported files all take them from here.

The columns are a choice for each row of the bags, an error for each bag, and then the coefficients.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mirsolve.base.arrays import Floats, Ints, bag_of_rows
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.engine.bags import Bags
from mirsolve.engine.milp.program import Program, Rows, stacked

MOST_ROWS = 100_000
MOST_ENTRIES = 1_000_000
# A binary that is off by the solver's tolerance frees M times as much error, and larger rows mislead its LP.
LARGEST_M = 1e4


class Box(NamedTuple):
    lower: Floats
    upper: Floats

    @property
    def middle(self) -> Floats:
        return (self.lower + self.upper) / 2

    @property
    def half(self) -> Floats:
        return (self.upper - self.lower) / 2


def check_size(problem: Problem) -> None:
    if problem.n_rows > MOST_ROWS or problem.features.size > MOST_ENTRIES:
        raise InputError(
            f"{problem.n_rows:,} rows of {problem.n_features:,} features are too many for a MIP, which takes up to "
            f"{MOST_ROWS:,} rows and {MOST_ENTRIES:,} feature values. Use fewer bags, or solve with --method auto."
        )


def _membership(groups: Ints, count: int) -> sparse.csr_array:
    """A line for each group, with a 1 for each of its members."""
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (count, len(groups)))


def one_primary_rows(bags: Bags) -> Rows:
    return Rows.of(_membership(bag_of_rows(bags.offsets), bags.n_bags), 1.0, 1.0)


def one_bag_rows(bags: Bags) -> Rows:
    """A row for each instance that several bags list. There are none unless the problem is injective."""
    listings = np.bincount(bags.instances)
    return Rows.of(_membership(bags.instances, len(listings))[np.flatnonzero(listings > 1)], -np.inf, 1.0)


def error_rows(offsets: Ints, labels: Floats, features: Floats, big_m: Floats) -> Rows:
    """error >= label - features . beta - M (1 - choice) for each row. Negated data give the other side."""
    errors = _membership(bag_of_rows(offsets), len(offsets) - 1).T
    return Rows.of(sparse.hstack([sparse.diags_array(-big_m), errors, sparse.csr_array(features)]), labels - big_m)


def big_ms(bags: Bags, box: Box) -> Floats:
    """(2, rows): how far each row's residual can rise above 0 in the box, and how far it can fall below."""
    residuals, reaches = bags.residuals(box.middle), np.abs(bags.features) @ box.half
    return np.maximum([reaches + residuals, reaches - residuals], 0.0)


def box_program(bags: Bags, box: Box, primaries: Ints | None = None) -> Program:
    """The model for the coefficients ``box.middle + box.half * position``, with each position in [-1, 1].

    Rows that would need more than LARGEST_M are scaled down to it. Their error may then be understated, so the
    program is a relaxation, and its bounds still hold. With `primaries`, the choices are fixed and no M is needed.
    """
    count, bag_count = len(bags.features), bags.n_bags
    choices, errors, positions = np.split(np.arange(count + bag_count + bags.width), [count, count + bag_count])
    if primaries is None:
        sides = big_ms(bags, box)
        shares = 1 / np.maximum(sides.max(axis=0) / LARGEST_M, 1.0)
        sides *= shares
        largest_errors = np.maximum.reduceat(sides.max(axis=0), bags.offsets[:-1])
    else:
        sides, shares = np.zeros((2, count)), np.bincount(primaries, minlength=count).astype(np.float64)
        largest_errors = np.full(bag_count, np.inf)
    residuals, slopes = shares * bags.residuals(box.middle), shares[:, None] * bags.features * box.half
    families = [
        one_primary_rows(bags),
        one_bag_rows(bags),
        error_rows(bags.offsets, residuals, slopes, sides[0]),
        error_rows(bags.offsets, -residuals, -slopes, sides[1]),
    ]
    lower = np.append(np.zeros(count + bag_count), np.full(bags.width, -1.0))
    upper = np.concatenate([np.ones(count), largest_errors, np.ones(bags.width)])
    integer = np.arange(len(lower)) < count
    program = Program(stacked(families, len(lower)), lower, upper, integer, choices, errors, positions, errors)
    return program if primaries is None else program.with_fixed(choices, shares)
