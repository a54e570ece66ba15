"""A mixed-integer program as arrays, and what a back end is asked and answers. Worker processes import this."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mirsolve.base.arrays import Flags, Floats, Ints

# SCIP takes smaller factors for 0.
TINY_FACTOR = 1e-9
LARGEST_COST = 1e6


class RowSet(NamedTuple):
    """lower <= matrix @ x <= upper. The matrix may stop short of the last columns."""

    matrix: sparse.csr_array
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, matrix: sparse.sparray, lower: Floats | float, upper: Floats | float = math.inf) -> "RowSet":
        zeros = np.zeros(matrix.shape[0])
        return cls(sparse.csr_array(matrix), zeros + lower, zeros + upper)

    def select(self, chosen: Ints) -> "RowSet":
        return RowSet(self.matrix[chosen], self.lower[chosen], self.upper[chosen])

    def each(self) -> Iterator[tuple[Ints, Floats, float, float]]:
        """Each row's columns, their factors, and its two ends."""
        starts = self.matrix.indptr
        for start, end, low, high in zip(starts[:-1], starts[1:], self.lower, self.upper, strict=True):
            yield self.matrix.indices[start:end], self.matrix.data[start:end], float(low), float(high)


def stacked(families: Sequence[RowSet], width: int) -> RowSet:
    matrices, lowers, uppers = zip(*families, strict=True)
    widened = [sparse.csr_array((m.data, m.indices, m.indptr), (m.shape[0], width)) for m in matrices]
    return RowSet(sparse.vstack(widened, format="csr"), np.concatenate(lowers), np.concatenate(uppers))


@dataclass(frozen=True)
class Program:
    """Minimise the sum of the `objective` columns, subject to the rows and to lower <= x <= upper.

    `choices`, `errors` and `positions` are the columns of the formulation's variables. The errors count in multiples
    of `unit`. If `squared`, the objective starts with a column for the square of each.
    """

    rows: RowSet
    lower: Floats
    upper: Floats
    integer: Flags
    choices: Ints
    errors: Ints
    positions: Ints
    objective: Ints
    unit: float = 1.0
    squared: bool = False

    def with_rows(self, rows: RowSet) -> "Program":
        return replace(self, rows=stacked([self.rows, rows], len(self.lower)))

    def with_columns(self, lower: Floats, upper: Floats, integer: Flags) -> "Program":
        return replace(
            self,
            rows=stacked([self.rows], len(self.lower) + len(lower)),
            lower=np.append(self.lower, lower),
            upper=np.append(self.upper, upper),
            integer=np.append(self.integer, integer),
        )

    def rescaled(self, scales: Floats) -> "Program":
        """The same program, with each column counted in multiples of its scale."""
        rows = self.rows._replace(matrix=(self.rows.matrix @ sparse.diags_array(scales)).tocsr())
        return replace(self, rows=rows, lower=self.lower / scales, upper=self.upper / scales)

    def with_loss(self, power: int, unit: float, costs: Floats, ceiling: float = math.inf) -> "Program":
        """Minimise the errors' powers plus the `costs` of the choices, in multiples of unit^power, up to `ceiling`."""
        scales, upper, count = np.ones(len(self.lower)), self.upper.copy(), len(self.errors)
        scales[self.errors] = unit
        upper[self.errors] = np.minimum(upper[self.errors], ceiling ** (1 / power))
        program = replace(self, upper=upper, unit=unit, squared=power == 2).rescaled(scales)
        if power == 2:
            program = program.with_columns(np.zeros(count), program.upper[self.errors] ** 2, np.zeros(count, bool))
            program = replace(program, objective=len(scales) + np.arange(count))
        if not costs.any():
            return program
        # A lower cost only relaxes the program, and one above the ceiling still rules its choice out.
        costs = np.minimum(np.minimum(costs, 2 * ceiling) / unit**power, LARGEST_COST)
        total = len(program.lower)
        program = program.with_columns(np.zeros(1), np.array([count * costs.max()]), np.zeros(1, bool))
        row = program._matrix(np.append(self.choices, total)[None], np.append(-costs, 1.0)[None])
        return replace(program.with_rows(RowSet.of(row, 0.0)), objective=np.append(program.objective, total))

    def without_tiny_factors(self) -> "Program":
        """Back ends ignore tiny factors silently. Here each row widens by all that they could have added to it."""
        matrix = self.rows.matrix.tocoo()
        tiny = (np.abs(matrix.data) <= TINY_FACTOR) & (matrix.data != 0)
        terms = np.sort(matrix.data[tiny] * np.array([self.lower, self.upper])[:, matrix.col[tiny]], axis=0)
        least, most = (np.bincount(matrix.row[tiny], side, matrix.shape[0]) for side in terms)
        kept = sparse.csr_array((np.where(tiny, 0.0, matrix.data), matrix.coords), matrix.shape)
        kept.eliminate_zeros()
        return replace(self, rows=RowSet(kept, self.rows.lower - most, self.rows.upper - least))

    def with_tangents(self, errors: Floats) -> "Program":
        """Add square >= 2 a error - a^2, which holds for every a. Each row of `errors` has an a for each bag."""
        useful = (errors > 1e-4 * self.unit) & (errors < 1e4 * self.unit)
        bags, points = np.nonzero(useful)[1], errors[useful] / self.unit
        columns = np.column_stack([self.objective[bags], self.errors[bags]])
        factors = np.column_stack([np.ones(len(bags)), -2 * points])
        return self.with_rows(RowSet.of(self._matrix(columns, factors), -(points**2)))

    def without(self, assignments: Sequence[Sequence[int]]) -> "Program":
        """Forbid each of these sets of primaries as a whole."""
        columns = self.choices[np.array(assignments, np.int64).reshape(-1, len(self.errors))]
        return self.with_rows(RowSet.of(self._matrix(columns, np.ones(columns.shape)), -math.inf, len(self.errors) - 1))

    def with_fixed(self, columns: Ints, values: Floats) -> "Program":
        lower, upper, integer = self.lower.copy(), self.upper.copy(), self.integer.copy()
        lower[columns], upper[columns], integer[columns] = values, values, False
        return replace(self, lower=lower, upper=upper, integer=integer)

    def _matrix(self, columns: Ints, factors: Floats) -> sparse.csr_array:
        count, length = columns.shape
        starts = length * np.arange(count + 1)
        return sparse.csr_array((factors.ravel(), columns.ravel(), starts), (count, len(self.lower)))


class Request(NamedTuple):
    """Find points with an objective below `ceiling`, if there are any. One within `gap` of the best is enough."""

    program: Program
    seconds: float = math.inf
    threads: int = 1
    seed: int = 0
    ceiling: float = math.inf
    gap: float = 0.0
    tuned: bool = False  # Whether to change the back end's search settings to suit the big-M model.


class Report(NamedTuple):
    """News from a back end. An infinite `bound` says that no point lies below the ceiling."""

    point: Floats | None = None
    bound: float = 0.0
    ended: bool = False
    failed: bool = False  # Numerical trouble or a crash, after which no bound of this request counts.
    cause: str = ""  # Of the failure, as a clause for the result's message.

    def failure(self, backend: str) -> str:
        return f"The {backend} back end failed: {self.cause.rstrip('.') or 'it gave no cause'}."


# A back end's `solve(request, tell)` tells of points and bounds as they come, and returns its last report.
Tell = Callable[[Report], None]
