"""From the study of the links to a trained model, with its links and its sandwich."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.learning import inference
from mirsolve.learning.conclusion import Links, conclude
from mirsolve.learning.links.posterior import Beliefs
from mirsolve.learning.preparation import Prepared
from mirsolve.learning.ranks import label_model
from mirsolve.learning.scores import score
from mirsolve.learning.selection import Trial, scored, train
from mirsolve.learning.study import Study
from mirsolve.learning.training import Trainer

OnTrial = Callable[[Trial], None]


class Estimate(NamedTuple):
    """In standard units."""

    trial: Trial
    arrays: list[Floats]
    activation: str | None
    variance: float  # Of the noise.
    links: Links
    sandwich: Callable[[], inference.Sandwich]  # For linear EM alone.


def by_labels(prepared: Prepared, studied: Study, trainer: Trainer, clock: Clock, on_trial: OnTrial) -> Estimate:
    bags, linear = studied.bags.span(0, prepared.trained), studied.linear
    trial, reached = train(bags, trainer, linear, clock, on_trial)
    predictions = reached.learner.predict(studied.bags.features)
    trained = predictions[: bags.offsets[-1]]
    if not np.isfinite(trained).all():
        raise InputError("Training diverged. Lower --learning-rate, or leave it out.")
    beliefs = reached.beliefs or Beliefs(score(trained, bags).noise, studied.calibration)
    noise = trial.scores.noise if trial.scores else beliefs.noise
    links = conclude(prepared, studied.bags, np.nan_to_num(predictions), beliefs._replace(noise=noise), reached.claims)

    def sandwich() -> inference.Sandwich:
        assert linear is not None
        if trial.by_means:
            return inference.by_means(bags, studied.calibration, trained, linear.terms.bases()[0])
        if reached.learner is linear.learner:
            return linear.sandwich
        return inference.by_likelihood(bags, beliefs, trained, linear.terms.bases()[0])

    return Estimate(trial, reached.learner.arrays, reached.learner.activation, noise.variance, links, sandwich)


def by_ranks(prepared: Prepared, studied: Study, trainer: Trainer, clock: Clock, on_trial: OnTrial) -> Estimate:
    linear = studied.linear
    assert linear is not None
    parameters, variance, sandwich = label_model(prepared, linear)
    links = conclude(prepared, studied.bags, linear.learner.predict(studied.bags.features), linear.beliefs)
    trial = scored(studied.bags.span(0, prepared.trained), trainer, linear, clock, on_trial)
    return Estimate(trial, [parameters], None, variance, links, lambda: sandwich)
