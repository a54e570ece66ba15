"""Deciding consistency in any dimension, with a MIP back end on the lifted program."""

import math
from functools import partial

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.data.problem import Problem
from mirsolve.engine.milp.processes import prepare, run_request
from mirsolve.engine.milp.program import Report, Request
from mirsolve.engine.run import StopReason
from mirsolve.targets.lifted import ROW_SLACK, Lifting
from mirsolve.targets.run import TargetRun
from mirsolve.targets.search import search

# Nonzero features of the bags that enter the program. Leaving bags out only relaxes it.
MOST_ENTRIES = 300_000
JOLTS = (0.0, 1e-3, 0.03, 0.1, 0.1, 0.3)
REFINEMENT = 16.0
FINEST_GRAIN = 1e-6
# Past this radius, in spreads of the instances, squared distances are too large for a back end's tolerances.
FARTHEST = 1e3


def _as_method(backend: str, run: TargetRun) -> None:
    prepare(backend)
    search(run, patience=4)
    decide(run, backend, run.clock)


highs, cpsat = partial(_as_method, "highs"), partial(_as_method, "cpsat")


def decide(run: TargetRun, backend: str, clock: Clock) -> None:
    """Solve the program, and tighten it wherever a solution is off the paraboloid, until there is a verdict."""
    if run.decided or clock.stopped:
        return
    lifting = Lifting(_telling_bags(run), run.link, run.tolerance)
    if not lifting.root.high[-1] <= FARTHEST**2:
        run.reason = StopReason.PRECISION
        return
    regions, grain = [lifting.root], 1.0
    while regions and not run.decided:
        region = regions.pop()
        if (region.low > region.high).any():
            continue
        request = Request(
            lifting.program(region, grain), threads=run.options.thread_count, seed=run.options.seed, tuned=True
        )
        reports = list(run_request(backend, request, clock))
        points = [report.point for report in reports if report.point is not None]
        if not points:
            if clock.stopped:
                return
            if reports[-1] == Report(bound=math.inf, ended=True):
                continue
            run.reason = StopReason.PRECISION
            if reports[-1].failed:
                run.reason, run.message = StopReason.BACK_END_FAILED, reports[-1].failure(backend)
            return
        lifted = (region.high + region.low + points[-1][: len(region.low)] * (region.high - region.low)) / 2
        t, surplus = lifted[:-1], lifted[-1] - lifted[:-1] @ lifted[:-1]
        _bring_back(run, lifting, t, surplus)
        blur = (10 + 2 * len(t)) * ROW_SLACK + (0.05 * grain if backend == "cpsat" else 0.0)
        if surplus > blur:
            regions += region.split(t)
            continue
        regions.append(region)
        if surplus < -blur:
            lifting.add_tangent(lifting.restore(t))
            lifting.add_tangent(run.incumbent.point)
        elif backend == "cpsat" and grain > FINEST_GRAIN:
            grain /= REFINEMENT
        elif not run.decided:
            run.reason = StopReason.PRECISION
            return
    run.refuted |= not regions


def _bring_back(run: TargetRun, lifting: Lifting, t: Floats, surplus: float) -> None:
    """Descend from the solution. Where s exceeds |t|^2, t may sit on a saddle, so it is also jolted."""
    for jolt in JOLTS:
        if not run.decided:
            run.polish(lifting.restore(t + jolt * np.sqrt(abs(surplus) / len(t)) * run.rng.standard_normal(len(t))))


def _telling_bags(run: TargetRun) -> Problem:
    """As many bags as fit: those that the best point misses most, and as many at random."""
    problem = run.problem
    count = int(problem.n_bags * MOST_ENTRIES / (np.count_nonzero(problem.features) + problem.n_rows)) + 1
    if count >= problem.n_bags:
        return problem
    order = np.argsort(-np.abs(run.incumbent.residuals))
    run.rng.shuffle(order[count // 2 :])
    return problem.select(order[:count])
