"""Multi-start descent, in any dimension. It can find a consistent point, but not rule one out."""

from dataclasses import replace

import numpy as np

from mirsolve.base.arrays import LARGEST_VALUE, Floats
from mirsolve.base.clock import Clock
from mirsolve.data.problem import Problem
from mirsolve.targets.descent import damped_step, descend
from mirsolve.targets.links import Link
from mirsolve.targets.model import evaluate, squared_distances
from mirsolve.targets.run import TargetRun

PATIENCE = 200
# Starts descend on a sample of the bags: this many, and more for each feature.
SAMPLE, SAMPLE_A_FEATURE = 500, 30
ROUGH = 1e-3
FAR_ENOUGH_TO_UNDERFLOW = 1e55


def search(run: TargetRun, patience: int = PATIENCE, clock: Clock | None = None) -> None:
    """Stop at a consistent point, or once `patience` starts in a row have brought no gain."""
    problem, rng, clock = sampled(run.problem, run.rng), run.rng, clock or run.clock
    _check_range(run)
    _try_extremes(run)
    radial = replace(problem, labels=finite_distances(run.link, problem.labels))
    # The target is a label's distance from some instance, so starts need not scatter as far as fill values do.
    spread = problem.features.std(axis=0).clip(max=10 * np.median(radial.labels) or np.inf)
    spread += 1e-2 * (spread.max() + np.median(radial.labels))
    record, idle, number = np.inf, 0, 0
    while idle < patience and run.witness is None and not clock.stopped:
        if number == 0:
            point = _trilaterate(radial) + 1e-3 * spread * rng.standard_normal(len(spread))
        elif number % 2:
            point = _on_a_sphere(radial, spread, rng)
        else:
            point = run.incumbent.point + 10 ** rng.uniform(-1.5, 0.3) * spread * rng.standard_normal(len(spread))
        # An affinity is flat far from the target, where distances still show the way.
        if run.link.name != "distance" and number % 4 < 2:
            point = descend(radial, Link(), point, clock, stall=ROUGH).point
        fit = descend(problem, run.link, point, clock, stall=ROUGH)
        number, idle = number + 1, idle + 1
        if fit.loss < record * (1 + ROUGH):
            before = run.incumbent.loss
            run.polish(fit.point)
            idle *= run.incumbent.loss > before * (1 - ROUGH)
            record = min(record, evaluate(problem, run.link, run.incumbent.point).loss)


def sampled(problem: Problem, rng: np.random.Generator) -> Problem:
    """Enough of the bags to compare starts on."""
    count = SAMPLE + SAMPLE_A_FEATURE * problem.n_features
    return problem.select(rng.choice(problem.n_bags, count, replace=False)) if problem.n_bags > 2 * count else problem


def finite_distances(link: Link, labels: Floats) -> Floats:
    """The distance that each label stands for, with a large one where the link never falls that far."""
    distances = link.distances(labels)
    finite = np.isfinite(distances)
    farthest = distances[finite].max() if finite.any() else 40 * link.scale
    return np.where(finite, distances, farthest).clip(max=LARGEST_VALUE)


def _check_range(run: TargetRun) -> None:
    """No point gives a label that the link never reaches, such as a negative distance."""
    errors = run.link.errors_beyond(run.problem.labels, 0.0)
    run.refuted |= bool(errors.max() > run.tolerance)
    run.raise_bound(float(errors @ errors) / len(errors))


def _try_extremes(run: TargetRun) -> None:
    """A distance of 0 asks for an instance, and affinities of 0 for infinity. Descent never quite reaches either."""
    problem = run.problem
    if run.link.name != "distance" and problem.labels.max() <= 0:
        far = min(FAR_ENOUGH_TO_UNDERFLOW * run.link.scale, LARGEST_VALUE)
        run.offer(evaluate(problem, run.link, problem.features.max(axis=0) + far))
    for bag in np.flatnonzero(run.link.distances(problem.labels) == 0)[:1]:
        for point in problem.features[problem.offsets[bag] : problem.offsets[bag + 1]][:PATIENCE]:
            if not run.clock.stopped:
                run.offer(evaluate(problem, run.link, point))


def _trilaterate(problem: Problem) -> Floats:
    """PointFit the bags' mean squared distances, which are linear in the point up to a shared constant."""
    centre, starts = problem.features.mean(axis=0), problem.offsets[:-1]
    means = np.add.reduceat(problem.features, starts) / problem.sizes[:, None]
    means -= means.mean(axis=0)
    excess = np.add.reduceat(squared_distances(problem.features, centre), starts) / problem.sizes - problem.labels**2
    size = np.linalg.norm(means) or 1.0
    return centre + damped_step(means / size, (excess - excess.mean()) / 2, 1e-9 / len(centre)) / size


def _on_a_sphere(problem: Problem, spread: Floats, rng: np.random.Generator) -> Floats:
    """A random point at its bag's distance from a random instance. Nearer bags are likelier."""
    bags = rng.integers(problem.n_bags, size=3)
    bag = bags[problem.labels[bags].argmin()]
    direction = spread * rng.standard_normal(len(spread))
    row = rng.integers(problem.offsets[bag], problem.offsets[bag + 1])
    return problem.features[row] + problem.labels[bag] * direction / (np.linalg.norm(direction) or 1.0)
