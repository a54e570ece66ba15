"""What a user has added to the Pyomo model, as arrays. Anything that cannot be honoured is refused, never ignored."""

import math
from dataclasses import dataclass, replace
from operator import is_

import numpy as np
import pyomo.environ as pyo
from pyomo.repn import generate_standard_repn
from scipy import sparse

from mirsolve.base.arrays import Flags, Floats
from mirsolve.base.errors import InputError
from mirsolve.data.objective import Objective, bag_shares
from mirsolve.engine.milp.program import RowSet, stacked
from mirsolve.engine.milp.ranges import implied_ranges
from mirsolve.linear.mip.pyomo_model import OWN_CONSTRAINTS, Origin, mean_loss, own_parts

UNDERSTOOD = {pyo.Block, pyo.Constraint, pyo.Objective, pyo.Var, pyo.BooleanVar}
UNDERSTOOD |= {pyo.Expression, pyo.Param, pyo.RangeSet, pyo.Set, pyo.SetOf, pyo.Suffix}


@dataclass(frozen=True)
class Additions:
    """Rows over `variables` in the user's units, and the ranges that they imply. A slice picks a kind of variable.

    The rows and the ranges of the coefficients and extras together say all that the user asks.
    """

    variables: list[pyo.Var]
    rows: RowSet
    lower: Floats
    upper: Floats
    integer: Flags
    choices: slice
    errors: slice
    coefficients: slice
    extras: slice

    @property
    def intercept(self) -> int:
        return self.coefficients.stop

    def constrains(self, variables: slice) -> bool:
        return bool(self.rows.matrix[:, variables].count_nonzero())

    def loosen(self, origin: Origin) -> Objective:
        """The objective as built, less any bounds that the user has since widened, and with a freed intercept."""
        objective, (lower, upper) = origin.objective, origin.objective.coefficient_bounds(origin.problem)
        if (self.lower[self.coefficients] < lower).any() or (self.upper[self.coefficients] > upper).any():
            objective = replace(objective, coef_bound=None, bounds={}, base={})
        freed = bool(self.lower[self.intercept] or self.upper[self.intercept])
        return replace(objective, intercept=objective.intercept or freed)


def read_additions(model: pyo.ConcreteModel) -> Additions:
    _check_own_parts(model)
    origin: Origin = model.origin
    column_of = pyo.ComponentMap((variable, column) for column, variable in enumerate(origin.variables))
    cuts = np.cumsum([0, len(origin.candidates.keys), origin.problem.n_bags, origin.problem.n_features]).tolist()
    choices, errors, coefficients = map(slice, cuts, cuts[1:])
    added, extras = _added_rows(model, column_of, errors), slice(len(origin.variables), None)
    variables = list(column_of)
    lower, upper = np.array([_range_of(variable) for variable in variables]).T
    integer = np.array([variable.is_integer() for variable in variables])
    if (lower[errors] > 0).any():
        raise _error_pushed_up("A lower bound")
    if integer[errors.start : extras.start].any() or not integer[choices].all() or (lower[choices] < 0).any():
        raise InputError(
            "The domain of one of the model's own variables has changed. Tie it to a new variable instead."
        )
    lower[errors] = 0.0

    # Where the user has narrowed a choice, an error or the intercept, that range is a row too.
    narrowed = np.isfinite(upper) | np.isfinite(lower)
    narrowed[choices], narrowed[errors] = (lower[choices] > 0) | (upper[choices] < 1), np.isfinite(upper[errors])
    narrowed[coefficients] = narrowed[extras] = False
    ranges = RowSet.of(sparse.eye_array(len(lower)), lower, upper).select(np.flatnonzero(narrowed))
    rows = stacked([added, ranges], len(lower))
    for bag in origin.problem.bag_ids[(bag_shares(origin.problem) == 0) & (abs(rows.matrix).sum(axis=0)[errors] > 0)]:
        raise InputError(f"Bag {bag!r} has the weight 0, so its error cannot be constrained. Give it a small weight.")
    lower, upper = implied_ranges(rows, lower, upper, integer)
    # A row on one coefficient is now its range, which every refit meets exactly.
    alone = (np.diff(rows.matrix.indptr) == 1) & (abs(rows.matrix[:, coefficients]).sum(axis=1) > 0)
    rows = rows.select(np.flatnonzero(~alone))
    return Additions(variables, rows, lower, upper, integer, choices, errors, coefficients, extras)


def _added_rows(model: pyo.ConcreteModel, column_of: pyo.ComponentMap, errors: slice) -> RowSet:
    """Variables that the user has added get the next columns."""
    factors, indices, starts, ends = [], [], [0], []
    own = {id(model.component(name)) for name in OWN_CONSTRAINTS}
    for constraint in model.component_data_objects(pyo.Constraint, active=True):
        if id(constraint.parent_component()) in own:
            continue
        lower, body, upper = constraint.to_bounded_expression(evaluate_bounds=True)
        terms = generate_standard_repn(body, quadratic=False)
        if not terms.is_linear() or not np.isfinite([terms.constant, *terms.linear_coefs]).all():
            raise InputError(f"The constraint {constraint.name} is not linear with finite factors. Rewrite it so.")
        columns = [column_of.setdefault(variable, len(column_of)) for variable in terms.linear_vars]
        for column, factor in zip(columns, terms.linear_coefs, strict=True):
            if errors.start <= column < errors.stop and (lower if factor > 0 else upper) is not None:
                raise _error_pushed_up(f"The constraint {constraint.name}")
        factors += terms.linear_coefs
        indices += columns
        starts.append(len(indices))
        ends.append([end - terms.constant for end in _ends(lower, upper)])
    matrix = sparse.csr_array(
        (np.array(factors, np.float64), np.array(indices, np.int64), starts), (len(ends), len(column_of))
    )
    matrix.eliminate_zeros()
    return RowSet(matrix, *np.array(ends).reshape(-1, 2).T)


def _check_own_parts(model: pyo.ConcreteModel) -> None:
    if strange := model.collect_ctypes(active=True) - UNDERSTOOD:
        kind = min(ctype.__name__ for ctype in strange)
        raise InputError(f"solve_model takes linear constraints only. Transform the model's {kind} into them first.")
    parts = own_parts(model)
    if len(parts) != len(model.origin.parts) or not all(map(is_, parts, model.origin.parts)):
        raise InputError(
            f"One of the model's own variables, or a row of {', '.join(OWN_CONSTRAINTS)}, is edited, removed or "
            "inactive. solve_model needs them as built: build the model again, and add a constraint instead."
        )
    objectives = list(model.component_data_objects(pyo.Objective, active=True))
    if len(objectives) != 1 or objectives[0].sense != pyo.minimize or not _is_mean_loss(model, objectives[0]):
        raise InputError(
            "solve_model minimises the mean loss, but the objective has changed. "
            "Write the change as a constraint, or give the model to a solver of Pyomo's."
        )


def _is_mean_loss(model: pyo.ConcreteModel, objective: pyo.Objective) -> bool:
    given, built = (generate_standard_repn(each) for each in (objective.expr, mean_loss(model.origin)))
    change = generate_standard_repn(given.to_expression() - built.to_expression())
    return change.nonlinear_expr is None and not any([change.constant, *change.linear_coefs, *change.quadratic_coefs])


def _error_pushed_up(cause: str) -> InputError:
    return InputError(f"{cause} can hold an error above its residual's size. Bound the errors from above only.")


def _ends(lower: float | None, upper: float | None) -> tuple[float, float]:
    return -math.inf if lower is None else float(lower), math.inf if upper is None else float(upper)


def _range_of(variable: pyo.Var) -> tuple[float, float]:
    if not (variable.is_integer() or variable.is_continuous()):
        raise InputError(f"The variable {variable.name} is neither continuous nor integer. Change its domain.")
    return _ends(variable.value, variable.value) if variable.fixed else _ends(*variable.bounds)
