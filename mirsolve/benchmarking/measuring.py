"""One run in this process: load the problem, warm the method up, solve, and verify."""

import json
import sys
import traceback
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mirsolve.base.arrays import bag_of_rows
from mirsolve.base.errors import InputError, MirsolveError
from mirsolve.benchmarking.instances import Instance, companions, digest_of
from mirsolve.benchmarking.models import MODELS, ModelAdapter
from mirsolve.benchmarking.outcomes import Failure, Outcome, failure
from mirsolve.benchmarking.tasks import Task
from mirsolve.benchmarking.user.sources import is_users
from mirsolve.data.objective import UNMATCHED
from mirsolve.data.problem import Problem, Truth
from mirsolve.engine.milp.processes import BACKENDS
from mirsolve.engine.run import StopReason
from mirsolve.engine.verification import verify
from mirsolve.generators.generate import generate

WARM_UP_SECONDS = 0.1
# A back end loads in a process of its own, which a time limit may end. Its warm-up must wait for that to start.
BACKEND_WARM_UP_SECONDS = 30.0
_WARM: defaultdict[str, set[str]] = defaultdict(set)


def load_instance(instance: Instance, model: ModelAdapter) -> Problem:
    if instance.problem is not None:
        return instance.problem
    if instance.current_digest() != instance.digest:
        raise InputError(f"{instance.name} changed after the batch began. Run the command again.")
    if instance.generator is None:
        return load_file(instance.files["data"], model, instance.reading)
    return generate(instance.generator, **{**instance.parameters, **instance.files})


def load_file(path: str | Path, model: ModelAdapter, reading: Mapping[str, Any]) -> Problem:
    """Read a problem, and the truth that `generate` saved beside it."""
    problem = model.read(path, reading)
    truth_file = companions(Path(path)).get("truth")
    if problem.truth is None and truth_file is not None:
        # The truth does not apply once the reading options have changed the bags, the ids or the features.
        with suppress(KeyError, TypeError, ValueError):
            return replace(problem, truth=_truth(problem, json.loads(Path(truth_file).read_bytes())))
    return problem


def _truth(problem: Problem, saved: dict[str, Any]) -> Truth:
    keys = zip(problem.bag_ids[bag_of_rows(problem.offsets)], map(str, problem.instance_names()), strict=True)
    rows = {key: row for row, key in enumerate(keys)}
    chosen = {str(entry["bag"]): entry["instance"] for entry in saved["assignment"]}
    primaries = np.array([UNMATCHED if chosen[bag] is None else rows[bag, str(chosen[bag])] for bag in problem.bag_ids])
    if set(saved.get("coefficients", ())) != set(problem.feature_names):
        return Truth(primaries)
    coefficients = np.array([saved["coefficients"][name] for name in problem.feature_names], np.float64)
    return Truth(primaries, coefficients, float(saved["intercept"]))


def warm_up(task: Task) -> None:
    """Run the method on a tiny problem, so that the imports it makes along the way are not timed."""
    seconds = WARM_UP_SECONDS
    if task.method in BACKENDS:
        # With its default settings, a back end ends the tiny problem at once.
        task, seconds = replace(task, settings={}), BACKEND_WARM_UP_SECONDS
    if task.goal.get("bounds") or task.goal.get("base"):  # They name features that the tiny problem lacks.
        task = replace(task, goal={**task.goal, "bounds": {"x1": (0, None)}, "base": {}})
    variant = digest_of([task.model, task.goal, task.settings])
    with suppress(MirsolveError):  # If the fault is not the tiny problem's, the run itself will report it.
        while variant not in _WARM[task.method]:
            problem, modules = generate(**MODELS[task.model].tiny), len(sys.modules)
            result = solve(task, problem, time_limit=seconds)
            if result.stop_reason == StopReason.INTERRUPT:
                raise KeyboardInterrupt
            # An import may have used up the time, and so have hidden a later one.
            if len(sys.modules) == modules or result.stop_reason != StopReason.TIME_LIMIT:
                _WARM[task.method].add(variant)


def solve(task: Task, problem: Problem, **overrides: Any) -> Any:
    limits = {name: task.limits[name] for name in ("time_limit", "gap", "threads")}
    options = {**task.settings, **task.goal, **limits, "method": task.method, "seed": task.seed, **overrides}
    result = MODELS[task.model].solve(problem, **options)
    if task.method in BACKENDS and result.stop_reason == StopReason.TIME_LIMIT:
        _WARM[task.method].clear()
    return result


def measure(task: Task, problem: Problem, result: Any) -> dict[str, Any]:
    """The facts of a run. A result that fails verification gives no objective and no bound."""
    planted, planted_exactly = MODELS[task.model].planted(problem, task.goal)
    facts = {
        "bags": problem.n_bags,
        "rows": problem.n_rows,
        "features": problem.n_features,
        "planted_objective": planted,
        "seconds": result.seconds,
        "stop_reason": str(result.stop_reason),
    }
    claims_something = result.objective is not None or result.status != "unknown"
    if claims_something and (faults := verify(problem, result)):
        # A user's model that breaks a bound is that function's fault, and casts no doubt on any claim of ours.
        return failure(Failure.INVALID if task.function is None else Failure.ERROR, " ".join(faults), **facts).facts
    exact_fits: list[Any] = [planted] * planted_exactly + [result.objective] * _is_exact_fit(problem, result)
    return facts | {
        "exact_fit": max(exact_fits, default=0.0),
        "status": str(result.status),
        "message": result.message,
        "consistent": getattr(result, "consistent", None),
        "objective": result.objective,
        "lower_bound": result.lower_bound,
        "accuracy": _accuracy(problem, result.assignment),
        "trace": [[step["seconds"], step["objective"], step["lower_bound"]] for step in result.trace],
    }


def _is_exact_fit(problem: Problem, result: Any) -> bool:
    """For a verified result. Only an exact fit has the gap 0 without a bound that meets it."""
    if result.gap != 0:
        return False
    return result.lower_bound < result.objective or not verify(problem, replace(result, lower_bound=0.0))


def _accuracy(problem: Problem, assignment: list[dict[str, Any]]) -> float | None:
    if problem.truth is None or not assignment:
        return None
    primaries = problem.truth.primaries
    names = np.where(primaries == UNMATCHED, np.array(None), problem.instance_names()[primaries])
    planted = dict(zip(problem.bag_ids, map(str, names), strict=True))
    return float(np.mean([planted[str(entry["bag"])] == str(entry["instance"]) for entry in assignment]))


def failure_from(error: BaseException) -> Outcome:
    if isinstance(error, MirsolveError):
        return failure(Failure.ERROR, str(error))
    frames = traceback.extract_tb(error.__traceback__)
    place = next((frame for frame in reversed(frames) if is_users(frame.filename)), frames[-1])
    status = Failure.OUT_OF_MEMORY if isinstance(error, MemoryError) else Failure.ERROR
    where = place.name if place.filename.startswith("<") else Path(place.filename).name  # A callable has no file.
    return failure(status, f"{type(error).__name__}: {error} ({where}, line {place.lineno})")
