"""The methods `highs`, `cpsat` and `scip`: a start, a box, and a back end's search inside it.

`textbook` gives the plain big-M model: no start, a guessed box, and the back end's own search settings.
"""

from functools import partial

from mirsolve.base.arrays import Ints
from mirsolve.engine.milp.processes import prepare
from mirsolve.engine.run import StopReason
from mirsolve.linear.exact.coefficients.enclosure import Box
from mirsolve.linear.heuristic.stages import in_stages
from mirsolve.linear.heuristic.start import find_start
from mirsolve.linear.mip.boxes import beta_of, bounded_radii, box_of, enclose, guessed_radii, is_whole, on_axes, within
from mirsolve.linear.mip.formulation import box_program, check_size
from mirsolve.linear.mip.search import BackEndError, Refit, Rounds, exact_refit
from mirsolve.linear.refit.descent import evaluate
from mirsolve.linear.run import BoxBound, Run


def _solve(backend: str, run: Run, textbook: bool = False) -> StopReason:
    check_size(run.design.problem)
    prepare(backend)
    axes, enclosed = on_axes(run.design), False

    def search_enclosure(stage: Run) -> None:
        nonlocal enclosed
        enclosure = enclose(stage)
        enclosed = enclosure is not None
        if enclosure is not None:
            inside = _search(stage, enclosure.box, backend, textbook)
            stage.raise_bound(min(inside, enclosure.outside_bound))

    try:
        if not textbook and is_whole(axes, guessed_radii(axes)):
            find_start(run)
        elif not textbook:
            in_stages(run, search_enclosure)
        if not (enclosed or run.done):
            _search_within_radii(run, backend, textbook)
    except BackEndError as error:
        run.message = str(error)
        return error.reason
    return StopReason.PRECISION


highs, cpsat, scip = (partial(_solve, backend) for backend in ("highs", "cpsat", "scip"))


def _search_within_radii(run: Run, backend: str, textbook: bool) -> None:
    """Search the user's box, or else a guessed one. The run moves there, so that the model it returns lies inside."""
    axes, answer = on_axes(run.design), run.answer
    radii = bounded_radii(axes, answer.model.coefficients)
    run.move_to(within(axes, radii), beta_of(axes, answer.model))
    run.accept(answer)
    inside = _search(run, box_of(run.design, run.incumbent.loss), backend, textbook)
    if is_whole(axes, radii):
        run.raise_bound(inside)
    else:
        run.box = BoxBound(radii, inside)


def _search(run: Run, box: Box, backend: str, textbook: bool) -> float:
    if run.done:
        return 0.0
    fit = partial(_refit, run, descend=not textbook)
    return Rounds(run, box_program(run.bags, box), backend, fit, tuned=not textbook).prove()


def _refit(run: Run, primaries: Ints, descend: bool) -> Refit:
    refit, beta = exact_refit(run.bags, primaries)
    if descend:
        run.polish(beta)
    else:
        run.offer(evaluate(run.bags, beta))
    return refit
