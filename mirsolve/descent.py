"""Solutions in presolved coordinates: evaluating a model, refitting primaries, and alternating the two."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mirsolve.arrays import Floats, Ints
from mirsolve.assignment import match
from mirsolve.clock import Clock
from mirsolve.kernels.bags import Bags, price_rows
from mirsolve.kernels.deviations import fit_deviations
from mirsolve.kernels.squares import fit_squares

# Beyond this, whitened weights fit the rounding errors of the data.
LARGEST_WEIGHT = 1e10


class Solution(NamedTuple):
    loss: float  # Summed over the bags.
    weights: Floats
    primaries: Ints


def evaluate(bags: Bags, weights: Floats) -> Solution:
    """The model with its best primaries."""
    if not np.abs(weights).max(initial=0.0) < (np.inf if bags.bounded else LARGEST_WEIGHT):
        weights = np.zeros(bags.width)
    costs, primaries = np.empty(len(bags.features)), np.empty(len(bags.labels), np.int64)
    loss = price_rows(bags, weights, costs, primaries)
    if bags.injective:
        primaries = match(costs, bags.offsets, bags.instances)[0]
        loss = float(costs[primaries].sum())
    return Solution(loss, weights, primaries)


def refit(bags: Bags, primaries: Ints, start: Floats | None = None) -> Floats:
    """The best weights for these primaries, within the limits. Undetermined weights stay at `start`, or at 0."""
    weights = np.zeros(bags.width) if start is None else start.copy()
    (fit_squares if bags.power == 2 else fit_deviations)(bags, primaries, weights)
    return weights


def descent_steps(bags: Bags, solution: Solution, clock: Clock) -> Iterator[Solution]:
    """The solution, then each better one that alternately refitting and assigning gives, until the clock stops."""
    yield solution
    while not clock.stopped:
        step = evaluate(bags, refit(bags, solution.primaries, solution.weights))
        if not step.loss < solution.loss:
            return
        yield step
        if np.array_equal(step.primaries, solution.primaries):
            return
        solution = step


def descend(bags: Bags, solution: Solution, clock: Clock) -> Solution:
    """Alternate refitting and assigning until neither helps, or the clock stops."""
    return deque(descent_steps(bags, solution, clock), maxlen=1)[0]
