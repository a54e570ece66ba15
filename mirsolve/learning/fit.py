"""The entry point for learning: check, prepare, study the links, train, and describe the model and the primaries."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mirsolve.base.checks import require_problem
from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.base.resources import blas_threads
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.run import StopReason
from mirsolve.learning.coefficients import base_levels, rebasing, uncertainty
from mirsolve.learning.conclusion import describe
from mirsolve.learning.estimates import by_labels, by_ranks
from mirsolve.learning.forms import predict_rows
from mirsolve.learning.model import Model
from mirsolve.learning.preparation import prepare
from mirsolve.learning.ranks import study_labels_or_ranks
from mirsolve.learning.ridge import Terms
from mirsolve.learning.scores import CRITERIA
from mirsolve.learning.selection import Trial
from mirsolve.learning.settings import Assumptions, Settings
from mirsolve.learning.starts import given_start, least_loss_start
from mirsolve.learning.study import Starter, study
from mirsolve.learning.training import Trainer

MOST_FEATURES = {"linear": 5000, "quadratic": 100, "mlp": 20_000}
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
    unmatched: bool | None = None,
    pooling: str = Assumptions.pooling,
    base: Mapping[str, str] | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
    seed: int = 0,
    start: Any = None,
    on_progress: Callable[[FitProgress], None] | None = None,
    **settings: Any,
) -> Model:
    """Learn the predictor that generalises best, and each instance's probability of being primary.

    Parameters
    ----------
    model : "linear", "quadratic" or "mlp".
    method : "em", "wtd-assign", "pir", "bpmir", "insmir" or "aggmir". docs/fit.md lists the `settings` of each.
    injective : whether an instance may be primary in at most one bag.
    unmatched : whether a bag may lack its primary. By default it may if the problem has scores.
    pooling : "primary", or "max" or "min" if a label comes from its bag's highest or lowest prediction.
    base : for a categorical column, the level whose coefficient is 0. By default it is the last.
    time_limit : seconds. At the limit, and on Ctrl-C, the best model so far is returned.
    threads : for matrix products. By default one, or all cores if the model has many features.
    start : a result or a linear model, from which linear EM also starts if it has found little from a constant.
    on_progress : called after each trial on held-out bags.
    """
    require_problem("fit", problem, Problem)
    options = Options(time_limit=math.inf if time_limit is None else time_limit, threads=threads, seed=seed)
    chosen = Settings.checked(model, method, settings)
    assumptions, base = Assumptions(injective, unmatched, pooling), base_levels(problem, base)
    assumptions.check(problem, method)
    linear_em = (model, method) == ("linear", "em")
    if start is not None and not linear_em:
        raise InputError("Only the linear model by em takes a start. Leave it out.")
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
    with blas_threads(thread_count), clock.catching_interrupts(), np.errstate(all="ignore"):
        prepared = prepare(problem, assumptions, model, seed, clock)
        scaling, training = prepared.scaling, prepared.bags.span(0, prepared.trained)
        terms = None if model == "mlp" else Terms(training.features, model == "quadratic")
        if terms is None or not linear_em:
            studied = study(prepared, None, clock)._replace(linear=None)
        else:
            searched: Starter = partial(least_loss_start, clock=clock, threads=threads, seed=seed)
            studying = study_labels_or_ranks if chosen.regularisation is None else study
            studied = studying(
                prepared, terms, clock, searched if start is None else partial(given_start, start, prepared)
            )
        trainer = Trainer(training, chosen, terms, studied.calibration, seed)
        estimate = (by_ranks if studied.by_ranks else by_labels)(prepared, studied, trainer, clock, report)
        trial, arrays, activation = estimate.trial, estimate.arrays, estimate.activation
        reason = StopReason.INTERRUPT if clock.interrupted else StopReason.TIME_LIMIT if clock.stopped else FINISHED

        errors, matched = {}, studied.bags.span(0, prepared.trained).priors.sum()
        if terms is not None and model == "linear":
            rebase = rebasing(problem, scaling, base)
            arrays = [rebase @ arrays[0]]
            if linear_em and reason == FINISHED and matched >= terms.rank + 1:
                errors = uncertainty(problem, scaling, rebase, terms, arrays[0], estimate.sandwich(), matched)
        predictions = predict_rows(arrays, activation, problem.features, scaling.centres, scaling.scales)

    return Model(
        model=model,
        method=method,
        injective=bool(injective),
        unmatched=assumptions.allows_unmatched(problem),
        pooling=pooling,
        seed=int(seed),
        stop_reason=str(reason),
        noise=math.sqrt(estimate.variance) * scaling.label_scale,
        unmatched_share=estimate.links.unmatched_share(problem),
        held_out_score=trial.scores.likelihood if trial.scores else None,
        held_out_mean_score=trial.scores.means if trial.scores else None,
        criterion=CRITERIA[trial.by_means],
        regularisation=float(trial.strength),
        notes=prepared.notes + studied.notes,
        feature_names=list(problem.feature_names),
        levels={column: list(levels) for column, levels in problem.levels.items()},
        base=base if model == "linear" else {},
        read_options=dict(problem.read_options),
        left_out=dict(problem.left_out),
        id_types=dict(problem.id_types),
        feature_centres=scaling.centres.tolist(),
        feature_scales=scaling.scales.tolist(),
        label_centre=scaling.label_centre,
        label_scale=scaling.label_scale,
        activation=activation,
        weights=[array.tolist() for array in arrays],
        assignment=describe(problem, scaling.user_labels(predictions), estimate.links),
        seconds=clock.elapsed,
        **errors,
    )
