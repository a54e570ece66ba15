"""The one entry point: check, presolve, run a method, and restore its solution."""

import inspect
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from mirsolve.base.arrays import LARGEST_VALUE, bag_of_rows
from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.assignment import CrowdedBagsError, assign
from mirsolve.engine.result import Result
from mirsolve.engine.run import Progress, StopReason
from mirsolve.linear.conclusion import conclude, conclude_infeasible
from mirsolve.linear.heuristic.search import polish_incumbent
from mirsolve.linear.methods import load_method
from mirsolve.linear.presolve.compile import presolve
from mirsolve.linear.refit.descent import evaluate, refit, timely_refit
from mirsolve.linear.run import Run

# With `polish`, a method that would use all the time gets this share of it.
METHOD_SHARE = 0.9
_LINEAR_ALGEBRA = ThreadpoolController()


def solve(
    problem: Problem,
    *,
    method: str = "auto",
    loss: str = Options.loss,
    injective: bool = Options.injective,
    intercept: bool = Options.intercept,
    coef_bound: float | None = Options.coef_bound,
    time_limit: float = Options.time_limit,
    gap: float = Options.gap,
    threads: int | None = Options.threads,
    seed: int = Options.seed,
    start: Result | str | Path | None = None,
    polish: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
    **settings: Any,
) -> Result:
    """Minimise the mean loss over all models and primaries, and prove the optimum where time allows.

    Parameters
    ----------
    method : a name from docs/methods.md. `settings` are passed on to it.
    loss : "l2" (squared) or "l1" (absolute).
    injective : whether an instance may be primary in at most one bag.
    intercept : whether the model has an intercept.
    coef_bound : a bound on the size of each coefficient. The intercept stays free.
    time_limit : seconds. At the limit, and on Ctrl-C, the best solution and bound so far are returned.
    gap : the relative gap between objective and bound that counts as optimal.
    threads : all cores by default.
    start : a result, or its file, to continue from.
    polish : whether to follow the method with a local search, for which the last tenth of the time is kept.
    on_progress : called at each improvement, from any thread.
    """
    if not isinstance(problem, Problem):
        raise InputError("solve takes a Problem. Make one with mirsolve.read, Problem.from_frame or Problem.from_bags.")
    options = Options(loss, injective, intercept, coef_bound, time_limit, gap, threads, seed)
    run_method = load_method(method)
    known = list(inspect.signature(run_method).parameters)[1:]
    if unknown := set(settings) - set(known):
        raise InputError(f"Method {method} has no setting {min(unknown)!r}. It takes: {', '.join(known) or 'none'}.")
    if isinstance(start, str | Path):
        start = Result.load(start)
    if injective:
        import_module("pandas")  # It numbers the instances, and loading it is not solving time.

    clock = Clock(time_limit)
    method_clock = clock.part(METHOD_SHARE * time_limit) if polish else clock
    # Methods run their own threads, which those of BLAS would only compete with.
    with clock.catching_interrupts(), _LINEAR_ALGEBRA.limit(limits=1):
        # A start must not be lost, so its presolve is never cut short.
        run = Run(presolve(problem, options, clock if start is None else None), method_clock, on_progress)
        try:
            if start is not None:
                _continue_from(run, start)
            reason = run_method(run, **settings) if run.design.complete else StopReason.TIME_LIMIT
            if polish:
                reason = StopReason.TIME_LIMIT if method_clock.stopped else reason
                run.clock = clock
                polish_incumbent(run)
            return conclude(run, method, reason)
        except CrowdedBagsError as error:
            return conclude_infeasible(run, method, error.bags)


def _continue_from(run: Run, start: Result) -> None:
    """Refit the primaries that the start's model picks, which can only lower its loss."""
    design, problem, bags = run.design, run.design.problem, run.bags
    predictions = problem.features @ start.coefficients_for(problem) + (start.intercept or 0.0)
    predictions = (predictions[design.rows] - design.label_centre) / design.label_unit
    if not (np.abs(predictions) < LARGEST_VALUE).all():
        raise InputError("The start's model gives predictions that are far too large. Use another start, or none.")
    costs = np.abs(bags.labels[bag_of_rows(bags.offsets)] - predictions) ** bags.power
    primaries = assign(costs, bags.offsets, bags.instances)
    # The start's own model, in presolved coordinates, is the one that makes its predictions.
    beta = refit(bags._replace(labels=predictions[primaries], power=2), primaries)
    run.offer(evaluate(bags, timely_refit(bags, primaries, beta)))
