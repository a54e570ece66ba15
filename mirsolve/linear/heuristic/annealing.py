"""Stochastic EM under a cooling schedule: draw primaries given the model, then a model given the primaries.

Both draws perturb a minimisation (Papandreou and Yuille, 2011), so they need no exponentials, and matching and bounds
apply as they do without noise. The normal equations are accurate enough to find a basin; exact refits finish there.
"""

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import inner, kernel
from mirsolve.base.simd import LANES, load, multiply_add, splat, store
from mirsolve.engine.bags import Bags, predict_row
from mirsolve.engine.blocks import Blocks
from mirsolve.engine.matching import match_bags
from mirsolve.engine.sorted_matching import SortingRoom, match_sorted

# Random numbers are read from tables of this length, a power of two.
TABLE = 4096
# The Gram matrix takes this many primaries at a time, which stay in the first cache.
BLOCK = 64
DAMPING = 1e-9
BOX_SWEEPS = 8


@inner
def _advance(state: int) -> int:
    """Knuth's linear congruential generator. Only the high bits are random."""
    return state * 6364136223846793005 + 1442695040888963407


@inner
def _draw_rows(
    bags: Bags, beta: Floats, temperature: float, gumbels: Floats, state: int, costs: Floats, primaries: Ints
) -> int:
    features, offsets, squared = bags.features, bags.offsets, bags.power == 2
    for bag in range(len(primaries)):
        state = _advance(state)
        shift, best, least = state >> 40, offsets[bag], np.inf
        for row in range(best, offsets[bag + 1]):
            distance = abs(bags.targets[np.uint64(row)] - predict_row(features, np.uint64(row), beta))
            cost = bags.costs[np.uint64(row)] - temperature * gumbels[(shift + row) & (TABLE - 1)]
            cost += distance * (distance if squared else 1.0)
            costs[np.uint64(row)] = cost
            best = row if cost < least else best
            least = cost if cost < least else least
        primaries[bag] = best
    return state


@inner
def _add_block(gram: Floats, block: Floats, weighted: Floats, count: int, width: int) -> None:
    """Add weighted.T @ block to the upper triangle, in tiles of four rows."""
    stride = gram.shape[1]
    for top in range(0, width, 4):
        for left in range(top - top % LANES, stride, LANES):
            at = top * stride + left
            first, second = load(gram, at), load(gram, at + stride)
            third, fourth = load(gram, at + 2 * stride), load(gram, at + 3 * stride)
            for item in range(count):
                values, place = load(block, item * stride + left), item * stride + top
                first = multiply_add(splat(weighted[np.uint64(place)]), values, first)
                second = multiply_add(splat(weighted[np.uint64(place + 1)]), values, second)
                third = multiply_add(splat(weighted[np.uint64(place + 2)]), values, third)
                fourth = multiply_add(splat(weighted[np.uint64(place + 3)]), values, fourth)
            store(gram, at, first)
            store(gram, at + stride, second)
            store(gram, at + 2 * stride, third)
            store(gram, at + 3 * stride, fourth)


@inner
def _gather(
    bags: Bags, primaries: Ints, beta: Floats, softness: float, gram: Floats, block: Floats, weighted: Floats
) -> float:
    """Fill `gram` with the normal equations for a step, its right side in column `width`, and return the loss.

    L1 is reweighted least squares, in which `softness` keeps a small residual from pinning its row.
    """
    features, width, stride = bags.features, len(beta), gram.shape[1]
    for at in range(0, gram.size, LANES):
        store(gram, at, splat(0.0))
    loss, count = 0.0, 0
    for bag in range(len(primaries)):
        row, at = np.uint64(primaries[bag]), count * stride
        residual = bags.targets[row] - predict_row(features, row, beta)
        loss += (residual * residual if bags.power == 2 else abs(residual)) + bags.costs[row]
        share = 1.0 if bags.power == 2 else 1.0 / (abs(residual) + softness)
        for k in range(width):
            block[np.uint64(at + k)] = features[row, k]
            weighted[np.uint64(at + k)] = share * features[row, k]
        block[at + width] = residual
        count += 1
        if count == BLOCK or bag == len(primaries) - 1:
            _add_block(gram, block, weighted, count, width)
            count = 0
    return loss


@inner
def _eliminate(gram: Floats, beta: Floats, ridge: float) -> None:
    """Add a ridge that pulls the coefficients to 0, and reduce the equations to a triangle."""
    width, stride = len(beta), gram.shape[1]
    for k in range(width):
        gram[k, k] += ridge + DAMPING * (gram[k, k] + 1.0)
        gram[k, width] -= ridge * beta[k]
    for k in range(width):
        inverse = -1.0 / gram[k, k]
        for row in range(k + 1, width):
            factor = splat(gram[k, row] * inverse)
            for left in range(row - row % LANES, stride, LANES):
                at = row * stride + left
                store(gram, at, multiply_add(factor, load(gram, k * stride + left), load(gram, at)))


@inner
def _step(triangle: Floats, lower: Floats, upper: Floats, beta: Floats, misfit: Floats) -> None:
    """Move to the triangle's minimum or, if that breaks a bound, towards the best point within the bounds."""
    width, inside = len(beta), True
    for k in range(width - 1, -1, -1):
        rest = triangle[k, width]
        for column in range(k + 1, width):
            rest -= triangle[k, column] * misfit[column]
        misfit[k] = rest / triangle[k, k]
        inside &= lower[k] <= beta[k] + misfit[k] <= upper[k]
    for k in range(width):
        beta[k] += misfit[k] if inside else 0.0
        misfit[k] = triangle[k, width]
    for turn in range(0 if inside else BOX_SWEEPS * width):
        k, slope, curvature = turn % width, 0.0, 0.0
        for row in range(k + 1):
            entry = triangle[row, k] / triangle[row, row]
            slope += entry * misfit[row]
            curvature += entry * triangle[row, k]
        moved = min(max(beta[k] + slope / curvature, lower[k]), upper[k])
        for row in range(k + 1):
            misfit[row] -= triangle[row, k] * (moved - beta[k])
        beta[k] = moved


@kernel
def anneal(
    bags: Bags,
    instances: Ints | None,
    sorting: tuple[Blocks, SortingRoom] | None,
    models: Floats,
    levels: Floats,
    priors: Floats,
    tables: Floats,
    state: int,
    losses: Floats,
) -> None:
    """Move each of the `models` through its row of `levels`, and fill in `losses` with each one's last loss.

    A level is the mean loss that the noise would sustain. Level 0 is plain alternation, which ends the row once it
    stops helping. `priors` holds each model's prior precision, `tables` a row of Gumbel and a row of normal numbers,
    and `state` a seed. `instances` is None where primaries may repeat, so that matching is not compiled. Otherwise an
    injective assignment must exist. If all blocks are sortable, `sorting` stands in for it, and labels take the noise.
    """
    count, width = len(bags.offsets) - 1, models.shape[1]
    stride = width - width % LANES + LANES
    gram, costs, misfit = np.zeros((stride, stride)), np.zeros(len(bags.features)), np.zeros(width)
    block, weighted = np.zeros(BLOCK * stride), np.zeros(BLOCK * stride)
    primaries, crowded = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for model in range(len(models)):
        beta, loss, coldest = models[model], 0.0, np.inf
        for sweep in range(levels.shape[1]):
            level = levels[model, sweep]
            if sorting is None:
                state = _draw_rows(bags, beta, bags.power * level, tables[0], state, costs, primaries)
            else:
                spread = np.sqrt(level) if bags.power == 2 else level
                for bag in range(count):
                    state = _advance(state)
                    costs[bag] = spread * tables[1, (state >> 40) & (TABLE - 1)]
                match_sorted(bags, sorting[0], beta, costs, sorting[1], primaries)
            if instances is not None:
                prices = np.zeros(instances.max() + 1)
                match_bags(costs, bags.offsets, instances, primaries, prices, crowded, np.inf)
            softness = (0.3 * level if level else 0.02 * loss / count) + 1e-7
            loss = _gather(bags, primaries, beta, softness, gram, block, weighted)
            if not level:
                if loss > coldest * (1.0 - 1e-6):
                    break
                coldest = loss
            _eliminate(gram, beta, level * priors[model])
            for k in range(width):
                state = _advance(state)
                gram[k, width] += np.sqrt(level * abs(gram[k, k])) * tables[1, (state >> 40) & (TABLE - 1)]
            _step(gram, bags.lower, bags.upper, beta, misfit)
        losses[model] = loss
