"""Solutions in presolved coordinates: evaluating a model, refitting primaries, and alternating the two."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.clock import Clock
from mirsolve.engine.assignment import best_primaries
from mirsolve.engine.bags import Bags
from mirsolve.linear.refit.large_fits import approach_fit, fit_many_deviations, fit_normal_equations, undecided_rows
from mirsolve.linear.refit.least_absolute import fit_deviations
from mirsolve.linear.refit.least_squares import fit_squares

# A model is set aside once the rounding of the features moves its predictions by this much, or it nears overflow.
MOST_ROUNDING, LARGEST_BETA = 1e-3, 1e90
# Sizes of fits, in bags x width^2: where BLAS overtakes the kernel, and where an exact fit nears half a second.
SMALL_FIT, LARGEST_FIT = 2e5, 1e9


class Solution(NamedTuple):
    loss: float  # Summed over the bags.
    beta: Floats
    primaries: Ints


def evaluate(bags: Bags, beta: Floats, clock: Clock | None = None) -> Solution:
    """The model with its best primaries. If the clock stops a long matching, the loss is infinite."""
    if not np.abs(beta) @ (bags.resolution + MOST_ROUNDING / LARGEST_BETA) < MOST_ROUNDING:
        beta = np.zeros(bags.width)
    try:
        primaries, loss = best_primaries(bags, beta, clock)
    except TimeoutError:
        return Solution(np.inf, beta, bags.offsets[:-1])
    return Solution(loss, beta, primaries)


def refit(bags: Bags, primaries: Ints, start: Floats | None = None) -> Floats:
    """The best coefficients for these primaries, within the bounds. Undetermined ones stay at `start`, or at 0."""
    beta = np.zeros(bags.width) if start is None else start.copy()
    if bags.power == 1:
        fit_many_deviations(bags, primaries, beta)
    elif len(primaries) * bags.width**2 < SMALL_FIT or not fit_normal_equations(bags, primaries, beta):
        fit_squares(bags, primaries, beta)
    return beta


def certified_refit(bags: Bags, primaries: Ints) -> tuple[float, Floats]:
    """A lower bound on the loss of these primaries, and their best fit. It is their loss unless the fit stalls."""
    beta = np.zeros(bags.width)
    bound = (fit_squares if bags.power == 2 else fit_deviations)(bags, primaries, beta)
    return (bound if np.isfinite(bound) else 0.0) + bags.costs[primaries].sum(), beta


def timely_refit(bags: Bags, primaries: Ints, start: Floats) -> Floats:
    """`refit`, or a step towards it where that would keep the clock waiting, as with hundreds of features."""
    count, width = len(primaries), bags.width
    work = count * width**2 if bags.power == 2 else 20 * (undecided_rows(count, width) + 3 * width) * width**2
    # An active-set method refactors at each bound that it meets.
    work += width**4 * (bags.bounded and bags.power == 2)
    return refit(bags, primaries, start) if work < LARGEST_FIT else approach_fit(bags, primaries, start)


def descent_steps(bags: Bags, solution: Solution, clock: Clock) -> Iterator[Solution]:
    """The solution, then each better one that alternately refitting and assigning gives, until the clock stops."""
    yield solution
    while not clock.stopped:
        step = evaluate(bags, timely_refit(bags, solution.primaries, solution.beta), clock)
        if not step.loss < solution.loss:
            return
        yield step
        if np.array_equal(step.primaries, solution.primaries):
            return
        solution = step


def descend(bags: Bags, solution: Solution, clock: Clock) -> Solution:
    """Alternate refitting and assigning until neither helps, or the clock stops."""
    return deque(descent_steps(bags, solution, clock), maxlen=1)[0]
