"""One seeded problem with awkward columns, put to `auto` and to each search alone. Bounds are read unclipped."""

import time
from typing import NamedTuple

import numpy as np
from awkward import FEATURE_KINDS, LABEL_KINDS, awkward_problem, random_terms
from oracle import enumerate_optimum
from runs import new_run

from mirsolve.base.clock import in_threads
from mirsolve.data.objective import LinearModel
from mirsolve.engine.run import StopReason
from mirsolve.engine.verification import verify
from mirsolve.linear.conclusion import conclude
from mirsolve.linear.exact.coefficients.search import CoefficientSearch
from mirsolve.linear.exact.portfolio import auto
from mirsolve.linear.exact.primaries.search import PrimarySearch

MOST_FEATURES = 5


class Finding(NamedTuple):
    case: str
    optimal: bool
    enumerated: bool
    finished_alone: int
    faults: list


def draw(seed, terms=False):
    """A problem, the same as it was meant, the keywords for `solve`, and its description."""
    random = np.random.default_rng([seed, terms])
    loss, injective, tiny = random.choice(["l2", "l1"]), random.random() < 0.3, random.random() < 0.1
    bags = 8 if tiny else int(8 * 250 ** random.random())
    label_kind = random.choice(LABEL_KINDS) if random.random() < 0.4 else "plain"
    while True:
        kinds = random.choice(FEATURE_KINDS, random.choice([1, 2, 2, 3]), replace=False).tolist()
        size = 2 if tiny else int(random.integers(2, 4))
        problem, meant = awkward_problem(random.integers(2**32), kinds, label_kind, bags, size, injective)
        if problem.n_features <= (MOST_FEATURES if not tiny else 2 if loss == "l1" else 3):
            break
    keywords = {"loss": str(loss), "injective": injective}
    if terms:
        problem, more = random_terms(problem, random, loss)
        keywords |= more
    used = sorted(new_run(problem, **keywords).design.objective.terms(problem) | ({"bounds"} & set(keywords)))
    return (
        problem,
        meant if tiny else None,
        keywords,
        f"{seed}: {bags}x{size} {kinds} {label_kind} {loss} {used}" + " injective" * injective,
    )


def _oracle(problem, meant, keywords):
    if meant.n_features < problem.n_features and (keywords.get("ridge") or keywords.get("bounds")):
        return None
    columns = {name: getattr(problem, name) for name in ("costs", "weights", "known")}
    return enumerate_optimum(type(meant)(**vars(meant) | columns), **keywords)


def _alone(search_type, problem, keywords, seconds):
    """From the constant model, on two threads."""
    run = new_run(problem, seconds, threads=2, **keywords)
    search = search_type(run)

    def work(thread):
        while not (search.finished or run.clock.stopped):
            if not search.advance(thread):
                time.sleep(1e-4)

    in_threads(work, 2, run.clock)
    return search.bound * run.loss_unit, run.answer.objective, search.finished


def examine(seed, terms=False, seconds=60.0, seconds_alone=0.1):
    problem, meant, keywords, case = draw(seed, terms)
    run = new_run(problem, seconds, threads=1, **keywords)
    auto(run)
    result, truth = conclude(run, "auto", StopReason.PRECISION), problem.truth
    planted = run.design.objective.evaluate(problem, LinearModel(truth.coefficients, truth.intercept), truth.primaries)
    bounds, losses = {"auto": run.bound * run.loss_unit}, {"planted": planted.objective, "auto": result.objective}
    if meant is not None and (optimum := _oracle(problem, meant, keywords)) is not None:
        losses["oracle"] = optimum
    finished = 0
    for search_type in [CoefficientSearch] + [PrimarySearch] * (len(run.bags.features) > run.bags.n_bags):
        name = search_type.__name__
        bounds[name], losses[name], ended = _alone(search_type, problem, keywords, seconds_alone)
        finished += ended
    best = min(losses, key=losses.get)
    faults = [
        f"{name} proves {bound:.12g}, but {best} has {losses[best]:.12g}"
        for name, bound in bounds.items()
        if bound > losses[best] * (1 + 1e-9)
    ]
    if result.status == "optimal" and not run.exact and result.objective > losses[best] * (1 + 1.001e-4):
        faults.append(f"optimal at {result.objective:.12g}, but {best} has {losses[best]:.12g}")
    if run.exact and result.objective > losses[best] + (1e-6 * problem.label_scale) ** run.bags.power:
        faults.append(f"an exact fit at {result.objective:.12g}, but {best} has {losses[best]:.12g}")
    case += f": {result.stop_reason}, gap {result.gap:.2g}"
    return Finding(case, result.status == "optimal", "oracle" in losses, finished, faults + verify(problem, result))
