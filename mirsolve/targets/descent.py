"""Levenberg-Marquardt descent on the target point. Each bag follows whichever instance is nearest."""

from typing import Any

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.data.problem import Problem
from mirsolve.targets.links import Link
from mirsolve.targets.model import PointFit, evaluate

MOST_STEPS = 500
# Larger systems are solved roughly, so that no step outlasts the time limit by much.
LARGEST_DIRECT_SYSTEM = 500


def descend(
    problem: Problem, link: Link, point: Floats, clock: Clock, slack: float = 0.0, stall: float = 1e-9
) -> PointFit:
    """Lower the sum of squares of what the residuals exceed `slack` by, until a step gains under the share `stall`."""

    def excess(fit: PointFit) -> Floats:
        return fit.residuals - fit.residuals.clip(-slack, slack) if slack else fit.residuals

    fit, damping = evaluate(problem, link, point), 1e-3
    for _ in range(MOST_STEPS):
        errors = excess(fit)
        loss = errors @ errors
        pulls = link.slopes(fit.distances) / np.where(fit.distances > 0, fit.distances, np.inf)
        jacobian = fit.point - problem.features[fit.primaries]
        jacobian *= (pulls * (errors != 0) if slack else pulls)[:, None]
        size = np.linalg.norm(jacobian)
        if not (loss > 0 and size > 1e-150):
            break
        jacobian /= size
        growth = 3.0
        while damping < 1e4 and not clock.stopped:
            # Far out on a link's plateau a step can overflow. It is then refused like any other bad step.
            with np.errstate(over="ignore", invalid="ignore"):
                step = damped_step(jacobian, errors, damping / len(point)) / size
                trial = evaluate(problem, link, fit.point + step)
                gain = loss - np.square(excess(trial)).sum()
            if gain > 0 and trial.distances.max() < np.inf:
                break
            damping *= growth
            growth *= 2
        else:
            break
        fit, damping = trial, max(damping / 5, 1e-13)
        if gain < stall * loss:
            break
    return fit


def damped_step(jacobian: Floats, errors: Floats, damping: float) -> Floats:
    """The step that minimises |errors - jacobian @ step|^2 + damping x |step|^2."""
    rows, columns = jacobian.shape
    if min(rows, columns) > LARGEST_DIRECT_SYSTEM:
        from scipy.sparse.linalg import lsqr

        return lsqr(jacobian, errors, damp=np.sqrt(damping), iter_lim=15)[0]
    gram = jacobian.T @ jacobian if columns <= rows else jacobian @ jacobian.T
    gram.flat[:: len(gram) + 1] += damping
    step: Any = np.linalg.solve(gram, errors @ jacobian if columns <= rows else errors)
    return step if columns <= rows else step @ jacobian
