"""Rough guesses at how long each search would take on one core. They steer the sharing of time, and nothing else.

The formulas were fitted to planted Gaussian problems, and are often out by a factor of ten.
"""

import math
from typing import NamedTuple

import numpy as np

from mirsolve.base.simd import LANES
from mirsolve.engine.bags import Bags
from mirsolve.linear.exact.balls.search import applies, batch_seconds
from mirsolve.linear.exact.balls.space import uses_every_instance
from mirsolve.linear.refit.descent import Solution

# A search is not tried where one thread would need more numbers than this, or beyond this width.
MOST_NUMBERS = 1e8
MOST_BOX_WIDTH = 64
HOPELESS_SECONDS = 1e9
BOX_SET_UP = 1e-3
# Balls are too small with more instances for each bag than this. A batch of their centres cannot be interrupted.
MOST_PLENTY, LONGEST_BATCH = 8.0, 0.3
SETTING_UP, WILD_SLOWDOWN = 0.001, 1e5


class Forecast(NamedTuple):
    """Seconds; infinite for a search that is not to be tried."""

    boxes: float = math.inf
    assignments: float = math.inf
    assignments_at_best: float = math.inf  # Were there no near ties.
    balls: float = math.inf


def forecast(bags: Bags, incumbent: Solution, mirrored: bool = False, wild: bool = False) -> Forecast:
    """If `mirrored`, the search on coefficients meets every mirror image, and a valley for each line that is idle.

    If values are `wild`, an assignment without them lies in a valley that is far narrower than a ball.
    """
    others = _box_seconds(bags, incumbent) * _capped(mirrored * bags.width), *_assignment_seconds(bags, incumbent)
    if not applies(bags) or bags.width > MOST_BOX_WIDTH:
        return Forecast(*others)
    unmatched = np.count_nonzero(~bags.features[bags.offsets[1:] - 1].any(axis=1))
    rows = len(bags.features) - unmatched
    instances = np.count_nonzero(np.bincount(bags.instances)) - unmatched if bags.injective else rows
    capped, plenty = 2 * unmatched > bags.n_bags, max(instances / bags.n_bags, 1.0)
    if not (bags.injective or capped) or plenty > MOST_PLENTY:
        return Forecast(*others)
    # The other searches look at each bag alone, and so see little where the bags compete for most instances.
    crowding = _capped(bags.width * math.log(rows / instances * (1 + capped)) / (2 * plenty))
    size = max(rows / bags.n_bags, 4.0)
    growth = math.log(1.9 * size**0.37 * plenty**0.85 * (1 + 0.8 * capped))
    directions_only, batch = uses_every_instance(bags), batch_seconds(bags)
    nodes = 20 * _capped(growth * (bags.width - 2 * directions_only))
    balls = SETTING_UP + nodes * batch / LANES if batch < LONGEST_BATCH else math.inf
    balls *= WILD_SLOWDOWN if wild and not directions_only else 1.0
    return Forecast(*(seconds * crowding for seconds in others))._replace(balls=balls)


def _held(bags: Bags, incumbent: Solution) -> int:
    """How many coefficients are on a bound."""
    return int(np.count_nonzero((incumbent.beta <= bags.lower) | (incumbent.beta >= bags.upper)))


def enumeration_seconds(bags: Bags) -> float:
    """Of the assignment search: no bound arises until the primaries of the smallest bags determine the model."""
    smallest = np.sort(bags.sizes)[: bags.width]
    return _capped(np.log(smallest).sum()) * (1e-6 if bags.power == 2 else 1e-5)


def _box_seconds(bags: Bags, incumbent: Solution) -> float:
    if bags.width > MOST_BOX_WIDTH or len(bags.features) * (bags.width + 3) > MOST_NUMBERS:
        return math.inf
    count, size = bags.n_bags, len(bags.features) / bags.n_bags
    growth = math.log(4.3) + 0.3 * math.log(size / 3)
    seconds = 0.3 / 4.3**7 * _capped(growth * bags.width) * (count / 200) ** 0.6
    seconds *= 1.45 ** -np.clip(bags.width - 4, 0, 3) if bags.power == 2 else 1.2
    seconds *= (0.7 + 30 * min(_noise(bags, incumbent), 0.7) ** 2) * max(size / 3, 1.0) ** 1.5
    if seconds > HOPELESS_SECONDS and bags.features.size > MOST_NUMBERS / 10:
        return math.inf  # Merely setting it up would keep the clock waiting.
    return BOX_SET_UP + seconds / min(2 ** _held(bags, incumbent), 30)


def _assignment_seconds(bags: Bags, incumbent: Solution) -> tuple[float, float]:
    sizes = bags.sizes
    open_bags, count = int((sizes > 1).sum()), len(sizes)
    if not open_bags or open_bags * (bags.width * (bags.width + 1) + 2 * sizes.max()) > MOST_NUMBERS / 4:
        return math.inf, math.inf
    one_path = 2e-10 * open_bags * (len(bags.features) - count + open_bags) * (bags.width + 4) ** 2
    # Near the optimum, the tree grows with the number of rivals that are within the noise of their bag's primary.
    noise = _noise(bags, incumbent)
    misses = bags.losses(incumbent.beta) ** (1 / bags.power)
    rivals = (np.abs(misses - np.repeat(misses[incumbent.primaries], sizes)) <= noise).sum() - count
    rivals *= (open_bags / count) ** 0.25
    # The strong bounds of that search are quadratics, which know neither L1 nor bounds.
    growth = 1.0
    if bags.power == 2 and not _held(bags, incumbent):
        growth = max(1 / 20, noise * (bags.width + 10) / 36 * (sizes.mean() / 3) ** 0.7)
    at_best = one_path + enumeration_seconds(bags) * (1 + 0.7 * open_bags * noise**2)
    return at_best + 1e-4 * _capped(growth * rivals), at_best


def _noise(bags: Bags, incumbent: Solution) -> float:
    return (incumbent.loss / bags.n_bags) ** (1 / bags.power)


def _capped(exponent: float) -> float:
    return math.exp(min(exponent, 100.0))
