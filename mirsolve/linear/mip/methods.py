"""The methods `highs`, `cpsat` and `scip`: a start, a box, and a back end's search inside it.

`textbook` gives the plain big-M model: no start, a guessed box, and the back end's own search settings.
"""

from functools import partial

import numpy as np

from mirsolve.base.arrays import Ints
from mirsolve.base.errors import InputError
from mirsolve.engine.milp.processes import prepare
from mirsolve.engine.run import StopReason
from mirsolve.linear.heuristic.start import find_start
from mirsolve.linear.mip.boxes import axis_design, beta_of, box_of, choose_radii, enclose, within
from mirsolve.linear.mip.formulation import Box, box_program, check_size
from mirsolve.linear.mip.search import Fit, Search
from mirsolve.linear.refit.descent import certified_refit, evaluate
from mirsolve.linear.run import BoxBound, Run


def highs(run: Run, textbook: bool = False) -> StopReason:
    return _solve(run, "highs", textbook)


def cpsat(run: Run, textbook: bool = False) -> StopReason:
    return _solve(run, "cpsat", textbook)


def scip(run: Run, textbook: bool = False) -> StopReason:
    return _solve(run, "scip", textbook)


def _solve(run: Run, backend: str, textbook: bool) -> StopReason:
    check_size(run.design.problem)
    if run.design.objective.bounds or run.design.objective.base:
        raise InputError(f"Method {backend} cannot honour --bound or --base. Use auto or bnb.")
    prepare(backend)
    if not textbook:
        find_start(run)
    if run.done:
        return StopReason.PRECISION
    if not textbook and (enclosure := enclose(run)) is not None:
        inside = _search(run, Box(enclosure.lower, enclosure.upper), backend, textbook)
        run.raise_bound(min(inside, enclosure.outside_bound))
    else:
        _search_within_radii(run, backend, textbook)
    return StopReason.PRECISION


def _search_within_radii(run: Run, backend: str, textbook: bool) -> None:
    """Search the user's box, or else a guessed one. The run moves there, so that the model it returns lies inside."""
    design = run.design
    axes = axis_design(design, design.rows, design.bags.instances)
    coefficients, intercept = design.restore(run.incumbent.beta)
    radii, outside_bound = choose_radii(run, axes, coefficients, tighten=not textbook)
    if run.done:
        return
    run.move_to(within(axes, radii), beta_of(axes, coefficients, intercept))
    inside = _search(run, box_of(axes, radii, run.incumbent.loss), backend, textbook)
    run.raise_bound(min(inside, outside_bound))
    if design.objective.coef_bound is None:
        run.box = BoxBound(radii, inside)


def _search(run: Run, box: Box, backend: str, textbook: bool) -> float:
    if run.done:
        return 0.0
    fit = partial(_fit, run, descend=not textbook)
    return Search(run, box_program(run.bags, box), backend, fit, tuned=not textbook).prove()


def _fit(run: Run, primaries: Ints, descend: bool) -> Fit:
    bags = run.bags
    floor, beta = certified_refit(bags, primaries)
    if descend:
        run.polish(beta)
    else:
        run.offer(evaluate(bags, beta))
    return Fit(floor, np.abs(bags.targets[primaries] - bags.features[primaries] @ beta))
