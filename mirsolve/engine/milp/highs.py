"""The HiGHS back end. It has no quadratic MIP, so squares reach it as tangents."""

import math
from typing import Any

import highspy
import numpy as np
from highspy import HighsModelStatus, HighsStatus

from mirsolve.engine.milp.program import Program, Report, Request, Tell

ALWAYS = {"output_flag": False, "mip_abs_gap": 1e-7, "mip_feasibility_tolerance": 1e-7, "small_matrix_value": 1e-12}
# A program without integers is a refit, whose point goes to the user.
REFIT = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
# The relaxation is worth 0 until most bags are fixed, so effort beyond plain branching is wasted.
TUNED = {
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_detect_symmetry": False,
    "mip_allow_restart": False,
    "mip_allow_cut_separation_at_nodes": False,
    "mip_pscost_minreliable": 0,
}
SOUND = (HighsModelStatus.kOptimal, HighsModelStatus.kInfeasible, HighsModelStatus.kTimeLimit)


def solve(request: Request, tell: Tell) -> Report:
    solver, told = _configured(request), 0.0

    def tell_bound(event: Any) -> None:
        nonlocal told
        if 1.001 * told < (bound := event.data_out.mip_dual_bound) < math.inf:
            tell(Report(bound=(told := bound)))

    solver.cbMipInterrupt += tell_bound
    solver.cbMipImprovingSolution += lambda event: tell(Report(np.array(event.data_out.mip_solution)))
    refused = solver.passModel(_as_lp(request.program)) == HighsStatus.kError or solver.run() == HighsStatus.kError
    status, info = solver.getModelStatus(), solver.getInfo()
    if refused or status not in SOUND:
        return Report(ended=True, failed=True, cause=f"its status is {solver.modelStatusToString(status)!r}")
    if status == HighsModelStatus.kInfeasible:
        return Report(bound=math.inf, ended=True)
    found = info.primal_solution_status == highspy.kSolutionStatusFeasible
    if request.program.integer.any():
        bound = info.mip_dual_bound
    else:
        bound = info.objective_function_value if status == HighsModelStatus.kOptimal else 0.0
    return Report(np.array(solver.getSolution().col_value) if found else None, bound, ended=True)


def _configured(request: Request) -> highspy.Highs:
    highspy.Highs.resetGlobalScheduler(True)  # Otherwise the number of threads cannot change.
    solver = highspy.Highs()
    settings = ALWAYS | (TUNED if request.tuned else {}) | ({} if request.program.integer.any() else REFIT)
    settings |= {
        "mip_rel_gap": request.gap,
        "objective_bound": request.ceiling,
        "random_seed": request.seed,
        "threads": request.threads,
        "time_limit": request.seconds,
    }
    for name, value in settings.items():
        if solver.setOptionValue(name, value) == HighsStatus.kError:
            raise ValueError(f"HiGHS {solver.version()} rejects {name} = {value}. Upgrade highspy.")
    return solver


def _as_lp(program: Program) -> highspy.HighsLp:
    lp, matrix = highspy.HighsLp(), program.rows.matrix
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.col_cost_ = np.bincount(program.objective, minlength=lp.num_col_).astype(np.float64)
    lp.col_lower_, lp.col_upper_ = program.lower, program.upper
    lp.row_lower_, lp.row_upper_ = program.rows.lower, program.rows.upper
    lp.a_matrix_.format_ = highspy.MatrixFormat.kRowwise
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = matrix.indptr, matrix.indices, matrix.data
    lp.integrality_ = [highspy.HighsVarType(int(flag)) for flag in program.integer]
    return lp
