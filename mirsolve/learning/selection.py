"""Held-out bags choose the regularisation and the stopping point. Then the run is repeated on all the bags."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import offsets_from_sizes
from mirsolve.base.clock import Clock
from mirsolve.engine.training.bags import LabelledBags
from mirsolve.learning.posterior import Scores, score, sounder
from mirsolve.learning.training import MANY_BAGS, Checkpoint, Trainer

LEAST_BAGS = 5
# Trials take turns over folds until this many bags have been held out. Gradient training can afford fewer.
ENOUGH_HELD_OUT, ENOUGH_BY_GRADIENTS = 2000, 500
STRENGTH_FACTOR = 4.0
MOST_TRIALS, MOST_GRADIENT_TRIALS = 7, 4
# Weaker regularisation or an early stop must gain this in twice the held-out log-likelihood. Less is often chance.
MARGIN = 3.0
# Under a time limit, the trials leave this share of it to the last run.
LAST_RUN_SHARE = 0.25


class Trial(NamedTuple):
    strength: float
    by_means: bool
    checkpoints: int | None  # How many to train for. None is all.
    scores: Scores | None
    reached: Checkpoint | None  # On the first fold.


def train(
    bags: LabelledBags, trainer: Trainer, clock: Clock, on_trial: Callable[[Trial], None]
) -> tuple[Trial, Checkpoint]:
    """The choices and the model. The bags must be in random order."""
    settings = trainer.settings
    chosen = Trial(1.0 if settings.regularisation is None else settings.regularisation, False, None, None, None)
    if len(bags.labels) >= LEAST_BAGS and settings.held_out != 0:
        search = _Search(bags, trainer, clock.part(clock.remaining * (1 - LAST_RUN_SHARE)), on_trial)
        chosen = sounder(partial(search.attempt, chosen.strength))
    run = islice(trainer.run(bags, chosen.strength, chosen.by_means, clock), chosen.checkpoints)
    reached = deque(run, maxlen=1)[0]
    if clock.stopped and chosen.reached is not None:
        # The trial's claims are about other rows.
        reached = Checkpoint(chosen.reached.learner)
    return chosen, reached


class _Search:
    def __init__(self, bags: LabelledBags, trainer: Trainer, clock: Clock, on_trial: Callable[[Trial], None]) -> None:
        self._bags, self._trainer, self._clock, self._on_trial = bags, trainer, clock, on_trial
        self._runs: dict[tuple[float, bool], list[tuple[Scores, Checkpoint]]] = {}
        settings, count = trainer.settings, len(bags.labels)
        self._held = max(round(count * (settings.held_out or (0.1 if count > MANY_BAGS else 0.2))), 1)
        enough = math.ceil((ENOUGH_BY_GRADIENTS if settings.by_gradients else ENOUGH_HELD_OUT) / self._held)
        most = 1 if trainer.continues else 2 if settings.by_gradients else 5
        self._fold_count = min(count // self._held, enough, most)

    def attempt(self, strength: float, by_means: bool) -> tuple[Trial, Scores, Scores]:
        trial, bags = self._climb(strength, by_means), self._bags
        assert trial.scores is not None and trial.reached is not None
        return trial, trial.scores, score(trial.reached.learner.predict(bags.features), bags.labels, bags.offsets)

    def _climb(self, strength: float, by_means: bool) -> Trial:
        """Weaken the regularisation while that helps, or else strengthen it."""
        settings = self._trainer.settings
        first = best = self._trial(strength, by_means)
        most = MOST_GRADIENT_TRIALS if settings.by_gradients else MOST_TRIALS
        left = most - 1 if settings.regularisation is None else 0
        for factor, gain in ((1 / STRENGTH_FACTOR, MARGIN), (STRENGTH_FACTOR, 0.0)):
            margin = math.exp(-gain / (self._held * self._fold_count))
            while left and not self._clock.stopped:
                left -= 1
                trial = self._trial(best.strength * factor, by_means)
                if not _unexplained(trial.scores, by_means) < margin * _unexplained(best.scores, by_means):
                    break
                best = trial
            if best is not first:
                break
        return best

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

    def _scored_run(self, strength: float, by_means: bool) -> list[tuple[Scores, Checkpoint]]:
        """Each checkpoint's scores over all the folds, and its model on the first."""
        folds, labels, sizes = [], [], []
        for training, held in self._folds():
            run = self._trainer.run(training, strength, by_means, self._clock)
            folds.append([(point.learner, point.learner.predict(held.features)) for point in run])
            labels.append(held.labels)
            sizes.append(np.diff(held.offsets))
            if self._clock.stopped:
                break
        pooled = np.concatenate(labels), offsets_from_sizes(np.concatenate(sizes))
        return [
            (
                score(np.concatenate([fold[min(place, len(fold) - 1)][1] for fold in folds]), *pooled),
                Checkpoint(learner),
            )
            for place, (learner, _) in enumerate(folds[0])
        ]

    def _folds(self) -> Iterator[tuple[LabelledBags, LabelledBags]]:
        count = len(self._bags.labels)
        for fold in range(self._fold_count):
            bags = self._bags.select(np.roll(np.arange(count), fold * self._held)) if fold else self._bags
            yield _span(bags, 0, count - self._held), _span(bags, count - self._held, count)


def _unexplained(scores: Scores | None, by_means: bool) -> float:
    assert scores is not None
    return scores.unexplained(by_means)


def _span(bags: LabelledBags, first: int, last: int) -> LabelledBags:
    """Consecutive bags, without a copy of their features."""
    rows = slice(bags.offsets[first], bags.offsets[last])
    return bags._replace(
        features=bags.features[rows],
        labels=bags.labels[first:last],
        offsets=bags.offsets[first : last + 1] - rows.start,
        instances=bags.instances[rows],
    )
