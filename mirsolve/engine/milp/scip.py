"""The SCIP back end, which takes the squares as they are."""

import math
from typing import Any

import numpy as np
import pyscipopt
from pyscipopt import SCIP_EVENTTYPE, SCIP_PARAMSETTING

from mirsolve.engine.milp.program import Program, Report, Request, Tell

SOUND = ("optimal", "gaplimit", "infeasible", "timelimit")


def solve(request: Request, tell: Tell) -> Report:
    solver, told = pyscipopt.Model(), 0.0
    solver.hideOutput()
    columns = _add_program(solver, request.program)
    if math.isfinite(request.ceiling):
        solver.setObjlimit(request.ceiling)
    if request.tuned:
        solver.setHeuristics(SCIP_PARAMSETTING.OFF)
        solver.setSeparating(SCIP_PARAMSETTING.OFF)
    solver.setParams(
        {
            "limits/gap": request.gap,
            "limits/time": request.seconds,
            "misc/catchctrlc": False,
            "randomization/randomseedshift": request.seed,
        }
    )

    def best_point() -> Any:
        best: Any = solver.getBestSol()
        return np.array([best[column] for column in columns])

    def tell_bound(*_: Any) -> None:
        nonlocal told
        if 1.001 * told < (bound := solver.getDualbound()) < request.ceiling:
            tell(Report(bound=(told := bound)))

    solver.attachEventHandlerCallback(lambda *_: tell(Report(best_point())), [SCIP_EVENTTYPE.BESTSOLFOUND], "points")
    solver.attachEventHandlerCallback(tell_bound, [SCIP_EVENTTYPE.DUALBOUNDIMPROVED], "bounds")
    try:
        solver.optimizeNogil()
    except Exception as error:  # pyscipopt reports numerical trouble with a bare Exception.
        return Report(ended=True, failed=True, cause=str(error))
    if (status := solver.getStatus()) not in SOUND:
        return Report(ended=True, failed=True, cause=f"its status is {status!r}")
    if status == "infeasible":
        return Report(bound=math.inf, ended=True)
    return Report(best_point() if solver.getNSols() else None, solver.getDualbound(), ended=True)


def _add_program(solver: pyscipopt.Model, program: Program) -> list[pyscipopt.Variable]:
    largest = solver.infinity()
    columns = [
        solver.addVar(lb=max(lower, -largest), ub=min(upper, largest), vtype="I" if integer else "C")
        for lower, upper, integer in zip(program.lower, program.upper, program.integer, strict=True)
    ]
    for indices, factors, lower, upper in program.rows.each():
        body = pyscipopt.quicksum(factor * columns[k] for k, factor in zip(indices, factors.tolist(), strict=True))
        solver.addCons(pyscipopt.ExprCons(body, max(lower, -largest), min(upper, largest)))
    if program.squared:
        for error, square in zip(program.errors, program.objective, strict=False):
            solver.addCons(columns[error] ** 2 <= columns[square])
    solver.setObjective(pyscipopt.quicksum(columns[k] for k in program.objective))
    return columns
