"""What a user has added to the Pyomo model, as arrays. Anything that cannot be honoured is refused, never ignored."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pyomo.environ as pyo
from pyomo.repn import generate_standard_repn
from scipy import sparse

from mirsolve.base.arrays import Flags, Floats, Ints
from mirsolve.base.errors import InputError
from mirsolve.engine.milp.program import Program, Rows, stacked
from mirsolve.linear.mip.boxes import coefficient_units
from mirsolve.linear.mip.formulation import Box, box_program
from mirsolve.linear.mip.pyomo_model import OWN_CONSTRAINTS, mean_loss, own_variables
from mirsolve.linear.presolve.compile import Presolved

UNDERSTOOD = {pyo.Block, pyo.Constraint, pyo.Objective, pyo.Var, pyo.BooleanVar}
UNDERSTOOD |= {pyo.Expression, pyo.Param, pyo.RangeSet, pyo.Set, pyo.SetOf, pyo.Suffix}


@dataclass(frozen=True)
class Additions:
    """Rows and ranges over `variables`, in the user's units. Each slice picks one kind of variable."""

    variables: list[pyo.Var]
    rows: Rows
    lower: Floats
    upper: Floats
    integer: Flags
    choices: slice
    errors: slice
    coefficients: slice  # The intercept follows them.
    extras: slice

    def clip(self, axes: Presolved, box: Box) -> Box:
        """The part of the box that the coefficients' own ranges allow."""
        units, lower, upper = coefficient_units(axes), box.lower.copy(), box.upper.copy()
        for ends in (lower[: len(units)], upper[: len(units)]):
            ends.clip(self.lower[self.coefficients] / units, self.upper[self.coefficients] / units, out=ends)
        return Box(lower, upper)

    def program(self, axes: Presolved, box: Box, primaries: Ints | None = None) -> Program:
        """`box_program` with the additions, for a box that has been clipped. The user's variables come last."""
        program = box_program(axes.bags, box, primaries)
        lower, upper = program.lower.copy(), program.upper.copy()
        for columns, own, unit in (
            (program.choices, self.choices, 1),
            (program.errors, self.errors, axes.frame.label_unit),
        ):
            lower[columns] = np.maximum(lower[columns], self.lower[own] / unit)
            upper[columns] = np.minimum(upper[columns], self.upper[own] / unit)
        program = replace(program, lower=lower, upper=upper)
        program = program.with_columns(self.lower[self.extras], self.upper[self.extras], self.integer[self.extras])
        return program.with_rows(self._rows_in(axes, box, program))

    def _rows_in(self, axes: Presolved, box: Box, program: Program) -> Rows:
        level = self.coefficients.stop
        own_range = Rows.of(sparse.eye_array(1, level + 1, k=level), self.lower[level], self.upper[level])
        rows = stacked([self.rows, own_range], len(self.variables))
        # The coefficients and the intercept follow from the coefficients as in Presolved.restore.
        restoring = axes.basis.matrix * axes.frame.label_unit
        restoring[-1] -= axes.basis.centre @ restoring[:-1]
        choices, errors, extras = (
            sparse.eye_array(len(self.lower[own])) for own in (self.choices, self.errors, self.extras)
        )
        matrix = rows.matrix @ sparse.block_diag(
            [choices, errors * axes.frame.label_unit, sparse.csr_array(restoring), extras], format="csr"
        )
        shifts = (
            rows.matrix[:, [level]].toarray().ravel() * axes.frame.origin.intercept
            + matrix[:, program.positions] @ box.middle
        )
        # Solvers' tolerances are absolute, so rows are scaled to the coefficients and errors, which are of order 1.
        sizes = abs(matrix[:, np.append(program.errors, program.positions)]).max(axis=1).toarray().ravel()
        sizes[sizes == 0] = 1.0
        halves = np.ones(len(program.lower))
        halves[program.positions] = box.half
        matrix = sparse.diags_array(1 / sizes) @ matrix @ sparse.diags_array(halves)
        return Rows.of(matrix, (rows.lower - shifts) / sizes, (rows.upper - shifts) / sizes)


def read_additions(model: pyo.ConcreteModel) -> Additions:
    _check_own_parts(model)
    column_of = pyo.ComponentMap((variable, column) for column, variable in enumerate(own_variables(model)))
    cuts = np.cumsum([len(model.primary), len(model.error), len(model.coefficient), 1]).tolist()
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
            if cuts[0] <= column < cuts[1] and (lower if factor > 0 else upper) is not None:
                raise _error_pushed_up(f"The constraint {constraint.name}")
        factors += terms.linear_coefs
        indices += columns
        starts.append(len(indices))
        ends.append([end - terms.constant for end in _ends(lower, upper)])
    matrix = sparse.csr_array(
        (np.array(factors, np.float64), np.array(indices, np.int64), starts), (len(ends), len(column_of))
    )
    rows = Rows(matrix, *np.array(ends).reshape(-1, 2).T)
    lower, upper = np.array([_range_of(variable) for variable in column_of]).T
    integer = np.array([variable.is_integer() for variable in column_of])
    if (lower[cuts[0] : cuts[1]] > 0).any():
        raise _error_pushed_up("A lower bound")
    if integer[cuts[0] : cuts[3]].any() or not integer[: cuts[0]].all():
        raise InputError(
            "The domain of one of the model's own variables has changed. Tie it to a new variable instead."
        )
    if (limit := model.origin.objective.coef_bound) is not None:
        lower[cuts[1] : cuts[2]].clip(min=-limit, out=lower[cuts[1] : cuts[2]])
        upper[cuts[1] : cuts[2]].clip(max=limit, out=upper[cuts[1] : cuts[2]])
    _tighten_ranges(rows, lower, upper, integer)
    kinds = slice(cuts[0]), slice(cuts[0], cuts[1]), slice(cuts[1], cuts[2]), slice(cuts[3], None)
    return Additions(list(column_of), rows, lower, upper, integer, *kinds)


def _tighten_ranges(rows: Rows, lower: Floats, upper: Floats, integer: Flags) -> None:
    """A constraint on one variable is a range, which shrinks the box and is met exactly."""
    for columns, factors, *ends in rows.each():
        if len(columns) == 1 and factors[0]:
            low, high = sorted(end / factors[0] for end in ends)
            lower[columns], upper[columns] = np.maximum(lower[columns], low), np.minimum(upper[columns], high)
    lower[integer], upper[integer] = np.ceil(lower[integer] - 1e-9), np.floor(upper[integer] + 1e-9)
    # Ends that cross by rounding alone are one value.
    touching = (lower > upper) & np.isclose(lower, upper, rtol=1e-12, atol=0)
    lower[touching] = upper[touching]


def _check_own_parts(model: pyo.ConcreteModel) -> None:
    if strange := model.collect_ctypes(active=True) - UNDERSTOOD:
        kind = min(ctype.__name__ for ctype in strange)
        raise InputError(f"solve_model takes linear constraints only. Transform the model's {kind} into them first.")
    for name in OWN_CONSTRAINTS:
        family = model.component(name)
        if family is None or sum(row.active for row in family.values()) != len(family.index_set()):
            raise InputError(f"Part of {name} is removed or inactive, but solve_model needs all of it. Restore it.")
    objectives = list(model.component_data_objects(pyo.Objective, active=True))
    if len(objectives) != 1 or objectives[0].sense != pyo.minimize or not _is_mean_loss(model, objectives[0]):
        raise InputError(
            "solve_model minimises the mean loss, but the objective has changed. "
            "Write the change as a constraint, or give the model to a solver of Pyomo's."
        )


def _is_mean_loss(model: pyo.ConcreteModel, objective: pyo.Objective) -> bool:
    change = generate_standard_repn(objective.expr - mean_loss(model))
    return change.nonlinear_expr is None and not any([change.constant, *change.linear_coefs, *change.quadratic_coefs])


def _error_pushed_up(cause: str) -> InputError:
    return InputError(f"{cause} can hold an error above its residual's size. Bound the errors from above only.")


def _ends(lower: float | None, upper: float | None) -> tuple[float, float]:
    return -math.inf if lower is None else float(lower), math.inf if upper is None else float(upper)


def _range_of(variable: pyo.Var) -> tuple[float, float]:
    if not (variable.is_integer() or variable.is_continuous()):
        raise InputError(f"The variable {variable.name} is neither continuous nor integer. Change its domain.")
    return _ends(variable.value, variable.value) if variable.fixed else _ends(*variable.bounds)
