"""Boxes on the user's own coefficients: given, guessed or proved. A radius bounds a coefficient's size."""

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.data.objective import LinearModel
from mirsolve.linear.exact.coefficients.enclosure import Box, Enclosure, prove_enclosure
from mirsolve.linear.presolve.columns import RESIDUE
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.presolve.whitening import ENTRY_ROUNDING, Scaling
from mirsolve.linear.run import Run

# A typical change in a feature may move the prediction by this many times the labels' size.
GUESSED_BETA = 4.0
ENCLOSURE_SHARE = 0.3
MOST_ENCLOSURE_SECONDS = 5.0


def on_axes(design: Presolved) -> Presolved:
    """The variant with an axis for each feature, and last for the intercept, if any."""
    return design.variant(scaling=Scaling.AXES)


def coefficient_units(axes: Presolved) -> Floats:
    """Each coefficient's change for a beta of 1."""
    return axes.basis.matrix.diagonal()[: axes.problem.n_features] * axes.frame.label_unit


def typical_changes(axes: Presolved) -> Floats:
    """How much each feature typically varies. One that varies only in its last digits counts by its size."""
    scales, sizes = 1 / axes.basis.matrix.diagonal()[: axes.problem.n_features], np.abs(axes.basis.centre)
    return np.where(scales > RESIDUE * sizes, scales, sizes)


def beta_of(axes: Presolved, model: LinearModel) -> Floats:
    change = model.coefficients - axes.frame.origin.coefficients
    level = (model.intercept - axes.frame.origin.intercept + change @ axes.basis.centre) / axes.frame.label_unit
    return np.append(change / coefficient_units(axes), [level] * axes.objective.intercept)


def largest_sizes(axes: Presolved) -> Floats:
    """The radii of the user's bounds. They may be infinite."""
    return np.maximum(np.abs(axes.frame.lower), np.abs(axes.frame.upper))


def is_whole(axes: Presolved, radii: Floats) -> bool:
    """Whether the radii hold every model that the user's bounds allow."""
    return bool((radii >= largest_sizes(axes)).all())


def guessed_radii(axes: Presolved, coefficients: Floats | float = 0.0) -> Floats:
    """Generous radii, with room around the given coefficients."""
    label_size = max(float(np.sqrt(np.mean(axes.bags.first_targets[: axes.problem.n_bags] ** 2))), 1.0)
    sizes = np.maximum(np.abs(coefficients), np.abs(axes.frame.origin.coefficients))
    guess = GUESSED_BETA * label_size * axes.frame.label_unit / typical_changes(axes)
    return np.maximum(guess, 2 * sizes).clip(max=largest_sizes(axes))


def bounded_radii(axes: Presolved, coefficients: Floats) -> Floats:
    """Those of the user's bounds if every coefficient has two, or else a guess."""
    largest = largest_sizes(axes)
    return largest if np.isfinite(largest).all() else guessed_radii(axes, coefficients)


def generous_loss(run: Run) -> float:
    """A summed loss that any sensible model stays below, for `box_of`."""
    guess = run.bags.n_bags * GUESSED_BETA**run.bags.power
    return guess if run.best is None else max(guess, run.best.loss)


def within(axes: Presolved, radii: Floats) -> Presolved:
    return axes.variant(lower=np.maximum(axes.frame.lower, -radii), upper=np.minimum(axes.frame.upper, radii))


def box_of(bounded: Presolved, loss: float | None) -> Box:
    """The box of a design from `within`, with a range for the intercept.

    Beyond that range, the error of any primary in some bag that needs one is worth more than `loss`. If no bag needs
    one, or there is no `loss`, the range holds every intercept at which some row's error can be that small, or 0.
    """
    bags = bounded.bags
    lower, upper = bags.lower.copy(), bags.upper.copy()
    if not bounded.objective.intercept:
        return Box(lower, upper)
    slopes, factors, starts = Box(lower[:-1], upper[:-1]), bags.features[:, -1], bags.offsets[:-1]
    residuals, sizes = bags.targets - bags.features[:, :-1] @ slopes.middle, np.abs(bags.features[:, :-1])
    reaches = sizes @ slopes.half + (loss or 0.0) ** (1 / bags.power)
    reaches += ENTRY_ROUNDING * (reaches + np.abs(bags.targets) + sizes @ np.abs(slopes.middle))
    # "No match", a ridge and a weight of 0 give rows that the intercept does not move.
    moved = factors > 0
    divisors = np.where(moved, factors, 1.0)
    lows = np.minimum.reduceat(np.where(moved, (residuals - reaches) / divisors, np.inf), starts)
    highs = np.maximum.reduceat(np.where(moved, (residuals + reaches) / divisors, -np.inf), starts)
    forced = np.logical_and.reduceat(moved, starts) & (loss is not None)
    low, high = (lows[forced].max(), highs[forced].min()) if forced.any() else (lows.min(), highs.max())
    lower[-1], upper[-1] = (low, max(low, high)) if moved.any() else (0.0, 0.0)
    return Box(lower, upper)


def enclose(run: Run, target: float | None = None) -> Enclosure | None:
    """`prove_enclosure`, in a share of the time that is left."""
    seconds = min(ENCLOSURE_SHARE * run.clock.remaining, MOST_ENCLOSURE_SECONDS)
    return None if run.clock.stopped else prove_enclosure(run, seconds, target)
