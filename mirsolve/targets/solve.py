"""The entry point of the target-point model."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import cast

import numpy as np

from mirsolve.base.arrays import LARGEST_VALUE
from mirsolve.base.checks import require_choice, require_number, require_problem
from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.base.resources import blas_threads
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.run import Progress
from mirsolve.targets.conclusion import conclude
from mirsolve.targets.links import Link
from mirsolve.targets.methods import LEARNING_METHODS, METHODS, TOLERANCE
from mirsolve.targets.result import TargetResult
from mirsolve.targets.run import TargetRun


def target(
    problem: Problem,
    method: str = "auto",
    *,
    link: str = "distance",
    link_scale: float | str = 1.0,
    learn_weights: bool = False,
    tolerance: float | None = None,
    time_limit: float = Options.time_limit,
    gap: float = Options.gap,
    threads: int | None = Options.threads,
    seed: int = Options.seed,
    on_progress: Callable[[Progress], None] | None = None,
) -> TargetResult:
    """Find the point whose least distance to each bag best gives its label, and decide if any gives all exactly.

    Parameters
    ----------
    method : a name from docs/target.md.
    link : how a label follows from the distance: "distance", "exponential", "lennard-jones" or, learned, "monotone".
    link_scale : a stated link's unit of distance, or "learn".
    learn_weights : whether to learn how much each feature counts in the distance.
    tolerance : the largest error of a reproduced label, in the labels' units. By default, 1e-5 of the largest label.
    time_limit, gap, threads, seed, on_progress : as for `mirsolve.solve`.
    """
    require_problem("target", problem, Problem)
    require_choice("method", method, METHODS)
    require_number(0, LARGEST_VALUE, optional=True, tolerance=tolerance)
    for role in problem.extra_columns:
        command = "fit" if role == "score" else "solve"
        raise InputError(f"target cannot honour a {role} column (--{role}). Leave it out, or use mirsolve {command}.")
    options = Options(time_limit=time_limit, gap=gap, threads=threads, seed=seed)
    if tolerance is None:
        tolerance = TOLERANCE * np.abs(problem.labels).max()
    run_method, learn_scale = resolve_name(f"mirsolve.targets.{METHODS[method]}"), link_scale == "learn"
    stated = Link(link, 1.0 if learn_scale else cast(float, link_scale))
    if link == "monotone" and stated.scale != 1:
        raise InputError("A monotone link has no scale. Leave out link_scale (--link-scale), or state a link.")
    if learn_weights or learn_scale or link == "monotone":
        if method not in LEARNING_METHODS:
            raise InputError(f"Method {method} needs a stated link and equal weights. To learn either, use auto.")
        from mirsolve.targets.learning import learn

        run_method = partial(learn, learn_weights=bool(learn_weights), learn_scale=learn_scale)

    with blas_threads(), (clock := Clock(time_limit)).catching_interrupts():
        run = TargetRun(problem, stated, float(tolerance), options, clock, on_progress)
        run_method(run)
        return conclude(run, method)
