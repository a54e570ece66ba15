"""Rounds of a back end, until no assignment is left that could beat the incumbent.

A back end only ever solves a relaxation: its tolerances, big-M leakage, tangents and grids all understate the
loss. So each assignment that it returns is fitted exactly and then forbidden. The bound is the lesser of the back
end's bound on the assignments that remain and the exact bounds on those forbidden.
"""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints, cheapest_rows
from mirsolve.engine.bags import Bags
from mirsolve.engine.milp.processes import run_request
from mirsolve.engine.milp.program import Program, Request
from mirsolve.engine.run import ContradictedBoundWarning, StopReason
from mirsolve.linear.mip.formulation import row_rounding
from mirsolve.linear.refit.descent import certified_refit
from mirsolve.linear.run import Run

# The error in each bag by which a back end's tolerances may overstate a loss, as a share of the labels' spread.
TOLERANCE = 1e-6
SMALLEST_UNIT = 1e-3
# Multiples of the typical error. Up to the last, tangents understate a square by at most 1% of the typical square.
TANGENT_POINTS = 0.2 * np.arange(1, 23)
REFINED_FITS = 5


class BackEndError(Exception):
    """No bound of the search that raises this can be trusted."""

    def __init__(self, reason: StopReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Refit(NamedTuple):
    floor: float  # No model in the box has a smaller loss with these primaries.
    errors: Floats  # Each bag's error under the best model found for them.


def exact_refit(bags: Bags, primaries: Ints) -> tuple[Refit, Floats]:
    """The best beta for these primaries within the bags' bounds. The floor allows for the rounding of the rows."""
    free, beta = bags.lower < bags.upper, np.zeros(bags.width)  # A fixed coefficient has a beta of 0.
    columns = {name: getattr(bags, name)[..., free].copy("C") for name in ("features", "lower", "upper", "resolution")}
    floor, beta[free] = certified_refit(bags._replace(**columns), primaries)
    rounding = float(np.linalg.norm(row_rounding(bags, np.abs(beta))[primaries], bags.power))
    floor = max(max(floor, 0.0) ** (1 / bags.power) - rounding, 0.0) ** bags.power
    return Refit(floor, np.abs(bags.residuals(beta)[primaries])), beta


def typical_error(run: Run) -> float:
    if run.best is None:
        return 0.25
    return max((run.best.loss / run.bags.n_bags) ** (1 / run.bags.power), SMALLEST_UNIT)


def spread_tangents(program: Program) -> Program:
    return program.with_tangents(np.outer(program.unit * TANGENT_POINTS, np.ones(len(program.errors))))


class Rounds:
    """`fit` offers the run the best model for given primaries."""

    def __init__(self, run: Run, program: Program, backend: str, fit: Callable[[Ints], Refit], tuned: bool) -> None:
        self._run, self._program, self._backend, self._fit, self._tuned = run, program, backend, fit, tuned
        self._fits: dict[tuple[int, ...], Refit] = {}
        self._bound = 0.0

    def prove(self) -> float:
        """A bound on the summed loss of every point of the program."""
        while not (self._run.clock.stopped or self._settled):
            if self._run.best is not None:
                self._examine(self._run.best.primaries)
            known = len(self._fits)
            self._round()
            if len(self._fits) == known:
                break
        return self._bound

    @property
    def _settled(self) -> bool:
        return self._run.best is not None and max(self._bound, self._run.bound) >= self._run.cutoff

    def _examine(self, primaries: Ints) -> None:
        if (key := tuple(primaries.tolist())) not in self._fits:
            self._fits[key] = self._fit(primaries)

    def _round(self) -> None:
        """Ask for assignments that are not yet fitted."""
        run, unit = self._run, typical_error(self._run)
        scale, cutoff = unit**run.bags.power, math.inf if run.best is None else run.cutoff
        floor = min((fit.floor for fit in self._fits.values()), default=math.inf)
        # How far the root of the loss moves when every error moves by the tolerance.
        doubt = TOLERANCE * max(unit, 1.0) * run.bags.n_bags ** (1 / run.bags.power)
        ceiling = run.shifted(cutoff, doubt)
        request = Request(
            self._relaxation(unit, ceiling).without_tiny_factors(),
            threads=run.options.thread_count,
            seed=run.options.seed,
            ceiling=ceiling / scale,
            gap=run.options.gap / 4,
            tuned=self._tuned and run.best is not None,
        )
        for report in run_request(self._backend, request, run.clock):
            if report.failed:
                raise BackEndError(StopReason.BACK_END_FAILED, report.failure(self._backend))
            if report.point is not None:
                self._examine(cheapest_rows(-report.point[self._program.choices], run.bags.offsets))
            # What reaches the ceiling is worth the cutoff, which a round trip through the tolerance could just miss.
            rest = cutoff if report.bound >= request.ceiling else run.shifted(report.bound * scale, -doubt)
            self._bound = max(self._bound, min(rest, floor))
            if run.best is not None and self._bound > run.shifted(run.best.loss, doubt):
                message = f"A solution beats the bound of the {self._backend} back end, so that bound is dropped."
                warnings.warn(message, ContradictedBoundWarning, stacklevel=1)
                raise BackEndError(StopReason.CONTRADICTED, message)

    def _relaxation(self, unit: float, ceiling: float) -> Program:
        power = self._run.bags.power
        relaxation = self._program.with_loss(power, unit, self._run.bags.costs, ceiling).without(list(self._fits))
        if power == 1 or (self._backend == "scip" and not self._tuned):
            return relaxation
        best_fits = sorted(self._fits.values(), key=lambda fit: fit.floor)[:REFINED_FITS]
        errors = np.array([fit.errors for fit in best_fits]).reshape(-1, len(relaxation.errors))
        return spread_tangents(relaxation).with_tangents(errors)
