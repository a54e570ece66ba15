"""The CP-SAT back end: the program on a coarse grid, with every row loosened by what rounding can change.

Each real point then has a grid point that satisfies the rows, so a bound on the grid is a bound on the program.
"""

import math
from dataclasses import replace

import numpy as np
from ortools.sat.python import cp_model

from mirsolve.base.arrays import Floats
from mirsolve.engine.milp.program import Program, Report, Request, Tell

# Steps as shares of the typical error: all the positions' together in a typical row, and a loss term's.
POSITION_STEP = 0.005
LOSS_STEP = 2.0**-9
MOST_STEPS = 2.0**22
# The largest value of a row once its factors are integers.
ROW_SIZE = 2.0**40


def solve(request: Request, tell: Tell) -> Report:
    program = _bounded(request.program)
    steps = _steps(program)
    model, columns = _on_grid(program.rescaled(steps))
    step, drift = steps[program.objective[0]], len(program.objective) / 2
    total = cp_model.LinearExpr.sum([columns[k] for k in program.objective])
    if math.isfinite(request.ceiling):
        model.add(total <= math.ceil(request.ceiling / step + drift))
    model.minimize(total)

    solver = cp_model.CpSolver()
    parameters = solver.parameters
    parameters.max_time_in_seconds, parameters.random_seed = request.seconds, request.seed
    # Several workers run a portfolio without the full linear relaxation, and then prove nothing.
    parameters.num_workers, parameters.linearization_level = 1, 2
    # Only the assignment matters. Polishing its grid point, one step at a time, stalls.
    parameters.stop_after_first_solution = True
    parameters.catch_sigint_signal = False
    parameters.presolve_inclusion_work_limit = 0  # That step overflows on large factors, and then proves false optima.
    solver.best_bound_callback = lambda bound: tell(Report(bound=(bound - drift) * step))
    status = solver.solve(model)
    if status == cp_model.INFEASIBLE:
        return Report(bound=math.inf, ended=True)
    if status in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        point = np.array(list(solver.response_proto.solution)) * steps
        return Report(point, (solver.best_objective_bound - drift) * step, ended=True)
    return Report(ended=True, failed=status == cp_model.MODEL_INVALID, cause=model.validate())


def _bounded(program: Program) -> Program:
    """No grid covers an unbounded column, so its rows are left out. That only relaxes the program."""
    unbounded = np.flatnonzero(np.isinf(program.upper - program.lower))
    kept = np.flatnonzero(abs(program.rows.matrix[:, unbounded]).sum(axis=1) == 0)
    return replace(program, rows=program.rows.select(kept)).with_fixed(unbounded, np.zeros(len(unbounded)))


def _steps(program: Program) -> Floats:
    """Each column's grid step. Continuous variables that users add get the finest grid."""
    sizes = np.maximum(np.abs(program.lower), np.abs(program.upper))
    steps = np.where(program.integer | (sizes == 0), 1.0, sizes / MOST_STEPS)
    for columns in (program.errors, program.objective):
        steps[columns] = max(LOSS_STEP, sizes[columns].max() / MOST_STEPS)
    slopes = abs(program.rows.matrix[:, program.positions]).tocsc()
    for number, column in enumerate(program.positions):
        entries = slopes.data[slopes.indptr[number] : slopes.indptr[number + 1]]
        effect = np.median(entries) * len(program.positions) if entries.any() else 0.0
        steps[column] = 1 / np.clip(np.ceil(effect / (POSITION_STEP * program.unit)), 1, MOST_STEPS)
    return steps


def _on_grid(grid: Program) -> tuple[cp_model.CpModel, list[cp_model.IntVar]]:
    lower, upper = np.floor(grid.lower), np.ceil(grid.upper)
    sizes, drifts = np.maximum(np.abs(lower), np.abs(upper)), np.where(grid.integer, 0.0, 0.5)
    model = cp_model.CpModel()
    columns = [model.new_int_var(int(low), int(high), "") for low, high in zip(lower, upper, strict=True)]
    for indices, factors, low, high in grid.rows.each():
        size = np.abs(factors) @ np.maximum(sizes[indices], 1)
        exact = grid.integer[indices].all() and size < ROW_SIZE and (factors == np.round(factors)).all()
        scale = 1.0 if exact or size == 0 else ROW_SIZE / size
        whole = np.round(scale * factors)
        # The point drifts by half a step to reach the grid, and the factors are rounded.
        slack = scale * np.abs(factors) @ drifts[indices] + np.abs(scale * factors - whole) @ sizes[indices]
        ends = np.clip([np.floor(scale * low - slack), np.ceil(scale * high + slack)], -4 * ROW_SIZE, 4 * ROW_SIZE)
        body = cp_model.LinearExpr.weighted_sum([columns[k] for k in indices], whole.astype(np.int64).tolist())
        model.add_linear_constraint(body, int(ends[0]), int(ends[1]))
    return model, columns
