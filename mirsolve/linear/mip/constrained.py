"""The search under a user's added constraints, where a refit may itself be a small program."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from mirsolve.base.arrays import Floats, Ints, cheapest_rows
from mirsolve.base.clock import Clock
from mirsolve.data.objective import LinearModel
from mirsolve.engine.assignment import assign
from mirsolve.engine.milp.processes import run_request
from mirsolve.engine.milp.program import Program, Report, Request, RowSet
from mirsolve.linear.exact.coefficients.enclosure import Box
from mirsolve.linear.mip import boxes
from mirsolve.linear.mip.additions import Additions
from mirsolve.linear.mip.formulation import box_program, choice_program
from mirsolve.linear.mip.region import Region, idle_directions
from mirsolve.linear.mip.search import Refit, Rounds, exact_refit, spread_tangents, typical_error
from mirsolve.linear.refit.descent import Solution
from mirsolve.linear.run import BoxBound, Run

MOST_TANGENT_ROUNDS = 50
MOST_DESCENT_STEPS = 10
# What each column of a refit may add to its optimum, in typical losses: ten times the solver's tolerance.
REFIT_TOLERANCE = 1e-8


class ConstrainedSearch:
    """`free` has a start, and of the additions knows only the coefficients' ranges.

    `run` is given only solutions that meet them all. `values` are those of the user's variables at its best.
    """

    def __init__(self, free: Run, additions: Additions, backend: str, clock: Clock) -> None:
        self._free, self._additions, self._backend = free, additions, backend
        self._axes = boxes.on_axes(free.design)
        self.run, self.values = Run(self._axes, clock), np.empty(0)
        self._holds_intercept = additions.constrains(slice(additions.intercept, additions.extras.start))

    def solve(self) -> bool:
        """Returns False if it is proved that there is no solution."""
        run, axes = self.run, self._axes
        if not self._find_start():
            return False
        if (first := run.best) is None:
            return True
        radii = boxes.guessed_radii(axes, run.answer.model.coefficients)
        if not boxes.is_whole(axes, radii) and self._search_enclosure():
            return True
        # The guessed box may hold a better solution, against which an enclosure is easier to prove.
        self._search_box(radii)
        if boxes.is_whole(axes, radii) or (run.best is not first and self._search_enclosure()):
            return True
        if np.isfinite(largest := boxes.largest_sizes(axes)).all():
            self._search_box(largest)
        return True

    def _find_start(self) -> bool:
        """Try ever dearer ways. Returns False if one proves that there is no solution."""
        run, axes, model = self.run, self._axes, self._free.answer.model
        guess = self._region(boxes.guessed_radii(axes, model.coefficients), boxes.generous_loss(run))
        self._descend(guess, boxes.beta_of(axes, model))
        if run.best is None:
            program, report = self._nearest_solution()
            if report.bound == math.inf:
                return False
            if report.point is not None:
                beta = report.point[program.positions]
                primaries = cheapest_rows(-report.point[program.choices], axes.bags.offsets)
                loss = max(2 * axes.bags.losses(beta)[primaries].sum(), boxes.generous_loss(run))
                guess = self._region(boxes.guessed_radii(axes, axes.restore(beta).coefficients), loss)
                self._refit(guess, primaries)
                self._descend(guess, beta)
        if run.best is None:
            whole = self._whole_region()
            return self._search(whole or guess) < math.inf or whole is None
        return True

    def _descend(self, region: Region, beta: Floats) -> None:
        """Alternate assigning and refitting."""
        run, bags, additions = self.run, region.design.bags, self._additions
        # 0 for a link that is required, 1 for a free one, 2 for a forbidden one.
        ranks = np.ones(len(bags.features))
        ranks[additions.choices] = (
            2 - additions.lower[additions.choices] - additions.upper[additions.choices].clip(0, 1)
        )
        for _ in range(MOST_DESCENT_STEPS):
            before = run.best
            losses = bags.losses(beta if before is None else before.beta).clip(max=1e9)
            self._refit(region, assign(losses + ranks * (losses.sum() + 1), bags.offsets, bags.instances))
            if run.best is before:
                return

    def _nearest_solution(self) -> tuple[Program, Report]:
        """The least beta that meets the additions if every error may be 0. That relaxation needs no box and no M."""
        bags, ones = self._axes.bags, np.ones(self._axes.bags.width)
        program = Region(self._additions, self._axes, Box(-ones, ones), {}).extend(
            choice_program(bags, bags.lower, bags.upper)
        )
        size = len(program.lower)
        program = program.with_columns(np.zeros(1), np.full(1, np.inf), np.zeros(1, bool))
        positions = sparse.eye_array(len(ones), size, k=int(program.positions[0]))
        for sign in (1, -1):
            program = program.with_rows(RowSet.of(sparse.hstack([sign * positions, ones[:, None]]), 0.0))
        return program, self._solve(replace(program, objective=np.array([size])), gap=0.5)

    def _region(self, radii: Floats, loss: float | None) -> Region:
        bounded = boxes.within(self._axes, radii)
        return Region(self._additions, bounded, boxes.box_of(bounded, loss), {})

    def _whole_region(self) -> Region | None:
        """A box that holds a solution if there is any, where the user's bounds give one."""
        axes, additions, frame = self._axes, self._additions, self._axes.frame
        if not np.isfinite(largest := boxes.largest_sizes(axes)).all():
            return None
        if not (self._holds_intercept and axes.objective.intercept):
            # Beyond its range, moving the intercept inwards lowers every error.
            return self._region(largest, None)
        low, high, rising = (
            additions.lower[additions.intercept],
            additions.upper[additions.intercept],
            axes.basis.centre > 0,
        )
        if not math.isfinite(high - low):
            return None
        least = boxes.beta_of(axes, LinearModel(np.where(rising, frame.lower, frame.upper), low))[-1]
        most = boxes.beta_of(axes, LinearModel(np.where(rising, frame.upper, frame.lower), high))[-1]
        box = Box(np.append(axes.bags.lower[:-1], least - 1), np.append(axes.bags.upper[:-1], most + 1))
        return Region(additions, axes, box, {})

    def _search_box(self, radii: Floats) -> None:
        run, bags = self.run, self._axes.bags
        inside = self._search(self._region(radii, run.loss))
        if self._holds_intercept and self._axes.objective.intercept:
            # The additions may push the intercept beyond its range, where only "no match" can be cheaper.
            unmoved = np.where(bags.features.any(axis=1), 0.0, bags.losses(np.zeros(bags.width)))
            inside = min(
                inside, np.minimum.reduceat(np.where(bags.features[:, -1], np.inf, unmoved), bags.offsets[:-1]).sum()
            )
        if boxes.is_whole(self._axes, radii):
            run.raise_bound(inside)
        else:
            run.box = BoxBound(radii, inside)

    def _search_enclosure(self) -> bool:
        """Search a box outside which no model beats the incumbent, even without the additions, if there is one."""
        run, free, additions = self.run, self._free, self._additions
        on_model = additions.constrains(slice(additions.coefficients.start, additions.extras.start))
        directions = idle_directions(free.design) if on_model else {}
        if run.done or directions is None or (enclosure := boxes.enclose(free, run.cutoff)) is None:
            return run.done
        inside = self._search(Region(additions, free.design, enclosure.box, directions))
        run.raise_bound(min(inside, enclosure.outside_bound))
        return True

    def _search(self, region: Region) -> float:
        if self.run.done:
            return 0.0
        program = region.extend(box_program(region.design.bags, region.box))
        return Rounds(self.run, program, self._backend, partial(self._refit, region), tuned=True).prove()

    def _refit(self, region: Region, primaries: Ints) -> Refit:
        """The best model in the box for these primaries. Squares are approached from below, by ever more tangents."""
        run, bags, box = self.run, region.design.bags, region.box
        (floor, errors), exact = exact_refit(bags, primaries)
        if (run.best is not None and floor >= run.cutoff) or self._offer(region, primaries, exact):
            return Refit(floor, errors)
        fixed, tried = region.extend(box_program(bags, box, primaries)), errors[None]
        for _ in range(MOST_TANGENT_ROUNDS if bags.power == 2 else 1):
            program = fixed.with_loss(bags.power, typical_error(run), np.zeros(0))
            report = self._solve(spread_tangents(program).with_tangents(tried) if bags.power == 2 else program)
            least = (report.bound - REFIT_TOLERANCE * len(program.lower)) * program.unit**bags.power
            floor = max(floor, max(least, 0.0) + bags.costs[primaries].sum())
            if report.point is None:
                break
            beta = (box.middle + box.half * report.point[program.positions]).clip(*box)
            tried = np.vstack([tried, np.abs(bags.residuals(beta)[primaries])])
            added = report.point[len(bags.features) + bags.n_bags + bags.width : len(fixed.lower)]
            # The additions may only have needed other values for the user's variables.
            if self._offer(region, primaries, exact, added):
                break
            self._offer(region, primaries, beta, added)
            repeated = np.array_equal(tried[-1], tried[-2])
            if run.done or repeated or (run.best is not None and floor >= (run.cutoff + 9 * run.loss) / 10):
                break
        return Refit(floor, tried[-1])

    def _offer(self, region: Region, primaries: Ints, beta: Floats, added: Floats | None = None) -> bool:
        """Returns whether the solution meets the additions."""
        run, (answer, values) = self.run, region.solution(primaries, beta, added)
        if not region.holds(answer, values):
            return False
        if (loss := answer.objective / run.loss_unit) < run.loss and not run.exact:
            run.best, self.values = Solution(loss, boxes.beta_of(self._axes, answer.model), primaries), values
            run.accept(answer)
            if run.box is not None and (np.abs(answer.model.coefficients) > run.box.radii).any():
                run.box = None
        return True

    def _solve(self, program: Program, gap: float = 0.0) -> Report:
        """Solve with HiGHS, and again with the integers rounded, so that the point owes nothing to their tolerance."""
        request = Request(program.without_tiny_factors(), seed=self.run.options.seed, gap=gap)
        *_, last = Report(), *run_request("highs", request, self.run.clock)
        if last.failed:
            self.run.message = last.failure("highs")
        if not last.ended or last.failed:
            return Report()
        if last.point is None or not program.integer.any():
            return last
        integers = np.flatnonzero(program.integer)
        return last._replace(point=self._solve(program.with_fixed(integers, last.point[integers].round())).point)
