"""The mixed-integer model in Pyomo, for adding constraints of one's own. docs/mip.md has examples."""

from dataclasses import replace

import numpy as np
import pyomo.environ as pyo

from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.data.objective import Objective
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.assignment import CrowdedBagsError
from mirsolve.engine.milp.processes import prepare
from mirsolve.engine.result import Result
from mirsolve.engine.run import StopReason
from mirsolve.linear.conclusion import conclude, conclude_infeasible, conclude_unknown
from mirsolve.linear.heuristic.start import find_start
from mirsolve.linear.mip.additions import Additions, read_additions
from mirsolve.linear.mip.boxes import beta_of
from mirsolve.linear.mip.constrained import ConstrainedSearch
from mirsolve.linear.mip.formulation import check_size
from mirsolve.linear.mip.pyomo_model import Origin, pyomo_model
from mirsolve.linear.presolve.compile import presolve
from mirsolve.linear.run import Run

CONSTRAINED = "The status and the bounds hold under the constraints of the model that was solved."
NOTHING_FOUND = (
    "No solution that meets the model's constraints was found. They may conflict, or need coefficients beyond the "
    "box that was searched: bound every coefficient to choose that box."
)


def build_model(
    problem: Problem,
    *,
    loss: str = Objective.loss,
    injective: bool = Objective.injective,
    intercept: bool = Objective.intercept,
    coef_bound: float | None = None,
) -> pyo.ConcreteModel:
    """The big-M model, in the user's units. The options are those of `solve`.

    Its variables are ``coefficient[feature]``, ``intercept``, ``error[bag]`` and the binary ``primary[bag, instance]``,
    indexed by the sets `features`, `bags` and `links`. Add linear constraints and variables, or bound and fix these,
    and then call `solve_model`. `big_m_proved` says whether the Ms provably keep the optimum of the model as built.
    """
    if not isinstance(problem, Problem):
        raise InputError("build_model takes a Problem. Make one with mirsolve.read or Problem.from_frame.")
    objective, options = Objective(loss, injective, intercept, coef_bound), Options()
    for term in objective.terms(problem):
        raise InputError(f"build_model cannot honour --{term}. Use solve.")
    check_size(problem)
    run = Run(presolve(problem, objective, options), Clock(options.time_limit))
    try:
        return pyomo_model(run)
    except CrowdedBagsError as error:
        raise InputError(conclude_infeasible(problem, objective, options, run.clock, "", error).message) from error


def solve_model(
    model: pyo.ConcreteModel,
    *,
    method: str = "highs",
    time_limit: float = Options.time_limit,
    gap: float = Options.gap,
    threads: int | None = Options.threads,
    seed: int = Options.seed,
) -> Result:
    """Minimise the mean loss of a model from `build_model` under all that was added, and set its variables' values.

    `method` is "highs", "cpsat" or "scip". The box and the Ms are derived anew, since constraints move the optimum.
    """
    if not isinstance(origin := getattr(model, "origin", None), Origin):
        raise InputError("solve_model takes a model made by mirsolve.build_model.")
    options = Options(time_limit=time_limit, gap=gap, threads=threads, seed=seed)
    clock = Clock(time_limit)
    with clock.catching_interrupts():
        additions = read_additions(model)
        _check_ranges(additions, method)
        prepare(method)
        prepare("highs")  # It does the refits.
        free = Run(presolve(origin.problem, origin.objective, options), clock.part(time_limit / 4))
        find_start(free)
        run = Run(origin.axes(free.design), clock)
        search = ConstrainedSearch(run, additions, method)
        search.solve(beta_of(run.design, *free.design.restore(free.incumbent.beta)))
        if run.best is None:
            return conclude_unknown(run, method, StopReason.BOX_EMPTY, NOTHING_FOUND)
        result = replace(conclude(run, method, StopReason.PRECISION), message=CONSTRAINED)
        chosen = np.bincount(run.best.primaries, minlength=len(origin.rows))
        errors = [abs(entry["residual"]) for entry in result.assignment]
        values = [*chosen, *errors, *result.coefficients_for(origin.problem), result.intercept, *search.extras]
        for variable, value in zip(additions.variables, np.array(values, np.float64).tolist(), strict=True):
            if not variable.fixed:
                variable.set_value(round(value) if variable.is_integer() else value, skip_validation=True)
        return result


def _check_ranges(additions: Additions, method: str) -> None:
    for column in np.flatnonzero(additions.lower > additions.upper)[:1]:
        raise InputError(f"The bounds and constraints on {additions.variables[column].name} leave it no value.")
    widths = (additions.upper - additions.lower)[additions.extras]
    if method == "cpsat" and np.isinf(widths).any():
        name = additions.variables[additions.extras][widths.argmax()].name
        raise InputError(f"CP-SAT needs bounds on the variable {name}. Give it both, or use the method highs.")
