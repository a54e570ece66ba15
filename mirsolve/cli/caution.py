"""What the summary of `solve` adds where the least loss would mislead as an estimate."""

import math
import textwrap
from dataclasses import fields, replace
from typing import TYPE_CHECKING

import numpy as np

from mirsolve.base.errors import InputError
from mirsolve.base.text import abridged
from mirsolve.data.problem import Problem
from mirsolve.engine.result import Result
from mirsolve.linear.solve import solve

if TYPE_CHECKING:
    from mirsolve.learning.model import Model

# The checks take this share of the command's time, of which starting up takes about this many seconds.
SHARE, START_UP = 0.08, 1.0
# About what a fit costs for each row, without and with injectivity.
ROW_SECONDS = {False: 4e-6, True: 8e-6}
# In standard errors: a coefficient that is surely not 0, and a difference that a sample's own error cannot explain.
SIGNIFICANT, BEYOND_SAMPLING = 4.0, 3.5
# Shuffled labels fit about as well if they gain this share of the real ones' logarithmic gain, or come within this.
NEARLY, CLOSE = 0.75, 1.1
# As a share of the labels' spread: a loss, or a change of the predictions, that nobody would report.
NEGLIGIBLE = 1e-4
SHOWN, WIDTH = 40, 100


def caution(problem: Problem, result: Result) -> str | None:
    """Text to follow the summary, if there is anything to say."""
    if result.objective is None or result.interrupted or (problem.sizes.max() == 1 and result.unmatched_cost is None):
        return None
    power = result.minimised.power
    centre = np.average(problem.labels, weights=problem.weights)
    spread = float(np.average(np.abs(problem.labels - centre) ** power, weights=problem.weights))
    if not spread or (result.objective < NEGLIGIBLE**power * spread and problem.n_bags > 10 * problem.n_features):
        return None
    if not result.coefficients_for(problem).any():  # A run that was stopped before it had a model.
        return None
    seconds = SHARE * (START_UP + result.seconds)
    sample = _sample(problem, result, seconds)
    model = None if sample is None else _fitted(sample, result)
    parts = []
    if not (model and _is_significant(model)) and (sample is None or sample.n_bags == problem.n_bags):
        parts.append(_shuffled(problem, result, spread, seconds - SHARE * START_UP / 2))  # Less, for the imports.
    if model and sample:
        parts.append(_comparison(problem, result, model, sample.n_bags))
    return "\n\n".join(filter(None, parts)) or None


def _sample(problem: Problem, result: Result, seconds: float) -> Problem | None:
    """As many bags as there is time to fit, unless they would be too few to mean anything."""
    width = problem.n_features
    share = seconds / (problem.n_rows * ROW_SECONDS[result.injective] * (0.7 + width / 15 + (width / 80) ** 2))
    if share >= 1:
        return problem
    if (count := int(share * problem.n_bags)) < 20 * width:
        return None
    order = np.random.default_rng(0).permutation(problem.n_bags)
    return problem.select(order[:count] if problem.weights is None else order[problem.weights[order] > 0][:count])


def _fitted(problem: Problem, result: Result) -> "Model | None":
    from mirsolve.learning.fit import fit

    terms = {"injective": result.injective, "unmatched": result.unmatched_cost is not None or None, "base": result.base}
    try:
        return fit(replace(problem, costs=None), held_out=0, start=result, threads=1, **terms)  # type: ignore[arg-type]
    except InputError:  # A problem that only `solve` takes.
        return None


def _is_significant(model: "Model") -> bool:
    errors, coefficients = model.standard_errors or {}, model.coefficients or {}
    return not model.regularisation and any(abs(coefficients[k]) > SIGNIFICANT * e for k, e in errors.items() if e)


def _shuffled(problem: Problem, result: Result, spread: float, seconds: float) -> str | None:
    order = np.random.default_rng(0).permutation(problem.n_bags)
    weights = None if problem.weights is None else problem.weights[order]
    shuffled = replace(problem, labels=problem.labels[order], weights=weights)
    terms = {entry.name: getattr(result.minimised, entry.name) for entry in fields(result.minimised)}
    loss = solve(shuffled, method="search", time_limit=seconds, **terms).objective
    if loss is None or result.objective is None:
        return None
    real, chance = (math.log(spread / max(each, NEGLIGIBLE**2 * spread)) for each in (result.objective, loss))
    if chance < min(NEARLY * real, real - math.log(CLOSE)):
        return None
    return textwrap.fill(
        f"The data do not determine this model: with the labels shuffled, a short search fits about as well (objective "
        f"{loss:.3g}). The small loss comes from the choice of primaries, and says nothing about new bags. "
        "`mirsolve fit` measures how well they can be predicted.",
        WIDTH,
    )


def _comparison(problem: Problem, result: Result, model: "Model", count: int) -> str | None:
    if (
        result.ridge
        or not result.fit_intercept
        or not (model.coefficients and model.intervals and model.standard_errors)
    ):
        return None
    ours, theirs = result.coefficients_for(problem), np.array(list(model.coefficients.values()))
    lower, upper = result.minimised.coefficient_bounds(problem)
    if ((theirs < lower) | (theirs > upper)).any():
        return None
    ends = np.array([pair or [np.nan] * 2 for pair in model.intervals.values()])
    outside = (ours < ends[:, 0]) | (ours > ends[:, 1])
    outside &= np.abs(ours - theirs) > NEGLIGIBLE * model.label_scale / np.array(model.feature_scales)
    if sampled := count < problem.n_bags:
        outside &= np.abs(ours - theirs) > BEYOND_SAMPLING * np.array(list(model.standard_errors.values()), float)
    if not outside.any():
        return None
    rows = [
        [name, ours[k], theirs[k], *np.where(np.isnan(ends[k]), np.array(None), ends[k]), "*" * int(outside[k])]
        for k, name in enumerate(problem.feature_names)
    ]
    if len(rows) > SHOWN:
        rows.sort(key=lambda row: not row[-1])
    advice = (
        "The coefficients marked * lie outside the 95% intervals of `mirsolve fit`"
        + f", on a sample of {count:,} bags" * sampled
        + ". The least loss picks each primary by its label, which under noise inflates the slopes. To describe or "
        "predict the data, report those of `mirsolve fit`. Give it --unmatched if a bag may lack its primary, and a "
        "linker's match probabilities as --score."
    )
    table = abridged(("feature", "solve", "fit", "95% from", "to", ""), rows, SHOWN, "coefficients", 1)
    return f"{textwrap.fill(advice, WIDTH)}\n\n{table}"
