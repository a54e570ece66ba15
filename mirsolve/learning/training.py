"""One training run: a model, a method and a strength of regularisation, as a series of checkpoints."""

import math
from collections.abc import Iterator
from copy import copy
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.clock import Clock
from mirsolve.engine.training.baselines import baseline, multi_start
from mirsolve.engine.training.settings import Penalties
from mirsolve.engine.training.wtd_assign import train_weighted
from mirsolve.learning.em import COLDEST, Expectation, converge, em_by_steps
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.calibration import Calibration
from mirsolve.learning.links.posterior import Beliefs
from mirsolve.learning.network import NetworkLearner
from mirsolve.learning.ridge import RidgeLearner, Terms
from mirsolve.learning.settings import Settings

AnyLearner: TypeAlias = RidgeLearner | NetworkLearner

MANY_BAGS = 5000
PIR_ROUNDS = 40
PIR_RESTARTS = 10
PIR_PAUSES = (0, 1, 2, 4, 8, 16)
CHECKPOINTS = 8
# Gradient steps in a run; for pir and bpmir, in a round.
STEPS = {"em": 2000, "wtd-assign": 1600, "pir": 60, "bpmir": 500, "insmir": 1200, "aggmir": 1200}
NETWORK_RATE, POLYNOMIAL_RATE = 3e-3, 0.05
# With much noise, wtd-Assign does best if its shares stay near 1/k, so that it nearly matches bag means.
ASSIGNMENT_RATES = {False: 0.7, True: 0.01}
# AdamW's weight decay at strength 1.
DECAYS = {"smooth": 0.0625, "relu": 0.75}


class Snapshot(NamedTuple):
    learner: AnyLearner
    claims: Floats | Ints | None = None  # The method's own view of the primaries: shares by row, or the rows kept.
    beliefs: Beliefs | None = None  # Those of EM by likelihood.


class Trainer:
    """Steps and batches are sized on all the bags, so that a run on most of them is a fair trial."""

    def __init__(
        self, bags: LinkedBags, settings: Settings, terms: Terms | None, calibration: Calibration, seed: int
    ) -> None:
        self.settings, self.terms, self._seed, self._count = settings, terms, seed, len(bags.labels)
        self._first_beliefs = Beliefs(calibration=calibration)
        # With many bags, EM continues from the last run's model. Trials then share one fold, so that nothing leaks.
        self.continues = self._count > MANY_BAGS
        self.start: Snapshot | None = None  # For EM by likelihood, on a polynomial.
        # Otherwise a penalised linear run continues from the first on the same fold.
        self._firsts: dict[LinkedBags, Snapshot] = {}
        self._batch_size = settings.batch_size or min(max(self._count // 60, 16), 128)
        self._batches = math.ceil(self._count / self._batch_size)
        steps = STEPS[settings.method]
        least = 10 if settings.method == "wtd-assign" else 1  # Its shares move once an epoch.
        self._epochs = settings.epochs or min(max(round(steps / self._batches), least), steps // 8)

    @property
    def trains_by_means(self) -> bool:
        """Whether `by_means` changes a run. Otherwise it changes only how runs are judged."""
        return self.settings.method == "em" or (
            self.settings.method == "wtd-assign" and not self.settings.assignment_rate
        )

    def run(self, bags: LinkedBags, strength: float, by_means: bool, clock: Clock) -> Iterator[Snapshot]:
        """Yields at least once, even if the clock has stopped."""
        random = np.random.default_rng([self._seed, 1])
        learner = self._learner(bags, strength, random, clock)
        match self.settings.method:
            case "em":
                yield from self._em(bags, learner, strength, by_means, random, clock)
            case "wtd-assign":
                yield from self._wtd_assign(bags, learner, by_means, random, clock)
            case "pir":
                yield from self._pir(bags, learner, random, clock)
            case method:
                for rows in baseline(method, bags, learner, random):
                    yield Snapshot(copy(learner), rows)
                    if clock.stopped:
                        return

    def _learner(self, bags: LinkedBags, strength: float, random: np.random.Generator, clock: Clock) -> AnyLearner:
        settings, rate = self.settings, self.settings.learning_rate
        if self.terms is not None:
            return RidgeLearner(
                self.terms, strength, POLYNOMIAL_RATE if rate is None else rate, len(bags.labels), clock
            )
        return NetworkLearner(
            bags.features,
            random,
            clock,
            hidden=settings.hidden,
            activation=settings.activation,
            rate=NETWORK_RATE if rate is None else rate,
            decay=strength * DECAYS[settings.activation],
            epochs=self._epochs,
            batches=self._batches,
        )

    def _em(
        self,
        bags: LinkedBags,
        learner: AnyLearner,
        strength: float,
        by_means: bool,
        random: np.random.Generator,
        clock: Clock,
    ) -> Iterator[Snapshot]:
        if by_means and self.settings.model == "linear":
            bags = bags.averaged()
        start = None if by_means else self.start or (self._firsts.get(bags) if strength else None)
        beliefs = start and start.beliefs
        expectation = Expectation(bags, beliefs or self._first_beliefs, by_means)

        def reached() -> Snapshot:
            return Snapshot(copy(learner), None, None if by_means else expectation.posterior.beliefs)

        if isinstance(learner, NetworkLearner):
            steps = em_by_steps(expectation, learner, random, epochs=self._epochs, batch_size=self._batch_size)
            yield from (reached() for _ in self._pauses(((None, ends_epoch) for ends_epoch in steps), clock))
            return
        if start is not None and isinstance(start.learner, RidgeLearner):
            learner.continue_from(start.learner)
            expectation.temperature = COLDEST
        converge(expectation, learner, learner.predict(bags.features), clock, reshaping=start is None)
        if self.continues and not by_means:
            self.start = reached()
        elif self.settings.model == "linear" and not by_means:
            self._firsts.setdefault(bags, reached())
        yield reached()

    def _wtd_assign(
        self, bags: LinkedBags, learner: AnyLearner, by_means: bool, random: np.random.Generator, clock: Clock
    ) -> Iterator[Snapshot]:
        rate = self.settings.assignment_rate
        steps = train_weighted(
            bags,
            learner,
            Penalties(**self.settings.penalties),
            random,
            epochs=self._epochs,
            batch_size=self._batch_size,
            assignment_rate=ASSIGNMENT_RATES[by_means] if rate is None else rate,
        )
        for shares in self._pauses(steps, clock):
            yield Snapshot(copy(learner), copy(shares))

    def _pauses(self, steps: Iterator[tuple[Floats | None, bool]], clock: Clock) -> Iterator[Floats | None]:
        """The state at a few evenly spaced epochs, the last among them, and when the clock stops."""
        left, spacing = self._epochs, math.ceil(self._epochs / CHECKPOINTS)
        for state, ends_epoch in steps:
            left -= ends_epoch
            if clock.stopped:
                yield state
                return
            if ends_epoch and left % spacing == 0:
                yield state

    def _pir(
        self, bags: LinkedBags, learner: AnyLearner, random: np.random.Generator, clock: Clock
    ) -> Iterator[Snapshot]:
        """The least training loss so far, at a few rounds of the first start and after the last start."""
        best, least = Snapshot(learner), math.inf
        pauses = list(PIR_PAUSES)
        count = self.settings.restarts or (PIR_RESTARTS if isinstance(learner, RidgeLearner) else 1)
        for rounds in islice(multi_start("insmir", bags, learner, random), count):
            for number, (loss, primaries) in enumerate(islice(rounds, PIR_ROUNDS)):
                if loss < least:
                    best, least = Snapshot(copy(learner), primaries), loss
                if clock.stopped:
                    yield best
                    return
                if number in pauses:
                    pauses.remove(number)
                    yield best
            # Runs on other bags settle at other rounds, and their checkpoints must line up.
            yield from [best] * len(pauses)
            pauses = []
        yield best
