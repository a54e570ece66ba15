"""The mixed-integer model in Pyomo, for adding constraints of one's own. docs/mip.md has examples."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyomo.environ as pyo

from mirsolve.base.checks import require_problem
from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.data.objective import Bounds, Objective
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.assignment import CrowdedBagsError
from mirsolve.engine.milp.processes import prepare
from mirsolve.engine.result import Result
from mirsolve.engine.run import Status, StopReason
from mirsolve.linear.conclusion import conclude, conclude_infeasible, conclude_unknown
from mirsolve.linear.heuristic.start import find_start
from mirsolve.linear.methods import find_method
from mirsolve.linear.mip.additions import Additions, read_additions
from mirsolve.linear.mip.constrained import ConstrainedSearch
from mirsolve.linear.mip.formulation import check_size
from mirsolve.linear.mip.pyomo_model import Origin, pyomo_model
from mirsolve.linear.mip.search import BackEndError
from mirsolve.linear.presolve.compile import presolve
from mirsolve.linear.run import Run

CONSTRAINED = "The status and the bounds hold under the constraints of the model that was solved."
NOTHING_FOUND = (
    "No solution that meets the model's constraints was found. They may conflict, or need coefficients beyond the "
    "box that was searched: bound every coefficient to choose that box."
)
GUESSED = "No box is proved to hold the optimum, so the big-M values would be a guess that may cut it off."


class GuessedBoxWarning(UserWarning):
    """The Ms of a Pyomo model rest on a guess."""


def build_model(
    problem: Problem,
    *,
    loss: str = Objective.loss,
    injective: bool = Objective.injective,
    intercept: bool = Objective.intercept,
    coef_bound: float | None = None,
    bounds: Bounds | None = None,
    base: Mapping[str, str] | None = None,
    ridge: float = Objective.ridge,
    unmatched_cost: float | None = None,
    guess_box: bool = False,
) -> pyo.ConcreteModel:
    """The big-M model, in the user's units. The options are those of `solve`.

    Its variables are ``coefficient[feature]``, ``intercept``, ``error[bag]`` and the binary ``primary[bag, instance]``
    and ``unmatched[bag]``. Add linear constraints and variables, or bound and fix these, and then call `solve_model`.
    `big_m_proved` says whether the Ms provably keep the optimum of the model as built. Unless `guess_box` is set,
    there is a warning if they do not.
    """
    require_problem("build_model", problem, Problem)
    objective = Objective(loss, injective, intercept, coef_bound, bounds or {}, base or {}, ridge, unmatched_cost)
    model = compile_model(problem, objective)
    if not (model.big_m_proved or guess_box):
        remedy = "solve_model does not use them. For another solver, give coef_bound, or set guess_box=True."
        warnings.warn(f"{GUESSED} {remedy}", GuessedBoxWarning, stacklevel=2)
    return model


def compile_model(problem: Problem, objective: Objective, standardised: bool = False) -> pyo.ConcreteModel:
    find_method("highs", objective.terms(problem))
    check_size(problem)
    options, clock = Options(), Clock(Options.time_limit)
    try:
        return pyomo_model(Run(presolve(problem, objective, options), clock), standardised)
    except CrowdedBagsError as error:
        raise InputError(conclude_infeasible(problem, objective, options, clock, "", error).message) from error


def solve_model(
    model: pyo.ConcreteModel,
    *,
    method: str = "highs",
    time_limit: float = Options.time_limit,
    gap: float = Options.gap,
    threads: int | None = Options.threads,
    seed: int = Options.seed,
) -> Result:
    """Minimise the objective of a model from `build_model` under all that was added, and set its variables' values.

    `method` is "highs", "cpsat" or "scip". The box and the Ms are derived anew, since constraints move the optimum.
    """
    if not isinstance(origin := getattr(model, "origin", None), Origin):
        raise InputError("solve_model takes a model made by mirsolve.build_model.")
    options = Options(time_limit=time_limit, gap=gap, threads=threads, seed=seed)
    with (clock := Clock(time_limit)).catching_interrupts():
        additions = read_additions(model)
        prepare(method)
        for column in np.flatnonzero(additions.lower > additions.upper):
            run = Run(presolve(origin.problem, origin.objective, options), clock)
            return _conflict(run, method, f"They leave {additions.variables[column].name} no value.")
        _check_extras(additions, method)
        prepare("highs")  # It does the refits.
        search = ConstrainedSearch(_free_run(origin, additions, options, clock), additions, method, clock)
        run, reason = search.run, StopReason.PRECISION
        try:
            if not search.solve():
                return _conflict(run, method)
            reason = StopReason.BACK_END_FAILED if run.message else reason
        except BackEndError as error:
            run.message, reason = str(error), error.reason
        if run.best is None:
            return conclude_unknown(
                run, method, reason if run.message else StopReason.BOX_EMPTY, run.message or NOTHING_FOUND
            )
        for variable, value in zip(additions.variables, search.values.tolist(), strict=True):
            if not variable.fixed:
                variable.set_value(round(value) if variable.is_integer() else value, skip_validation=True)
        run.message = " ".join(filter(None, [run.message, CONSTRAINED]))
        return conclude(run, method, reason, settle_ties=False)


def _free_run(origin: Origin, additions: Additions, options: Options, clock: Clock) -> Run:
    """A run on all of the model's links, within the coefficients' ranges, with a start."""
    objective, ranges = additions.loosen(origin), np.column_stack([additions.lower, additions.upper])
    bounds = dict(zip(origin.problem.feature_names, ranges[additions.coefficients].tolist(), strict=True))
    design = presolve(origin.problem, replace(objective, bounds=bounds), options)
    free = Run(replace(design, objective=objective).variant(origin.candidates), clock.part(options.time_limit / 4))
    find_start(free)
    # Counted from the start, a strong feature's large terms are not rounded into every residual.
    centred = Run(free.design.variant(origin=free.answer.model), clock)
    centred.continue_from(free.answer.model)
    return centred


def _conflict(run: Run, method: str, detail: str = "") -> Result:
    result = conclude_unknown(run, method, StopReason.CONFLICT, f"The model's constraints conflict. {detail}".strip())
    return replace(result, status=Status.INFEASIBLE, stop_reason=StopReason.CONFLICT.value)


def _check_extras(additions: Additions, method: str) -> None:
    widths = (additions.upper - additions.lower)[additions.extras]
    if method == "cpsat" and np.isinf(widths).any():
        name = additions.variables[additions.extras][widths.argmax()].name
        raise InputError(f"CP-SAT needs bounds on the variable {name}. Give it both, or use the method highs.")
