"""Held-out bags choose the regularisation and the stopping point. Then the run is repeated on all the bags."""

import math
from collections import deque
from collections.abc import Callable
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from mirsolve.base.clock import Clock
from mirsolve.learning.least_squares import LEAST_BAGS_A_TERM, LinearFit
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.noise import Noise
from mirsolve.learning.scores import Scores, score, sounder
from mirsolve.learning.training import MANY_BAGS, Snapshot, Trainer

LEAST_BAGS = 5
# Trials take turns over folds until this many bags have been held out. Gradient training can afford fewer.
ENOUGH_HELD_OUT, ENOUGH_BY_GRADIENTS = 2000, 500
STRENGTH_FACTOR = 4.0
MOST_TRIALS, MOST_GRADIENT_TRIALS = 7, 4
# Weaker regularisation or an early stop must gain this in twice the held-out log-likelihood. Less is often chance.
MARGIN = 3.0
# Bag means that gain less than this over a constant may be chance, and get at least this strength.
EVIDENCE, CAUTIOUS_STRENGTH = 15.0, 16.0
# Under a time limit, the trials leave this share of it to the last run.
LAST_RUN_SHARE = 0.25
# A polynomial with at most this many terms is also tried with no penalty, which would hide a curve in a narrow range.
FEW_TERMS = 100


class Trial(NamedTuple):
    strength: float
    by_means: bool
    checkpoints: int | None  # How many to train for. None is all.
    scores: Scores | None
    reached: Snapshot | None  # On the first fold.

    @property
    def unexplained(self) -> float:
        assert self.scores is not None
        return self.scores.unexplained(self.by_means)


def scored(
    bags: LinkedBags, trainer: Trainer, linear: LinearFit, clock: Clock, on_trial: Callable[[Trial], None]
) -> Trial:
    """The trial of a linear fit that has been chosen already."""
    trainer.start = Snapshot(linear.learner, None, linear.beliefs)
    if trainer.settings.held_out == 0:
        return Trial(0.0, False, None, None, None)
    return _Search(bags, trainer, clock, on_trial).attempt(False, determined=True)[0]


def train(
    bags: LinkedBags, trainer: Trainer, linear: LinearFit | None, clock: Clock, on_trial: Callable[[Trial], None]
) -> tuple[Trial, Snapshot]:
    """The choices and the model. The bags must be in random order. `linear` is the unpenalised fit, for linear EM."""
    given = trainer.settings.regularisation
    fitted = None if linear is None else Snapshot(linear.learner, None, linear.beliefs)
    determined = linear is not None and linear.determined
    if determined:
        trainer.start = fitted
    chosen = Trial(float(not determined) if given is None else given, False, None, None, None)
    if len(bags.labels) >= LEAST_BAGS and trainer.settings.held_out != 0 and not clock.stopped:
        search = _Search(bags, trainer, clock.part(clock.remaining * (1 - LAST_RUN_SHARE)), on_trial)
        chosen = sounder(bags, partial(search.attempt, determined=determined))
        assert chosen.scores is not None
        held_out_gain = -len(bags.labels) * math.log1p(-min(chosen.scores.likelihood, 1 - 1e-15))
        if linear is not None and not determined and linear.evidence > max(held_out_gain, 0) + 2 * MARGIN:
            # With few bags, the folds can all miss a model that the whole bears out.
            chosen, determined = scored(bags, trainer, linear, clock, on_trial), True
    elif linear is not None and linear.evidence > 2 * MARGIN:
        trainer.start = fitted
    if fitted is not None and determined and not chosen.strength and not chosen.by_means:
        return chosen, fitted
    run = islice(trainer.run(bags, chosen.strength, chosen.by_means, clock), chosen.checkpoints)
    reached = deque(run, maxlen=1)[0]
    return chosen, (chosen.reached or fitted or reached) if clock.stopped else reached


class _Search:
    def __init__(self, bags: LinkedBags, trainer: Trainer, clock: Clock, on_trial: Callable[[Trial], None]) -> None:
        self._bags, self._trainer, self._clock, self._on_trial = bags, trainer, clock, on_trial
        self._runs: dict[tuple[float, bool], list[tuple[Scores, Snapshot]]] = {}
        # Scores compare only under one family of noise: that of the first run.
        self._noise: Noise | None = None
        settings, count = trainer.settings, len(bags.labels)
        self._held = max(round(count * (settings.held_out or (0.1 if count > MANY_BAGS else 0.2))), 1)
        enough = math.ceil((ENOUGH_BY_GRADIENTS if settings.by_gradients else ENOUGH_HELD_OUT) / self._held)
        most = 1 if trainer.continues else 2 if settings.by_gradients else 5
        self._fold_count = min(count // self._held, enough, most)
        self._tested = self._held * self._fold_count

    def attempt(self, by_means: bool, determined: bool) -> tuple[Trial, Scores, Scores]:
        """The best trial under a criterion, with its scores on held-out bags and on all."""
        settings, terms = self._trainer.settings, self._trainer.terms
        if settings.regularisation is not None:
            trial = self._trial(settings.regularisation, by_means)
        elif determined and (self._bags.scored or not by_means):
            trial = self._trial(0.0, by_means)
        else:
            trial = self._climb(by_means)
            narrow = terms is not None and (settings.model == "linear" or terms.rank <= FEW_TERMS)
            if narrow and terms and terms.rank * LEAST_BAGS_A_TERM < len(self._bags.labels) and not self._clock.stopped:
                trial = self._better(trial, self._trial(0.0, by_means), MARGIN)
            if by_means and len(self._bags.labels) * (1 - trial.unexplained) < EVIDENCE and not self._clock.stopped:
                trial = self._trial(max(trial.strength, CAUTIOUS_STRENGTH), by_means)
        assert trial.scores is not None and trial.reached is not None
        sample = self._bags.span(0, min(len(self._bags.labels), 10 * MANY_BAGS))
        return trial, trial.scores, score(trial.reached.learner.predict(sample.features), sample)

    def _climb(self, by_means: bool) -> Trial:
        """Weaken the regularisation while that helps, or else strengthen it."""
        first = best = self._trial(1.0, by_means)
        left = (MOST_GRADIENT_TRIALS if self._trainer.settings.by_gradients else MOST_TRIALS) - 1
        for factor, gain in ((1 / STRENGTH_FACTOR, MARGIN), (STRENGTH_FACTOR, 0.0)):
            while left and not self._clock.stopped:
                left -= 1
                trial = self._trial(best.strength * factor, by_means)
                if self._better(best, trial, gain) is best:
                    break
                best = trial
            if best is not first:
                break
        return best

    def _better(self, trial: Trial, rival: Trial, margin: float) -> Trial:
        return rival if rival.unexplained < math.exp(-margin / self._tested) * trial.unexplained else trial

    def _trial(self, strength: float, by_means: bool) -> Trial:
        key = strength, by_means and self._trainer.trains_by_means
        if key not in self._runs:
            self._runs[key] = self._scored_run(*key)
        series = self._runs[key]
        misses = [scores.unexplained(by_means) for scores, _ in series]
        misses[-1] *= math.exp(-MARGIN / series[-1][0].bag_count)
        place = int(np.argmin(misses))
        trial = Trial(strength, by_means, place + 1 if place + 1 < len(series) else None, *series[place])
        self._on_trial(trial)
        return trial

    def _scored_run(self, strength: float, by_means: bool) -> list[tuple[Scores, Snapshot]]:
        """Each checkpoint's scores over all the folds, and its model on the first."""
        folds, count = [], len(self._bags.labels)
        for fold, training in enumerate(self._training_folds):
            held = self._bags.span(count - (fold + 1) * self._held, count - fold * self._held)
            run = self._trainer.run(training, strength, by_means, self._clock)
            # A method's claims are about the fold's rows.
            folds.append([(point._replace(claims=None), point.learner.predict(held.features)) for point in run])
            if self._clock.stopped:
                break
        if len(self._runs) == 0 and (beliefs := folds[0][-1][0].beliefs) and beliefs.noise.is_mixture:
            self._noise = beliefs.noise
        held = self._bags.span(count - len(folds) * self._held, count)
        series = []
        for place, (point, _) in enumerate(folds[0]):
            predictions = np.concatenate([fold[min(place, len(fold) - 1)][1] for fold in reversed(folds)])
            series.append((score(predictions, held, self._noise), point))
        return series

    @cached_property
    def _training_folds(self) -> list[LinkedBags]:
        count = len(self._bags.labels)
        orders = [np.roll(np.arange(count), fold * self._held)[: -self._held] for fold in range(1, self._fold_count)]
        return [self._bags.span(0, count - self._held), *map(self._bags.select, orders)]
