"""The entry point for learning: check, standardise, train, and describe the primaries."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints, rows_of_bags
from mirsolve.base.checks import require_problem
from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.base.resources import blas_threads
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.result import describe_assignment
from mirsolve.engine.run import StopReason
from mirsolve.engine.training.bags import LabelledBags
from mirsolve.learning.forms import blocks, standardised
from mirsolve.learning.injective import shared_instances
from mirsolve.learning.model import Model
from mirsolve.learning.posterior import CRITERIA, primary_probabilities, score
from mirsolve.learning.selection import Trial, train
from mirsolve.learning.settings import Settings
from mirsolve.learning.training import Trainer

MOST_FEATURES = {"linear": 5000, "quadratic": 100, "mlp": 20_000}
# Past this many products a pass, training is in single precision. The network always is.
SINGLE_PRECISION_WORK = 1e7
FINISHED = "finished"


class FitProgress(NamedTuple):
    """A finished trial on held-out bags."""

    seconds: float
    regularisation: float
    criterion: str
    score: float


def fit(
    problem: Problem,
    *,
    model: str = Settings.model,
    method: str = Settings.method,
    injective: bool = False,
    time_limit: float | None = None,
    threads: int | None = None,
    seed: int = 0,
    on_progress: Callable[[FitProgress], None] | None = None,
    **settings: Any,
) -> Model:
    """Learn the predictor that generalises best, and each instance's probability of being primary.

    Parameters
    ----------
    model : "linear", "quadratic" or "mlp".
    method : "em", "wtd-assign", "pir", "bpmir", "insmir" or "aggmir". docs/fit.md lists the `settings` of each.
    injective : whether an instance may be primary in at most one bag.
    time_limit : seconds. At the limit, and on Ctrl-C, the best model so far is returned.
    threads : for matrix products. By default one, or all cores if the model has many features.
    on_progress : called after each trial on held-out bags.
    """
    require_problem("fit", problem, Problem)
    options = Options(time_limit=math.inf if time_limit is None else time_limit, threads=threads, seed=seed)
    chosen = Settings.checked(model, method, settings)
    if problem.n_features > MOST_FEATURES[model]:
        raise InputError(
            f"There are {problem.n_features:,} features, and the {model} model takes at most "
            f"{MOST_FEATURES[model]:,}. Choose fewer with --features or --ignore, or another --model."
        )
    clock = Clock(options.time_limit)

    def report(trial: Trial) -> None:
        if on_progress is not None and trial.scores is not None:
            value = trial.scores.means if trial.by_means else trial.scores.likelihood
            on_progress(FitProgress(clock.elapsed, trial.strength, CRITERIA[trial.by_means], value))

    # Small products gain nothing from threads, and lose much when the machine is busy.
    thread_count = options.thread_count if threads or problem.n_features > 100 else 1
    with blas_threads(thread_count), clock.catching_interrupts():
        instances = shared_instances(problem, injective)
        centres, scales = _feature_scaling(problem.features)
        label_centre, label_scale = float(problem.labels.mean()), problem.label_scale or 1.0
        order = np.random.default_rng(seed).permutation(problem.n_bags)
        rows, offsets = rows_of_bags(order, problem.offsets)
        work = problem.features.size * (problem.n_features if model == "quadratic" else 1)
        single = model == "mlp" or work > SINGLE_PRECISION_WORK
        inputs: Any = np.empty((problem.n_rows, problem.n_features + 1), np.float32 if single else np.float64)
        for part in blocks(len(rows)):
            inputs[part] = standardised(problem.features[rows[part]], centres, scales)
        labels = (problem.labels[order] - label_centre) / label_scale
        bags = LabelledBags(inputs, labels, offsets, instances[rows] if len(instances) else instances)

        with np.errstate(all="ignore"):
            trial, reached = train(bags, Trainer(bags, chosen, seed), clock, report)
            predictions = reached.learner.predict(inputs)
        if not np.isfinite(predictions).all():
            raise InputError("Training diverged. Lower --learning-rate, or leave it out.")
        reason = StopReason.INTERRUPT if clock.interrupted else StopReason.TIME_LIMIT if clock.stopped else FINISHED
        variance = (trial.scores or score(predictions, labels, offsets)).variance
        probabilities = primary_probabilities(bags, predictions, variance)
        primaries = np.sort(rows[reached.primaries(bags, probabilities)])

    restore = np.argsort(rows)
    assignment = _describe(
        problem, predictions[restore] * label_scale + label_centre, probabilities[restore], primaries
    )
    return Model(
        model=model,
        method=method,
        injective=bool(injective),
        seed=int(seed),
        stop_reason=str(reason),
        seconds=clock.elapsed,
        noise=math.sqrt(variance) * label_scale,
        held_out_score=trial.scores.likelihood if trial.scores else None,
        held_out_mean_score=trial.scores.means if trial.scores else None,
        criterion=CRITERIA[trial.by_means],
        regularisation=float(trial.strength),
        feature_names=list(problem.feature_names),
        levels={column: list(levels) for column, levels in problem.levels.items()},
        read_options=dict(problem.read_options),
        feature_centres=centres.tolist(),
        feature_scales=scales.tolist(),
        label_centre=label_centre,
        label_scale=label_scale,
        activation=reached.learner.activation,
        weights=[array.tolist() for array in reached.learner.weights],
        assignment=assignment,
    )


def _feature_scaling(features: Floats) -> tuple[Floats, Floats]:
    """Means and deviations. A 0/1 column is scaled as if balanced, so that a rare level is not blown up."""
    centres, squares = features.mean(axis=0), np.zeros(features.shape[1])
    binary, varies = np.ones(features.shape[1], bool), np.zeros(features.shape[1], bool)
    for part in blocks(len(features)):
        values = features[part]
        squares += ((values - centres) ** 2).sum(axis=0)
        binary &= ((values == 0) | (values == 1)).all(axis=0)
        varies |= (values != features[0]).any(axis=0)
    scales = np.where(binary, 0.5, np.sqrt(squares / len(features)))
    # A constant column says nothing, so the huge scale keeps its other values from moving predictions.
    return np.where(varies, centres, features[0]), np.where(varies & (scales > 0), scales, 1e300)


def _describe(problem: Problem, predictions: Floats, probabilities: Floats, primaries: Ints) -> list[dict[str, Any]]:
    entries, rounded = describe_assignment(problem, predictions, primaries), probabilities.round(9).tolist()
    names = problem.instance_names().tolist()
    for entry, start, end, primary in zip(entries, problem.offsets, problem.offsets[1:], primaries, strict=False):
        entry |= {"probability": rounded[primary], "instances": names[start:end], "probabilities": rounded[start:end]}
    return entries
