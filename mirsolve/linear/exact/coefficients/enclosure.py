"""A box on the coefficients that provably holds every better model, as big-M formulations need."""

from collections.abc import Iterable
from typing import NamedTuple

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.linear.exact.coefficients.box_search import BoxSearch
from mirsolve.linear.refit.descent import Solution, evaluate
from mirsolve.linear.run import Run

# Half-widths to try, in spreads of the labels.
UNITS = (2.0, 8.0, 32.0, 128.0)


class Box(NamedTuple):
    lower: Floats
    upper: Floats

    @property
    def middle(self) -> Floats:
        return (self.lower + self.upper) / 2

    @property
    def half(self) -> Floats:
        return (self.upper - self.lower) / 2


class Enclosure(NamedTuple):
    """No beta within the bags' bounds, but outside the box, has a summed loss below `outside_bound`."""

    box: Box
    outside_bound: float


class _FixedCutoff(Run):
    """A run that gives up as soon as a model that it is shown beats the target."""

    seeks_optimum = False  # Under added constraints, the best model need not be a least-loss fit of its primaries.

    def __init__(self, run: Run, clock: Clock, target: float) -> None:
        super().__init__(run.design, clock)
        self.offer(run.incumbent)
        self._target = target

    @property
    def cutoff(self) -> float:
        return self._target

    def polish(self, beta: Floats) -> Solution:
        solution = evaluate(self.bags, beta)
        if solution.loss < self._target:
            self.clock.cancel()
        return solution


def prove_enclosure(
    run: Run, seconds: float, target: float | None = None, units: Iterable[float] = UNITS
) -> Enclosure | None:
    """A box outside which the loss reaches `target`, by default the run's cutoff. None if there is no proof."""
    clock = run.clock.part(seconds)
    for unit in units:
        searched = run if target is None else _FixedCutoff(run, clock.part(seconds), target)
        search = BoxSearch(searched, unit, far_only=True)
        while not (search.finished or clock.stopped or searched.clock.stopped) and search.advance(0):
            pass
        if search.finished and search.bound >= searched.cutoff * (1 - 1e-9):
            origin = search.coordinates.origin
            return Enclosure(Box(run.bags.clip(origin - unit), run.bags.clip(origin + unit)), search.bound)
        if clock.stopped:
            break
    return None
