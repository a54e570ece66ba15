"""A user's additions as rows of the big-M program on one box, and the way back to the user's variables."""

import numpy as np
from scipy import sparse

from mirsolve.base.arrays import Floats, Ints
from mirsolve.data.objective import UNMATCHED, Answer, LinearModel, residuals_of
from mirsolve.engine.milp.program import Program, RowSet
from mirsolve.engine.milp.ranges import typical_sizes
from mirsolve.linear.exact.coefficients.enclosure import Box
from mirsolve.linear.mip.additions import Additions
from mirsolve.linear.mip.boxes import on_axes, typical_changes
from mirsolve.linear.presolve.compile import Presolved

# A row holds if it misses by less than the first share of its own terms, plus the second of their typical sizes.
ROW_TOLERANCE, ROUNDING = 1e-9, 1e-13
LARGEST_FACTOR = 1e6


class Region:
    """The program's columns go on with the user's own variables, and then a step along each of the `directions`.

    These are the changes of the model that presolve has left out, since they change no prediction.
    """

    def __init__(self, additions: Additions, design: Presolved, box: Box, directions: dict[int, Floats]) -> None:
        self.additions, self.design, self.box = additions, design, box
        self._sizes = _typical_sizes(additions, on_axes(design))
        moved = np.array(list(directions), np.int64)
        self._directions = np.reshape(list(directions.values()), (len(moved), design.problem.n_features + 1)).T
        added = np.append(np.arange(len(self._sizes))[additions.extras], additions.coefficients.start + moved)
        starts = np.append(np.zeros(len(added) - len(moved)), design.frame.origin.coefficients[moved])
        self._units, self._integer = self._sizes[added], additions.integer[added]
        self._lower, self._upper = additions.lower[added] - starts, additions.upper[added] - starts
        self._rows = self._translated_rows()

    def extend(self, program: Program) -> Program:
        """Add the additions to a program whose positions span the box."""
        program = program.with_columns(self._lower / self._units, self._upper / self._units, self._integer)
        return program.with_rows(self._rows)

    def solution(self, primaries: Ints, beta: Floats, added: Floats | None = None) -> tuple[Answer, Floats]:
        """The answer, and the value of each of the user's variables. `added` holds the columns of `extend`."""
        design, additions = self.design, self.additions
        added = (np.zeros(len(self._units)) if added is None else added * self._units).clip(self._lower, self._upper)
        extras, steps = np.split(added, [len(added) - self._directions.shape[1]])
        values = np.append(*design.restore(beta)) + self._directions @ steps
        model = LinearModel(values[:-1].clip(design.frame.lower, design.frame.upper), float(values[-1]))
        primaries = primaries[: design.problem.n_bags]
        answer = design.objective.evaluate(design.problem, model, design.rows[primaries])
        chosen = np.bincount(primaries, minlength=additions.choices.stop)
        return answer, np.concatenate([chosen, np.abs(answer.residuals), model.coefficients, [model.intercept], extras])

    def holds(self, answer: Answer, values: Floats) -> bool:
        """Whether a solution meets every row, in the user's own units."""
        additions, problem, (matrix, lower, upper) = self.additions, self.design.problem, self.additions.rows
        sizes = self._sizes * ~additions.integer
        sizes[additions.errors] += residuals_of(problem.labels, problem.features[answer.primaries], answer.model)[1]
        sizes[additions.intercept] += np.abs(self.design.basis.centre) @ np.abs(answer.model.coefficients)
        shares = np.where(additions.integer, ROUNDING, ROW_TOLERANCE)
        totals, slack = matrix @ values, abs(matrix) @ (shares * np.abs(values) + ROUNDING * sizes)
        return bool(((lower - slack <= totals) & (totals <= upper + slack)).all())

    def _translated_rows(self) -> RowSet:
        additions, design, bags, half = self.additions, self.design, self.design.bags, self.box.half
        unit, extras = design.frame.label_unit, len(self._sizes[additions.extras])
        # The coefficients and the intercept follow from beta as in Presolved.restore.
        restoring = design.basis.matrix * unit
        restoring[-1] -= design.basis.centre @ restoring[:-1]
        factors = design.candidates.weights ** (1 / bags.power)
        blocks = [
            sparse.eye_array(additions.choices.stop, len(bags.features)),
            sparse.diags_array(unit / np.where(factors > 0, factors, np.inf), shape=(len(factors), bags.n_bags)),
            sparse.csr_array(restoring),
            sparse.diags_array(self._units[:extras], shape=(extras, extras)),
        ]
        rows, model = additions.rows, slice(additions.coefficients.start, additions.extras.start)
        steps = sparse.csr_array(rows.matrix[:, model] @ self._directions * self._units[extras:])
        matrix = sparse.hstack([rows.matrix @ sparse.block_diag(blocks), steps], format="csr")
        shifts = rows.matrix[:, model] @ np.append(*design.restore(self.box.middle))
        # Tolerances are absolute, so a row is scaled to its continuous terms: its integers may carry a big M.
        halves = np.concatenate([np.ones(len(bags.features) + bags.n_bags), half, np.ones(len(self._units))])
        integer = np.concatenate(
            [np.ones(len(bags.features), bool), np.zeros(bags.n_bags + len(half), bool), self._integer]
        )
        terms = abs(matrix).multiply(np.minimum(halves, 1.0))
        largest, continuous = (each.max(axis=1).toarray().ravel() for each in (terms, terms.multiply(~integer)))
        sizes = np.where(continuous > 0, np.maximum(continuous, largest / LARGEST_FACTOR), largest)
        sizes[sizes == 0] = 1.0
        matrix = sparse.diags_array(1 / sizes) @ matrix @ sparse.diags_array(halves)
        # The shift is rounded, and the row widens by that.
        rounding = 1e-15 * (abs(rows.matrix[:, model]) @ np.abs(np.append(*design.restore(self.box.middle))))
        return RowSet.of(matrix, (rows.lower - shifts - rounding) / sizes, (rows.upper - shifts + rounding) / sizes)


def _typical_sizes(additions: Additions, axes: Presolved) -> Floats:
    sizes = np.full(len(additions.variables), np.nan)
    sizes[additions.errors] = sizes[additions.intercept] = axes.frame.label_unit
    sizes[additions.coefficients] = axes.frame.label_unit / typical_changes(axes)
    largest = np.maximum(np.abs(additions.lower), np.abs(additions.upper))
    return typical_sizes(additions.rows, sizes, largest, additions.integer)


def idle_directions(design: Presolved) -> dict[int, Floats] | None:
    """For each feature that presolve dropped as redundant, a change of the model that moves it by 1, and no prediction.

    It must hold exactly and in round numbers, as it does for the levels of a categorical column. Otherwise None.
    """
    lower, upper = np.append(design.frame.lower, -np.inf), np.append(design.frame.upper, np.inf)
    kept = np.isin(np.arange(len(lower)), design.basis.columns)
    dropped = np.flatnonzero(~kept & (lower < upper))
    rows = design.rows[design.rows != UNMATCHED]
    table = np.column_stack([design.problem.features[rows], np.ones(len(rows))])
    free = np.flatnonzero(kept & np.isinf(lower) & np.isinf(upper))
    scales, directions = np.abs(table[:, free]).max(axis=0, initial=1e-200), {}
    for column in dropped[dropped < design.problem.n_features + design.objective.intercept].tolist():
        direction = directions[column] = np.eye(1, len(lower), column)[0]
        shares = np.linalg.lstsq(table[:, free] / scales, table[:, column])[0]
        direction[free] = -np.round(
            np.where(np.abs(shares) > 1e-9 * np.abs(shares).max(initial=0), shares / scales, 0), 6
        )
        if (table @ direction).any() or column == design.problem.n_features:
            return None
    return directions
