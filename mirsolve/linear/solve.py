"""The one entry point: check, presolve, run a method, and restore its solution."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from mirsolve.base.arrays import LARGEST_VALUE
from mirsolve.base.checks import require_known, require_number, require_problem
from mirsolve.base.clock import Clock
from mirsolve.base.documents import load_document
from mirsolve.base.errors import InputError
from mirsolve.base.resources import blas_threads
from mirsolve.base.saving import check_output
from mirsolve.data.objective import Bounds, LinearModel, Objective
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.assignment import CrowdedBagsError
from mirsolve.engine.result import Result, coefficients_for
from mirsolve.engine.run import Progress, ProofEstimate, StopReason
from mirsolve.linear.conclusion import conclude, conclude_infeasible
from mirsolve.linear.heuristic.search import polish_incumbent
from mirsolve.linear.methods import METHODS, find_method
from mirsolve.linear.presolve.compile import presolve
from mirsolve.linear.run import Run
from mirsolve.linear.uniqueness.alternatives import find_alternatives

# With `polish`, a method that would use all the time gets this share of it.
METHOD_SHARE = 0.9
# With `certificate`, the rest of the time is kept for certifying.
UNCERTIFIED_SHARE = 0.5
MOST_WITHIN = 1e6


def solve(
    problem: Problem,
    *,
    method: str = "auto",
    loss: str = Objective.loss,
    injective: bool = Objective.injective,
    intercept: bool = Objective.intercept,
    coef_bound: float | None = None,
    bounds: Bounds | None = None,
    base: Mapping[str, str] | None = None,
    ridge: float = Objective.ridge,
    unmatched_cost: float | None = None,
    time_limit: float = Options.time_limit,
    gap: float = Options.gap,
    threads: int | None = Options.threads,
    seed: int = Options.seed,
    start: Any = None,
    polish: bool = False,
    within: float | None = None,
    certificate: str | Path | None = None,
    checkpoint: str | Path | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    on_estimate: Callable[[ProofEstimate], None] | None = None,
    **settings: Any,
) -> Result:
    """Minimise the objective over all models and primaries, and prove the optimum where time allows.

    Parameters
    ----------
    method : a name from docs/methods.md. `settings` are passed on to it.
    loss : "l2" (squared) or "l1" (absolute).
    injective : whether an instance may be primary in at most one bag.
    intercept : whether the model has an intercept.
    coef_bound : a bound on the size of each coefficient. The intercept stays free.
    bounds : feature name to (low, high), with None for an open side.
    base : categorical column to the level whose coefficient is 0.
    ridge : the factor on the sum of the squared coefficients, without the intercept. For "l2" only.
    unmatched_cost : the loss at which a bag may go without a primary.
    time_limit : seconds. At the limit, and on Ctrl-C, the best solution and bound so far are returned.
    gap : the relative gap between objective and bound that counts as optimal.
    threads : all cores by default; one with a scheduler.
    start : what to continue from: a result, a linear `Model`, the file of either, or the coefficients in an array,
        perhaps followed by the intercept.
    polish : whether to follow the method with a local search, for which the last tenth of the time is kept.
    within : also describe all solutions with a loss of up to (1 + within) times the optimum.
    certificate : a file for a proof of `lower_bound`, which `verify` checks. An exact method then gets half of the
        time, and the result states only the bound that is certified.
    checkpoint : a file that keeps the state of the proof. If it exists, the proof goes on from there.
    scheduler : the address of a Dask scheduler, whose workers then do the proof.
    on_progress : called at each improvement, from any thread.
    on_estimate : called twice a second during a proof, from any thread, with its nodes and a guess at what is left.
    """
    require_problem("solve", problem, Problem)
    bounds, base = {} if bounds is None else bounds, {} if base is None else base
    objective = Objective(loss, injective, intercept, coef_bound, bounds, base, ridge, unmatched_cost)
    threads = 1 if threads is None and scheduler is not None else threads
    options = Options(time_limit=time_limit, gap=gap, threads=threads, seed=seed)
    run_method = find_method(method, objective.terms(problem)).load()
    require_known(f"Method {method}", "setting", settings, list(inspect.signature(run_method).parameters)[1:])
    require_number(0, MOST_WITHIN, optional=True, within=within)
    _require_able(method, ("auto", "bnb"), checkpoint=checkpoint, scheduler=scheduler)
    _require_able(method, [name for name, spec in METHODS.items() if spec.exact], within=within)
    model = None if start is None else _starting_model(problem, start)
    if certificate is not None:
        check_output(certificate, *(path for path in (start, checkpoint) if isinstance(path, str | Path)))
        from mirsolve.linear.certificates.certify import certified
    if injective:
        import_module("pandas")  # It numbers the instances, and loading it is not solving time.

    with ExitStack() as stack:
        if lasting := checkpoint is not None or scheduler is not None:
            from mirsolve.linear.long_proofs.proof import long_proof

            proof = stack.enter_context(long_proof(problem, objective, checkpoint, scheduler))
            run_method = partial(proof.prove, proof_first=method == "bnb")
        if within is not None:
            import_module("mirsolve.linear.uniqueness.within")
        # Methods run their own threads, which those of BLAS would only compete with.
        stack.enter_context(blas_threads())
        stack.enter_context((whole_clock := Clock(time_limit)).catching_interrupts())
        shared = certificate is not None and METHODS[method].exact
        clock = whole_clock.part(UNCERTIFIED_SHARE * time_limit) if shared else whole_clock
        method_clock = clock.part(METHOD_SHARE * clock.remaining) if polish else clock
        try:
            # A start or a checkpoint must not be lost, so its presolve is never cut short.
            design = presolve(problem, objective, options, None if model or lasting else clock)
            run = Run(design, method_clock, on_progress)
            run.on_estimate, run.near_share = on_estimate, max(run.near_share, within or 0.0)
            if model is not None:
                run.continue_from(model)
            reason = run_method(run, **settings) if design.complete else StopReason.TIME_LIMIT
            if polish:
                reason = StopReason.TIME_LIMIT if method_clock.stopped else reason
                run.clock = clock
                polish_incumbent(run)
            result = _described(run, method, reason, within)
        except CrowdedBagsError as error:
            result = conclude_infeasible(problem, objective, options, clock, method, error)
        return result if certificate is None else certified(problem, result, certificate, whole_clock)


def _require_able(method: str, able: Sequence[str], **given: object) -> None:
    for option, value in given.items():
        if value is not None and method not in able:
            raise InputError(f"Method {method} cannot honour --{option}. Use one that can: {', '.join(able)}.")


def _described(run: Run, method: str, reason: StopReason, within: float | None) -> Result:
    """The result, with what is known of the other solutions that do about as well."""
    description = None
    if within is not None:
        from mirsolve.linear.uniqueness.within import describe_within

        description = describe_within(run, within)
        run.message = " ".join(filter(None, [run.message, description.message])) or None
    # A mirror image may take the answer's place, which must not happen to a published method or to a proof in a box.
    sought = run.design.complete and (run.box is None or run.proved) and (METHODS[method].exact or method == "search")
    others = find_alternatives(run, description.models if description else ()) if sought else []
    result = conclude(run, method, reason, alternatives=others)
    if description is None:
        return result
    marked = [entry | {"certain": mark} for entry, mark in zip(result.assignment, description.certain, strict=True)]
    return replace(result, assignment=marked, **description.fields)


def _starting_model(problem: Problem, start: Any) -> LinearModel:
    name = start if isinstance(start, str | Path) else "The start"
    if isinstance(start, str | Path):
        start = load_document(start, result=Result, model="mirsolve.learning.model:Model")
    if hasattr(start, "coefficients"):
        if start.coefficients is None:
            raise InputError(f"{name} holds no linear model. Start from a result with a solution, or a linear fit.")
        values = np.append(coefficients_for(problem, start.coefficients), start.intercept or 0.0)
    else:
        values = np.asarray(start)
        if values.dtype.kind not in "iuf" or values.shape not in ((problem.n_features,), (problem.n_features + 1,)):
            raise InputError(
                f"start takes a result, a linear model, the file of either, or {problem.n_features} coefficients, "
                "perhaps followed by the intercept."
            )
    model = LinearModel(values[: problem.n_features].astype(np.float64), float(values[problem.n_features :].sum()))
    with np.errstate(all="ignore"):
        if not (np.abs(problem.features @ model.coefficients + model.intercept) < LARGEST_VALUE).all():
            raise InputError("The start's model gives predictions that are far too large. Use another start, or none.")
    return model
