"""The rows of the big-M model. The back ends, the Pyomo model and exported files all take them from here.

The columns are a choice for each row of the bags, an error for each bag, and then the coefficients.
"""

import numpy as np
from scipy import sparse

from mirsolve.base.arrays import Floats, Ints, bag_of_rows
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.engine.bags import Bags
from mirsolve.engine.milp.program import Program, RowSet, stacked
from mirsolve.linear.exact.coefficients.enclosure import Box
from mirsolve.linear.presolve.whitening import ENTRY_ROUNDING

MOST_ROWS = 100_000
MOST_ENTRIES = 1_000_000
# A binary that is off by the solver's tolerance frees M times as much error, and larger rows mislead its LP.
LARGEST_M = 1e4


def check_size(problem: Problem) -> None:
    if problem.n_rows > MOST_ROWS or problem.features.size > MOST_ENTRIES:
        raise InputError(
            f"{problem.n_rows:,} rows of {problem.n_features:,} features are too many for a MIP, which takes up to "
            f"{MOST_ROWS:,} rows and {MOST_ENTRIES:,} feature values. Use fewer bags, or solve with --method auto."
        )


def _membership(groups: Ints, count: int) -> sparse.csr_array:
    """A line for each group, with a 1 for each of its members."""
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (count, len(groups)))


def one_primary_rows(offsets: Ints) -> RowSet:
    return RowSet.of(_membership(bag_of_rows(offsets), len(offsets) - 1), 1.0, 1.0)


def one_bag_rows(instances: Ints) -> RowSet:
    """A row for each instance that several bags list. There are none unless the problem is injective."""
    listings = np.bincount(instances)
    return RowSet.of(_membership(instances, len(listings))[np.flatnonzero(listings > 1)], -np.inf, 1.0)


def error_rows(offsets: Ints, labels: Floats, features: Floats, big_m: Floats) -> RowSet:
    """error >= label - features . beta - M (1 - choice) for each row. Negated data give the other side."""
    errors = _membership(bag_of_rows(offsets), len(offsets) - 1).T
    return RowSet.of(sparse.hstack([sparse.diags_array(-big_m), errors, sparse.csr_array(features)]), labels - big_m)


def big_ms(residuals: Floats, reaches: Floats) -> Floats:
    """(2, rows): how far each residual can rise above 0, and fall below, if it can move by its reach either way."""
    return np.maximum([reaches + residuals, reaches - residuals], 0.0)


def row_rounding(bags: Bags, sizes: Floats) -> Floats:
    """How far rounding can move each row's residual, where beta has at most these sizes."""
    return ENTRY_ROUNDING * (np.abs(bags.targets) + np.abs(bags.features) @ sizes) + bags.resolution @ sizes


def choice_program(bags: Bags, lower: Floats, upper: Floats) -> Program:
    """The columns, with these bounds on the positions, and the rows on the choices. The errors are still free."""
    count = len(bags.features)
    choices, errors, positions = np.split(np.arange(count + bags.n_bags + bags.width), [count, count + bags.n_bags])
    lower = np.append(np.zeros(count + bags.n_bags), lower)
    upper = np.concatenate([np.ones(count), np.full(bags.n_bags, np.inf), upper])
    rows = stacked([one_primary_rows(bags.offsets), one_bag_rows(bags.instances)], len(lower))
    return Program(rows, lower, upper, np.arange(len(lower)) < count, choices, errors, positions, errors)


def box_program(bags: Bags, box: Box, primaries: Ints | None = None) -> Program:
    """The program for the coefficients ``box.middle + box.half * position``, with each position in [-1, 1].

    Rows that would need more than LARGEST_M are scaled down to it. Their error may then be understated, so the
    program is a relaxation, and its bounds still hold. With `primaries`, the choices are fixed and no M is needed.
    """
    program, residuals = choice_program(bags, -np.ones(bags.width), np.ones(bags.width)), bags.residuals(box.middle)
    if primaries is None:
        sides = big_ms(residuals, np.abs(bags.features) @ box.half)
        rounding = row_rounding(bags, np.abs(box.middle) + box.half)
        shares = 1 / np.maximum(sides.max(axis=0) / LARGEST_M, 1.0)
        sides *= shares
        program.upper[program.errors] = np.maximum.reduceat(sides.max(axis=0), bags.offsets[:-1])
    else:
        shares = np.bincount(primaries, minlength=len(residuals)).astype(np.float64)
        sides, rounding = np.zeros((2, len(residuals))), np.zeros(len(residuals))
        program = program.with_fixed(program.choices, shares)
    slopes = shares[:, None] * bags.features * box.half
    for sign, side in zip((1, -1), sides, strict=True):
        program = program.with_rows(
            error_rows(bags.offsets, shares * (sign * residuals - rounding), sign * slopes, side)
        )
    return program
