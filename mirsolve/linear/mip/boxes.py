"""Boxes on the user's own coefficients: given, guessed or proved. Each bounds a coefficient's size by a radius."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.linear.exact.coefficients.enclosure import Enclosure, prove_enclosure
from mirsolve.linear.heuristic.start import find_start
from mirsolve.linear.mip.formulation import Box
from mirsolve.linear.presolve.compile import Presolved, presolve
from mirsolve.linear.presolve.whitening import Scaling
from mirsolve.linear.run import Run

# A typical change in a feature may move the prediction by this many times the labels' size.
GUESSED_BETA = 4.0
ENCLOSURE_SHARE = 0.3
MOST_ENCLOSURE_SECONDS = 5.0


class ProvedRadii(NamedTuple):
    """No model with a coefficient beyond its radius has a summed loss below `outside_bound`."""

    radii: Floats
    outside_bound: float


def axis_design(design: Presolved, rows: Ints, instances: Ints) -> Presolved:
    """A design on these rows of the problem with an axis for each feature, and last for the intercept, if any."""
    return design.variant(design.candidates._replace(keys=2 * rows, instances=instances), scaling=Scaling.AXES)


def coefficient_units(axes: Presolved) -> Floats:
    """Each coefficient's change for a beta of 1."""
    return axes.basis.matrix.diagonal()[: axes.problem.n_features] * axes.frame.label_unit


def beta_of(axes: Presolved, coefficients: Floats, intercept: float) -> Floats:
    level = (intercept + coefficients @ axes.basis.centre - axes.frame.origin.intercept) / axes.frame.label_unit
    return np.append(coefficients / coefficient_units(axes), [level] * axes.objective.intercept)


def guessed_radii(axes: Presolved, coefficients: Floats | float = 0.0) -> Floats:
    """Generous radii, with room around the given coefficients."""
    label_size = max(float(np.sqrt(np.mean(axes.bags.first_targets**2))), 1.0)
    return np.maximum(GUESSED_BETA * label_size * coefficient_units(axes), 2 * np.abs(coefficients))


def generous_loss(run: Run) -> float:
    """A summed loss that any sensible model stays below, for `box_of`."""
    guess = run.bags.n_bags * GUESSED_BETA**run.bags.power
    return guess if run.best is None else max(guess, run.best.loss)


def within(axes: Presolved, radii: Floats) -> Presolved:
    limits = np.append(radii / coefficient_units(axes), [np.inf] * axes.objective.intercept)
    return replace(axes, bags=axes.bags._replace(lower=-limits, upper=limits))


def box_of(axes: Presolved, radii: Floats, loss: float) -> Box:
    """A box on the coefficients that holds every model within the radii whose summed loss is at most `loss`.

    The intercept has no radius. Beyond the range given to it here, some bag's error alone costs more than `loss`.
    """
    bags = within(axes, radii).bags
    lower, upper = bags.lower.copy(), bags.upper.copy()
    if axes.objective.intercept:
        reaches = np.abs(bags.features[:, :-1]) @ bags.upper[:-1] + loss ** (1 / bags.power)
        reaches = np.maximum.reduceat(reaches, bags.offsets[:-1])
        lower[-1] = (bags.first_targets - reaches).max()
        upper[-1] = max((bags.first_targets + reaches).min(), lower[-1])
    return Box(lower, upper)


def enclose(run: Run, target: float | None = None) -> Enclosure | None:
    """`prove_enclosure`, in a share of the time that is left."""
    seconds = min(ENCLOSURE_SHARE * run.clock.remaining, MOST_ENCLOSURE_SECONDS)
    return None if run.clock.stopped else prove_enclosure(run, seconds, target)


def prove_radii(run: Run) -> ProvedRadii | None:
    """Radii beyond which no model reaches the run's cutoff, whatever bounds or constraints it is free to break."""
    problem, objective = run.design.problem, replace(run.design.objective, coef_bound=None)
    if run.clock.stopped:
        return None
    free = Run(presolve(problem, objective, run.options), run.clock)
    # Where features are redundant, coefficients can grow for ever and leave every prediction as it is.
    if free.bags.width < problem.n_features + objective.intercept:
        return None
    find_start(free)
    if (enclosure := enclose(free, run.cutoff)) is None:
        return None
    box, matrix = Box(enclosure.lower, enclosure.upper), free.design.basis.matrix[:-1] * free.design.frame.label_unit
    return ProvedRadii(np.abs(matrix @ box.middle) + np.abs(matrix) @ box.half, enclosure.outside_bound)


def choose_radii(run: Run, axes: Presolved, coefficients: Floats, tighten: bool = True) -> ProvedRadii:
    """Radii that hold these coefficients: the user's bound, or else a guess, outside which nothing is proved."""
    guess, limit = guessed_radii(axes, coefficients), run.design.objective.coef_bound
    if limit is None:
        return ProvedRadii(guess, 0.0)
    # A loose bound gives large Ms, so it pays to prove a smaller box.
    if tighten and (guess < limit).any() and (proved := prove_radii(run)) is not None:
        return proved._replace(radii=np.maximum(proved.radii, np.abs(coefficients)).clip(max=limit))
    return ProvedRadii(np.full(len(guess), float(limit)), math.inf)
