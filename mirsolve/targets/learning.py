"""Learning the link, or the features' weights, together with the point.

These models can have more unknowns than there are bags, and then the least loss predicts badly. So the point is drawn
towards a start and the weights towards each other, each as strongly as makes the labels likeliest (MacKay's evidence
approximation). On labels without noise that pull fades to nothing.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mirsolve.base.arrays import Floats, Ints, cheapest_rows, rows_of_bags
from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.targets.curves import Curve, as_link, fit_curve
from mirsolve.targets.model import evaluate, squared_distances
from mirsolve.targets.run import TargetRun
from mirsolve.targets.search import sampled

MOST_STEPS = 80
SCREENED_INSTANCES = 200
STARTS = 3
# With fewer bags than this, a spline and the unknowns overfit together, and the evidence does not show it.
BAGS_AN_UNKNOWN = 3
# Each step factorises a square matrix of the lesser of the bags and the unknowns.
LARGEST_SYSTEM = 3000
Relabel = Callable[[Problem], Problem]


@dataclass(frozen=True)
class _Prior:
    """Unknowns count from here. The point's are in `spread`s from `point`.

    Each of the others scales its weight by a factor from 0 to 2, so features can drop out but none can take over.
    """

    point: Floats
    metric: Floats
    spread: Floats
    link: str
    learn_weights: bool


class _State(NamedTuple):
    unknowns: Floats  # A row for the point and, if they are learned, one for the weights.
    point: Floats
    metric: Floats
    primaries: Ints
    distances: Floats
    curve: Curve

    def cost(self, penalties: Floats) -> float:
        return float(self.curve.residuals @ self.curve.residuals + penalties @ np.square(self.unknowns).sum(axis=1))


class _Outcome(NamedTuple):
    evidence: float
    prior: _Prior
    state: _State
    penalties: Floats


def learn(run: TargetRun, learn_weights: bool, learn_scale: bool) -> None:
    """Set the run's link and weights, and offer the point that goes with them."""
    problem = run.problem
    if min(problem.n_bags, problem.n_features * (1 + learn_weights)) > LARGEST_SYSTEM:
        raise InputError(
            f"Learning a link or weights takes at most {LARGEST_SYSTEM:,} bags or {LARGEST_SYSTEM:,} unknowns. "
            "Choose fewer features with --features."
        )
    sample, name, clock = sampled(problem, run.rng), run.link.name, run.clock
    if name == "monotone":
        best, relabel = _best_monotone(sample, problem.labels, learn_weights, clock)
    else:
        best, relabel = _best_fit(sample, name, learn_weights, clock), lambda bags: bags
    state = best.state if sample is problem else _fit(relabel(problem), best.prior, clock, best).state

    curve = fit_curve(name, state.distances, problem.labels)
    metric, link = state.metric, as_link(curve, state.distances, problem.labels, run.tolerance)
    if link.name != "monotone" and not learn_scale:
        metric, link = metric * (run.link.scale / link.scale) ** 2, run.link
    run.link, run.metric = link, metric if learn_weights else None
    run.offer(evaluate(problem, link, state.point, run.metric))


def _best_fit(problem: Problem, link: str, learn_weights: bool, clock: Clock) -> _Outcome:
    outcomes = (_fit(problem, prior, clock) for prior in _priors(problem, link, learn_weights, clock))
    return max(outcomes, key=lambda outcome: outcome.evidence)


def _best_monotone(problem: Problem, labels: Floats, learn_weights: bool, clock: Clock) -> tuple[_Outcome, Relabel]:
    """The point and the weights are fitted under a stiff curve and, where there are bags to spare, under a spline.

    The stiff curves are exponentials that start from the highest label, or from the lowest. Every candidate sees the
    labels stretched by the same factor, which keeps their evidence comparable.
    """
    span = 1.1 * np.ptp(labels) or 1.0
    ample = problem.n_bags >= BAGS_AN_UNKNOWN * problem.n_features * (1 + learn_weights)
    candidates = []
    for peak in (labels.max(), labels.min()):

        def relabel(bags: Problem, peak: float = peak) -> Problem:
            return replace(bags, labels=1 - np.abs(bags.labels - peak) / span)

        stiff = _best_fit(relabel(problem), "exponential", learn_weights, clock)
        candidates.append((stiff, relabel))
        if ample:
            candidates.append((_fit(relabel(problem), replace(stiff.prior, link="monotone"), clock, stiff), relabel))
    if ample:
        candidates.append((_best_fit(relabel(problem), "monotone", learn_weights, clock), relabel))
    return max(candidates, key=lambda candidate: candidate[0].evidence)


def _priors(problem: Problem, link: str, learn_weights: bool, clock: Clock) -> list[_Prior]:
    """The instances whose distances best explain the labels, among those of the bags with the most extreme labels."""
    spread = problem.features.std(axis=0)
    spread = np.where(np.ptp(problem.features, axis=0) > 0, spread, spread.max() or 1.0)
    # Features in different units need weights that even them out, and features in one unit may not.
    metrics = [np.ones(len(spread)), (spread.min() / spread) ** 2][: 1 + learn_weights]
    ranks = np.argsort(np.argsort(problem.labels))
    closeness = {"distance": -ranks, "monotone": np.abs(ranks - ranks.mean())}.get(link, ranks)
    rows = rows_of_bags(np.argsort(-closeness, kind="stable"), problem.offsets)[0][:SCREENED_INSTANCES]
    priors = [_Prior(problem.features[row], metric, spread, link, learn_weights) for row in rows for metric in metrics]
    costs = []
    for prior in priors:
        residuals = _state(problem, prior, np.zeros((1 + learn_weights, len(spread)))).curve.residuals
        costs.append(residuals @ residuals)
        if clock.stopped:
            break
    return [priors[number] for number in np.argsort(costs)[:STARTS]]


def _state(problem: Problem, prior: _Prior, unknowns: Floats) -> _State:
    point, metric = prior.point + prior.spread * unknowns[0], prior.metric
    if prior.learn_weights:
        metric = metric * 2 * expit(2 * unknowns[1].clip(-50, 50))
    squares = squared_distances(problem.features, point, metric)
    primaries = cheapest_rows(squares, problem.offsets)
    distances = np.sqrt(squares[primaries])
    return _State(unknowns, point, metric, primaries, distances, fit_curve(prior.link, distances, problem.labels))


def _jacobian(problem: Problem, prior: _Prior, state: _State) -> tuple[Floats, int]:
    """How the unknowns move the predictions, beyond what refitting the link undoes; and the link's freedoms."""
    offsets = state.point - problem.features[state.primaries]
    pulls = (state.curve.slopes / np.where(state.distances > 0, state.distances, np.inf))[:, None] * state.metric
    blocks = [pulls * offsets * prior.spread]
    if prior.learn_weights:
        blocks.append(pulls * offsets**2 * expit(-2 * state.unknowns[1]))
    jacobian, freedoms = np.hstack(blocks), np.linalg.qr(state.curve.freedoms)[0]
    return jacobian - freedoms @ (freedoms.T @ jacobian), freedoms.shape[1]


def _fit(problem: Problem, prior: _Prior, clock: Clock, start: _Outcome | None = None) -> _Outcome:
    """Gauss-Newton steps, each followed by a step of the penalties towards the greatest evidence."""
    shape = 1 + prior.learn_weights, problem.n_features
    state = _state(problem, prior, np.zeros(shape) if start is None else start.state.unknowns)
    variance = max(problem.label_scale**2, 1e-300)
    penalties = np.full(shape[0], variance) if start is None else start.penalties
    evidence = -math.inf
    for _ in range(MOST_STEPS):
        if clock.stopped:
            break
        jacobian, used = _jacobian(problem, prior, state)
        scales = np.repeat(penalties**-0.5, shape[1])
        left, sizes, right = np.linalg.svd(jacobian * scales, full_matrices=False)
        wanted = state.curve.residuals + jacobian @ state.unknowns.ravel()
        goal = (scales * (((wanted @ left) * sizes / (1 + sizes**2)) @ right)).reshape(shape)
        cost = state.cost(penalties)
        for share in 0.5 ** np.arange(8):
            trial = _state(problem, prior, state.unknowns + share * (goal - state.unknowns))
            if trial.cost(penalties) < cost:
                state = trial
                break
        spare = max(problem.n_bags - used, 1)
        before, cost = evidence, max(state.cost(penalties), 1e-30 * variance)
        evidence = -0.5 * (spare * math.log(cost / spare) + np.log1p(sizes**2).sum() + used * math.log(problem.n_bags))
        if abs(evidence - before) < 1e-3:
            break
        # How many unknowns of each row the labels determine.
        determined = ((sizes**2 / (1 + sizes**2)) @ right**2).reshape(shape).sum(axis=1)
        best = determined * cost / spare / np.maximum(np.square(state.unknowns).sum(axis=1), 1e-30)
        penalties = best.clip(penalties / 4, penalties * 4).clip(1e-20 * variance, 1e6 * variance)
    return _Outcome(evidence, prior, state, penalties)
