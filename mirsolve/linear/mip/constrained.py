"""The search under a user's added constraints, where each refit is itself a small program."""

import math
from functools import partial

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.engine.assignment import assign
from mirsolve.engine.milp.processes import run_request
from mirsolve.engine.milp.program import Program, Report, Request
from mirsolve.linear.mip.additions import Additions
from mirsolve.linear.mip.boxes import box_of, coefficient_units, generous_loss, guessed_radii, prove_radii
from mirsolve.linear.mip.formulation import Box
from mirsolve.linear.mip.search import Fit, Search, spread_tangents, typical_error
from mirsolve.linear.refit.descent import Solution
from mirsolve.linear.run import BoxBound, Run

MOST_TANGENT_ROUNDS = 50
MOST_DESCENT_STEPS = 10
# If the guessed box holds no start, one this many times as wide is tried.
WIDENING = 1000.0


class ConstrainedSearch:
    """`run` is on an axis design, and is offered only solutions that meet the additions."""

    def __init__(self, run: Run, additions: Additions, backend: str) -> None:
        self._run, self._additions, self._backend = run, additions, backend
        lower, upper = additions.lower[additions.coefficients], additions.upper[additions.coefficients]
        self._smallest, self._limits = np.clip(0.0, lower, upper), np.maximum(np.abs(lower), np.abs(upper))
        self.extras = np.empty(0)  # The user's own variables at the run's best solution.

    def solve(self, free_beta: Floats) -> None:
        """Search a guessed box, and then prove that no better solution lies outside, or widen it until none does."""
        run, limits = self._run, self._limits
        self._find_start(free_beta)
        radii = self._radii_around(free_beta if run.best is None else run.best.beta)
        loss = generous_loss(run)
        inside = self._search(radii, loss)
        if run.best is None and np.isfinite(limits).all() and (radii < limits).any():
            radii, inside = limits, self._search(limits, loss)
        if (first := run.best) is None:
            return
        needed, outside_bound = radii, 0.0
        if (radii < limits).any() and not run.done and (proved := prove_radii(run)) is not None:
            needed, outside_bound = proved.radii.clip(radii, limits), proved.outside_bound
        elif np.isfinite(limits).all():
            needed, outside_bound = limits, math.inf
        # The intercept's range held only the models whose loss is at most `loss`.
        run.box = BoxBound(radii, min(inside, loss))
        if (needed > radii).any() or first.loss > loss:
            inside = self._search(needed, first.loss)
            if run.best is not first or inside >= run.box.bound:
                run.box = BoxBound(needed, inside)
        run.raise_bound(min(inside, outside_bound))

    def _radii_around(self, beta: Floats) -> Floats:
        axes = self._run.design
        coefficients = np.abs(beta[: len(self._limits)] * coefficient_units(axes))
        return guessed_radii(axes, np.maximum(coefficients, np.abs(self._smallest))).clip(max=self._limits)

    def _box(self, radii: Floats, loss: float) -> Box:
        return self._additions.clip(self._run.design, box_of(self._run.design, radii, loss))

    def _search(self, radii: Floats, loss: float) -> float:
        if self._run.done:
            return 0.0
        box = self._box(radii, loss)
        program = self._additions.program(self._run.design, box)
        return Search(self._run, program, self._backend, partial(self._fit, box), tuned=True).prove()

    def _find_start(self, beta: Floats) -> None:
        """Alternate assigning and refitting, from the best model known without the additions."""
        run, radii = self._run, self._radii_around(beta)
        for widening in (1.0, WIDENING):
            box = self._box((widening * radii).clip(max=self._limits), generous_loss(run) * widening**run.bags.power)
            for _ in range(MOST_DESCENT_STEPS):
                before = run.best
                self._fit(box, self._nearest_allowed(beta if before is None else before.beta))
                if run.best is before:
                    break
            if run.best is not None:
                return

    def _nearest_allowed(self, beta: Floats) -> Ints:
        bags, additions = self._run.bags, self._additions
        costs = bags.losses(beta)
        # 0 for a link that is required, 1 for a free one, 2 for a forbidden one.
        ranks = 2 - additions.lower[additions.choices] - additions.upper[additions.choices]
        return assign(costs + ranks * (costs.sum() + 1), bags.offsets, bags.instances)

    def _fit(self, box: Box, primaries: Ints) -> Fit:
        """The best model in the box for these primaries. Squares are approached from below, by ever more tangents."""
        run, bags = self._run, self._run.bags
        floor, tried = 0.0, np.empty((0, len(primaries)))
        fixed = self._additions.program(run.design, box, primaries)
        for _ in range(MOST_TANGENT_ROUNDS if bags.power == 2 else 1):
            program = fixed.with_loss(bags.power, typical_error(run))
            if bags.power == 2:
                program = spread_tangents(program).with_tangents(tried)
            report = self._solve_exactly(program)
            floor = max(floor, report.bound * program.unit**bags.power)
            if report.point is None:
                break
            beta = (box.middle + box.half * report.point[program.positions]).clip(*box)
            errors = np.abs(bags.targets[primaries] - bags.features[primaries] @ beta)
            tried, loss = np.vstack([tried, errors]), float((errors**bags.power).sum())
            if run.offer(Solution(loss, beta, primaries)):
                self.extras = report.point[program.positions[-1] + 1 : len(fixed.lower)]
            if run.done or floor >= (run.cutoff + 9 * run.incumbent.loss) / 10:
                break
        return Fit(floor, tried[-1] if len(tried) else np.zeros(len(primaries)))

    def _solve_exactly(self, program: Program) -> Report:
        """Solve with HiGHS, and again with the integers rounded, so that the point owes nothing to their tolerance."""
        if (program.lower > program.upper).any():
            return Report(bound=math.inf)
        reports = [Report(), *run_request("highs", Request(program, seed=self._run.options.seed), self._run.clock)]
        if not (last := reports[-1]).ended or last.failed:
            return Report()
        if last.point is None or not program.integer.any():
            return last
        integers = np.flatnonzero(program.integer)
        return last._replace(
            point=self._solve_exactly(program.with_fixed(integers, last.point[integers].round())).point
        )
