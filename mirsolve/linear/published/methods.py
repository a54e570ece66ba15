"""The published methods as methods of `solve`. Each model that one reaches is offered with its best primaries."""

import math
from functools import partial
from itertools import islice

import numpy as np

from mirsolve.base.checks import require_integer, require_number
from mirsolve.engine.assignment import assign
from mirsolve.engine.run import StopReason
from mirsolve.engine.training.bags import LabelledBags
from mirsolve.engine.training.baselines import baseline, multi_start
from mirsolve.engine.training.settings import Penalties
from mirsolve.engine.training.wtd_assign import train_weighted
from mirsolve.linear.published.learner import LinearLearner
from mirsolve.linear.refit.descent import Solution, evaluate
from mirsolve.linear.run import Run

# Unless told how often, PIR restarts until its best loss has recurred this often, or has stood for this many starts.
RECURRENCES = 100
PATIENCE = 20_000
LEAST_STEPS, LEAST_EPOCHS = 2000, 100
PROGRESS_REPORTS = 20


def wtd_assign(
    run: Run,
    entropy_weight: float = Penalties.entropy_weight,
    sum_weight: float = Penalties.sum_weight,
    overlap_weight: float = Penalties.overlap_weight,
    bag_weight: float = Penalties.bag_weight,
    learning_rate: float = 0.3,
    assignment_rate: float = 0.2,
    batch_size: int = 1000,
    epochs: int | None = None,
) -> StopReason:
    """Train the relaxation, round its shares by matching, and refit the primaries once."""
    penalties = Penalties(entropy_weight, sum_weight, overlap_weight, bag_weight)
    require_number(0, 1e6, learning_rate=learning_rate, assignment_rate=assignment_rate)
    require_integer(1, optional=True, batch_size=batch_size, epochs=epochs)
    bags, random = _labelled(run), np.random.default_rng(run.options.seed)
    epochs = epochs or max(LEAST_STEPS // math.ceil(len(bags.labels) / batch_size), LEAST_EPOCHS)
    learner = LinearLearner(run.bags, run.clock, learning_rate)
    if run.best:
        learner.move_to(run.best.beta)
    else:
        learner.restart(random, 0.1)
    _offer(run, learner)
    finished = 0
    for shares, ends_epoch in train_weighted(
        bags, learner, penalties, random, epochs=epochs, batch_size=batch_size, assignment_rate=assignment_rate
    ):
        finished += ends_epoch
        if run.done or (ends_epoch and finished % math.ceil(epochs / PROGRESS_REPORTS) == 0):
            _offer(run, learner)
        if run.done:
            break
        if finished == epochs:
            learner.fit(bags.features[assign(-shares, bags.offsets, bags.instances)], bags.labels)
            _offer(run, learner)
    return StopReason.HEURISTIC_FINISHED


def pir(run: Run, restarts: int | None = None) -> StopReason:
    """Alternate from the AggMIR fit, then from random hyperplanes."""
    require_integer(1, optional=True, restarts=restarts)
    learner = LinearLearner(run.bags, run.clock)
    starts = multi_start("aggmir", _labelled(run), learner, np.random.default_rng(run.options.seed))
    recurrences = last_gain = 0
    for start, rounds in enumerate(islice(starts, restarts)):
        record, reached = run.best.loss if run.best else math.inf, math.inf
        for loss, primaries in rounds:
            run.offer(Solution(loss, learner.beta, primaries))
            if run.done or not loss < reached:
                break
            reached = loss
        if reached < record * (1 - run.options.gap):
            recurrences, last_gain = 0, start
        recurrences += reached <= record * (1 + run.options.gap)
        if run.done or (restarts is None and (recurrences > RECURRENCES or start - last_gain >= PATIENCE)):
            break
    return StopReason.HEURISTIC_FINISHED


def _baseline(method: str, run: Run) -> StopReason:
    learner = LinearLearner(run.bags, run.clock)
    for _ in baseline(method, _labelled(run), learner, np.random.default_rng(run.options.seed)):
        _offer(run, learner)
        if run.done:
            break
    return StopReason.HEURISTIC_FINISHED


insmir, aggmir, bpmir = (partial(_baseline, method) for method in ("insmir", "aggmir", "bpmir"))


def _labelled(run: Run) -> LabelledBags:
    bags = run.bags
    return LabelledBags(bags.features, bags.first_targets, bags.offsets, bags.instances, bags.power)


def _offer(run: Run, learner: LinearLearner) -> None:
    run.offer(evaluate(run.bags, learner.beta))
