"""A method's work in stages, each in the coordinates and with the constraints that the best solution so far calls for.

A stage may drop bounds on coefficients and giant bags. That can only lower the optimum, so its bounds hold for the run.
"""

from collections.abc import Callable
from itertools import count

import numpy as np

from mirsolve.base.arrays import Flags
from mirsolve.data.objective import Answer, LinearModel
from mirsolve.linear.heuristic.start import find_start
from mirsolve.linear.presolve.columns import FAINT, WILD
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.presolve.whitening import Scaling
from mirsolve.linear.refit.descent import Solution
from mirsolve.linear.run import Run
from mirsolve.linear.subproblem import Subproblem

# A bag with this many rows, and as many as all smaller bags together, loses next to nothing and takes most of the time.
GIANT = 1000
# The origin moves to the incumbent if its residuals are below this share of its coordinates, as rounding then tells;
DEEP = 1e-6
# or if nine rows in ten, primary or not, lie this near it. A strong feature that a bag's rows share does that.
TREND = 0.02
LAZY_STAGES, MOST_STAGES = 3, 12
SAMPLED_ROWS = 2000


class Stage(Subproblem):
    def raise_bound(self, bound: float) -> None:
        super().raise_bound(bound)
        self.parent.raise_bound(bound * (self.loss_unit / self.parent.loss_unit))

    @property
    def proved(self) -> bool:
        return self.parent.proved

    @property
    def cutoff(self) -> float:
        # A hair more, so that the parent's cutoff is still reached after a change of units.
        return self.parent.cutoff * (self.parent.loss_unit / self.loss_unit) * (1 + 1e-14)

    @property
    def too_loose(self) -> bool:
        """Whether the relaxation has a solution that the run cannot match."""
        middle = (self.parent.cutoff + self.parent.loss) / 2 * self.parent.loss_unit
        return self.loss * self.loss_unit < middle and (self.omits_bags or bool(self.broken_bounds.any()))

    @property
    def broken_bounds(self) -> Flags:
        frame, coefficients = self.parent.design.frame, self.answer.model.coefficients
        return (coefficients < frame.lower) | (coefficients > frame.upper)

    @property
    def omits_bags(self) -> bool:
        return self.design.candidates is not self.parent.design.candidates

    def _start(self) -> None:
        if self.parent.incumbent.beta.any() or self.parent.loss < self.parent.incumbent.loss:
            self.continue_from(self.parent.answer.model)

    def _checked(self, solution: Solution) -> Answer | None:
        return None if self.omits_bags else super()._checked(solution)

    def _hand_over(self) -> None:
        if self.omits_bags or self.broken_bounds.any():
            self.parent.continue_from(self.answer.model)
        else:
            self.parent.accept(self.answer)


def in_stages(run: Run, work: Callable[[Run], None], first: Presolved | None = None) -> None:
    """Find a start, and do the work, again whenever a better solution calls for another stage."""
    stage = _first_stage(run) if first is None else Stage(first, run)
    for number in count(1):
        _start(stage)
        last = number == MOST_STAGES
        if not run.done and (last or not _is_outgrown(stage)) and _finishes(stage, work, last):
            return
        if run.done:
            return
        stage = Stage(_next_design(run, stage, lazy=number < LAZY_STAGES), run)


def _first_stage(run: Run) -> Run:
    design, frame, sizes = run.design, run.design.frame, run.bags.sizes[: run.design.problem.n_bags]
    candidates, giants = design.candidates, np.flatnonzero(sizes >= max(sizes[sizes < GIANT].sum(), GIANT))
    if 0 < len(giants) < len(sizes) / 2:
        candidates = candidates.without_bags(design.problem, giants)
    if candidates is design.candidates and not run.bags.bounded:
        return run
    fixed = frame.lower == frame.upper
    lower, upper = np.where(fixed, frame.lower, -np.inf), np.where(fixed, frame.upper, np.inf)
    return Stage(design.variant(candidates, lower=lower, upper=upper), run)


def _start(stage: Run) -> None:
    find_start(stage)
    # The best model may be one for the wild values, which no heuristic sees at the scale of the others.
    if stage.design.basis.has_wild_values and not stage.done:
        find_start(Subproblem(stage.design.variant(scaling=Scaling.WIDEST), stage))


def _finishes(stage: Run, work: Callable[[Run], None], last: bool) -> bool:
    """Do the work, unless the stage is outgrown first."""
    whole = stage.clock
    stage.clock = clock = whole.part(np.inf)
    stage.on_improvement = lambda: clock.cancel() if not last and _is_outgrown(stage) else None
    try:
        work(stage)
    finally:
        stage.clock, stage.on_improvement = whole, None
    return last or not clock.stopped


def _is_outgrown(stage: Run) -> bool:
    return (isinstance(stage, Stage) and stage.too_loose) or _finer_unit(stage) is not None


def _finer_unit(stage: Run) -> float | None:
    """If the incumbent needs coordinates centred on it, their label unit as a share of the present one."""
    bags, beta, noise = stage.bags, stage.incumbent.beta, stage.noise
    if stage.exact or not beta.size:
        return None
    deep = noise < DEEP * np.abs(beta).max()
    if deep:
        terms = np.abs(bags.features[stage.incumbent.primaries]) @ np.abs(beta * ~_wide_axes(stage))
        deep = noise < DEEP * terms.mean()
    if noise > TREND or len(bags.features) == bags.n_bags:
        return 1.0 if deep else None
    sample = slice(None, None, len(bags.features) // SAMPLED_ROWS + 1)
    residuals = np.abs(bags.targets[sample] - bags.features[sample] @ beta)[bags.features[sample].any(axis=1)]
    spread = np.sort(residuals)[int(0.9 * len(residuals))] if len(residuals) else 0.0
    return max(spread, noise) if 0 < spread < TREND else 1.0 if deep else None


def _wide_axes(stage: Run) -> Flags:
    """Those whose values span many magnitudes."""
    return (np.abs(stage.bags.features).max(axis=0) > WILD / 2) | (stage.design.basis.levels < 10 / FAINT)


def _next_design(run: Run, stage: Run, lazy: bool) -> Presolved:
    candidates, frame, model = stage.design.candidates, stage.design.frame, stage.answer.model
    if isinstance(stage, Stage) and stage.too_loose:
        enforced, whole = stage.broken_bounds | (not lazy), run.design.frame
        lower, upper = np.where(enforced, whole.lower, frame.lower), np.where(enforced, whole.upper, frame.upper)
        candidates = candidates if lazy and enforced.any() else run.design.candidates
        return run.design.variant(candidates, lower=lower, upper=upper)
    # A wide column's large values would get huge targets, whose rounding would swamp any fit that takes such a row.
    basis = stage.design.basis
    coefficients = model.coefficients.copy()
    wide = basis.columns[_wide_axes(stage) & (basis.columns < len(coefficients))]
    coefficients[wide] = frame.origin.coefficients[wide]
    origin = LinearModel(coefficients, model.intercept + float((model.coefficients - coefficients) @ basis.centre))
    return stage.design.variant(origin=origin, label_unit=frame.label_unit * (_finer_unit(stage) or 1.0))
