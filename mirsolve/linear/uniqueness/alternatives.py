"""Other solutions that do about as well as the best: those that the run has met, and the best's mirror images."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.data.objective import UNMATCHED, Answer, LinearModel
from mirsolve.data.problem import Problem
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.refit.descent import certified_refit, evaluate
from mirsolve.linear.run import Run

MOST_ALTERNATIVES = 10
# Models differ materially if their predictions do, in root mean square, by this share of the typical residual,
MATERIAL = 0.5
# which is kept between these shares of the labels' spread.
LEAST_DIFFERENCE, MOST_DIFFERENCE = 1e-4, 0.1
# Whitened coefficients that are this close, as a share of the typical residual, cannot differ materially.
ALIKE = 0.03
# Rows that the best model misses by this many spreads hold wild values, which would magnify any difference.
WILD = 100.0
COMPARED_ENTRIES = 100_000
# A mirror image is tried in full if, on a few bags, its loss is within this share of the best model's.
SCREENED_BAGS, SCREENED_ENTRIES, SCREEN_SHARE = 16, 1e6, 0.02
SWAPPED_WIDTH, SHIFTED_BAGS = 12, 64
# All of this may take this share of the run's time, or these seconds.
TIME_SHARE, LEAST_SECONDS = 0.05, 0.2


def find_alternatives(run: Run, leads: Sequence[LinearModel] = ()) -> list[Answer]:
    """Best first. `leads` are further models worth a refit. Any that beats the run's best takes its place."""
    problem, clock = run.design.problem, Clock(max(TIME_SHARE * run.clock.elapsed, LEAST_SECONDS))
    if leads := [*leads, *_mirror_images(problem, run.answer, run.design.objective.intercept)]:
        seen = _Seen(run)
        for model in leads:
            if not clock.stopped and seen.is_new(model):
                seen.add(model)
                run.continue_from(model)
    _try_next_rows(run)
    found: list[Answer] = []
    best = run.answer
    limit = best.objective * (1 + run.near_share)
    met = [entry for entry in run.met.values() if best.exact or entry[0] <= limit]
    if _are_alike(met):
        return []
    seen, clock = _Seen(run), Clock(max(clock.remaining, LEAST_SECONDS))
    for _, design, beta in sorted(met, key=lambda entry: entry[0]):
        if len(found) < MOST_ALTERNATIVES and not clock.stopped and seen.is_new(design.restore(beta)):
            answer = design.answer(*evaluate(design.bags, beta)[1:])
            # A stage may have dropped a bound.
            allowed = not any(design.objective.violations(problem, answer.model, answer.primaries))
            if allowed and (answer.objective <= limit or answer.exact):
                seen.add(answer.model)
                found.append(answer)
    return sorted(found, key=lambda answer: answer.objective)


def _are_alike(met: list[tuple[float, Presolved, Floats]]) -> bool:
    """A quick test that spares most runs the comparison of predictions."""
    if len(met) < 2:
        return True
    objective, design, first = met[0]
    noise = (objective / design.loss_unit / design.bags.n_bags) ** (1 / design.bags.power)
    return all(other is design and np.abs(beta - first).sum() < ALIKE * min(noise, 1.0) for _, other, beta in met[1:])


def _try_next_rows(run: Run) -> None:
    """Where each bag holds a vector and its image under some map, the row after each primary fits as well."""
    bags, rows = run.bags, run.answer.primaries
    if len(rows) < SHIFTED_BAGS or not 0 < 4 * bags.width <= SHIFTED_BAGS or run.clock.stopped:
        return
    starts, ends = bags.offsets[:SHIFTED_BAGS], bags.offsets[1 : SHIFTED_BAGS + 1]
    rows = rows[:SHIFTED_BAGS]
    if (rows == UNMATCHED).any() or (ends - starts < 2).any():
        return
    own = np.searchsorted(run.design.candidates.keys, 2 * rows).clip(starts, ends - 1)
    following = np.where(own + 1 < ends, own + 1, starts)
    (own_loss, _), (loss, beta) = (certified_refit(bags._replace(power=2), each) for each in (own, following))
    if loss <= (1 + SCREEN_SHARE) * own_loss + 1e-20:
        run.polish(beta)


class _Seen:
    """Some models, from the run's best on, known by their predictions for a sample of the rows."""

    def __init__(self, run: Run) -> None:
        problem, best = run.design.problem, run.answer
        scale, stride = problem.label_scale or 1.0, problem.features.size // COMPARED_ENTRIES + 1
        features = problem.features[::stride]
        predictions = features @ best.model.coefficients + best.model.intercept
        tame = np.abs(predictions - problem.labels[0]) <= WILD * scale + np.ptp(problem.labels)
        self._features, self._predictions = features[tame], [predictions[tame]]
        typical = float(best.residuals @ best.residuals / problem.n_bags) ** 0.5
        self._difference = min(max(MATERIAL * typical, LEAST_DIFFERENCE * scale), MOST_DIFFERENCE * scale)

    def add(self, model: LinearModel) -> None:
        self._predictions.append(self._features @ model.coefficients + model.intercept)

    def is_new(self, model: LinearModel) -> bool:
        own, least = self._features @ model.coefficients + model.intercept, self._difference**2 * len(self._features)
        with np.errstate(over="ignore"):
            return all((own - other) @ (own - other) > least for other in self._predictions)


def _mirror_images(problem: Problem, best: Answer, intercept: bool) -> list[LinearModel]:
    """A symmetry of the bags gives a tie, which no search need meet: it closes all that is not strictly better.

    So try the model with all signs or one sign reversed, and with two coefficients exchanged.
    """
    offsets, (coefficients, constant) = problem.offsets[: SCREENED_BAGS + 1], best.model
    rows, width = problem.features[: offsets[-1]], problem.n_features
    sources, signs = _symmetries(width, min(int(SCREENED_ENTRIES / (rows.size + width**2 + 1)), width**2))
    images = coefficients[sources] * signs
    predictions = rows @ images.T
    constants = np.full(len(images), constant)
    if intercept:
        # The same again, mirrored about the rows' mean and not about 0.
        means = predictions.sum(axis=0) / len(rows)
        images, predictions = np.concatenate([images, images]), np.concatenate([predictions, predictions], axis=1)
        constants = np.concatenate([constants, constant + means[0] - means])
    labels = problem.labels[: len(offsets) - 1].repeat(offsets[1:] - offsets[:-1])
    misses = np.minimum.reduceat(np.abs(labels[:, None] - constants - predictions), offsets[:-1]).sum(axis=0)
    ties = np.abs(misses - misses[0]) <= SCREEN_SHARE * misses[0] + 1e-9 * problem.label_scale
    ties &= (images != coefficients).any(axis=1)
    return [LinearModel(images[tie], float(constants[tie])) for tie in ties.nonzero()[0]]


@cache
def _symmetries(width: int, most: int) -> tuple[np.ndarray, Floats]:
    """For each, where its coefficients come from, and their signs. The first changes nothing."""
    flips = min(width, most)
    pairs = np.transpose(np.triu_indices(width if width <= SWAPPED_WIDTH else 0, 1))[: most - flips]
    sources, signs = np.tile(np.arange(width), (2 + flips + len(pairs), 1)), np.ones((2 + flips + len(pairs), width))
    signs[1] = signs[2 + np.arange(flips), np.arange(flips)] = -1.0
    sources[2 + flips + np.arange(len(pairs))[:, None], pairs] = pairs[:, ::-1]
    return sources, signs
