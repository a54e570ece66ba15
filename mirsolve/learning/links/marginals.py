"""Each link's probability, where an assignment is as likely as the product of its links' odds.

Under injectivity these are ratios of permanents. Small blocks are summed exactly. Belief propagation approximates the
rest: it is exact on trees and close on large blocks, but far too sure of itself on small ones.
"""

from copy import copy
from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import kernel
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.blocks import LinkBlocks

# Claims are capped, since a bag with one choice is infinitely sure of it.
LARGEST_CLAIM = 1e6
# The product of a block's odds must not underflow. What this floor lends to a far row is taken back afterwards.
LEAST_ODDS, LEAST_PROBABILITY = 1e-30, 1e-20
SETTLED, MOST_SWEEPS = 1e-4, 200
RESPONSE_SWEEPS, RESPONSE_STEP = 8, 1e-5


class Odds(NamedTuple):
    """In a scale of each bag's own, in which the largest is about 1."""

    links: Floats
    unmatched: Floats
    log_scales: Floats


def scaled_odds(bags: LinkedBags, logs: Floats, unmatched_logs: Floats | float) -> tuple[Odds, Floats]:
    """The odds of links that are sums of terms, from the logarithms (terms, rows); and those terms."""
    unmatched = np.where(bags.optional, unmatched_logs, -np.inf)
    peaks = np.maximum(np.maximum.reduceat(logs.max(axis=0), bags.offsets[:-1]), unmatched)
    terms = logs - bags.by_row(peaks)
    np.exp(np.maximum(terms, -200, out=terms), out=terms)
    return Odds(terms.sum(axis=0), np.exp(unmatched - peaks), peaks), terms


class Marginals:
    """Keeps the messages of belief propagation, so that a few sweeps follow a small change of the odds."""

    def __init__(self, bags: LinkedBags) -> None:
        self._bags = bags
        self._claims = np.zeros(len(bags.instances))
        self._demands = np.zeros(bags.instances.max(initial=-1) + 1)
        self._exact_log_sum = 0.0

    def update(self, odds: Odds, sweeps: int = 2) -> Floats:
        bags = self._bags
        if not bags.injective:
            return odds.links / bags.by_row(bags.sums(odds.links) + odds.unmatched)
        probabilities = np.empty(len(odds.links))
        self._exact_log_sum = _sum_blocks(bags.blocks, odds.links, odds.unmatched, probabilities)
        messages = self._claims, self._demands
        _propagate(bags.blocks.other_bags, bags.offsets, bags.instances, *odds[:2], *messages, probabilities, sweeps)
        return probabilities

    def update_batch(self, batch: LinkedBags, rows: Ints, odds: Odds) -> Floats:
        """One sweep over some of the bags, which hold these rows."""
        if not batch.injective:
            return Marginals(batch).update(odds)
        probabilities, claims, everyone = np.empty(len(rows)), self._claims[rows], np.arange(len(batch.labels))
        _propagate(everyone, batch.offsets, batch.instances, *odds[:2], claims, self._demands, probabilities, 1)
        self._claims[rows] = claims
        return probabilities

    def settle(self, odds: Odds) -> Floats:
        return self.update(odds, MOST_SWEEPS)

    def log_sum(self, odds: Odds) -> float:
        """The logarithm of the sum over all assignments; by Bethe's free energy where they are not summed exactly."""
        bags = self._bags
        if not bags.injective:
            return float((odds.log_scales + np.log(bags.sums(odds.links) + odds.unmatched)).sum())
        links, others = self.settle(odds), np.isin(np.arange(len(bags.labels)), bags.blocks.other_bags)
        unmatched, rows = (1 - bags.sums(links))[others & bags.optional], bags.by_row(others)
        unused = 1 - np.bincount(bags.instances[rows], links[rows]).astype(np.float64)
        energy = _entropy(links[rows], odds.links[rows]) + _entropy(unmatched, odds.unmatched[others & bags.optional])
        return odds.log_scales.sum() + self._exact_log_sum + energy + _entropy(unused) - _entropy(1 - links[rows])

    def covariances(self, odds: Odds, values: Floats) -> Floats:
        """For each row of `values`, the covariance of each link with the sum of the assignment's values.

        That is how the link's probability responds when the log-odds move along those values.
        """
        if not self._bags.injective:
            probabilities = self.update(odds)
            means = np.add.reduceat(values * probabilities, self._bags.offsets[:-1], axis=1)
            return probabilities * (values - np.repeat(means, self._bags.sizes, axis=1))

        def moved(shifts: Floats | float) -> Floats:
            twin = copy(self)
            twin._claims, twin._demands = self._claims.copy(), self._demands.copy()
            return twin.update(odds._replace(links=odds.links * (1 + shifts)), -RESPONSE_SWEEPS)

        unmoved, responses = moved(0.0), np.empty(values.shape)
        for response, row in zip(responses, values, strict=True):
            step = RESPONSE_STEP / (np.abs(row).max() or 1.0)
            response[:] = (moved(step * row) - unmoved) / step
        return responses


def _entropy(probabilities: Floats, odds: Floats | float = 1.0) -> float:
    return float(probabilities @ np.log(np.maximum(odds, 1e-300) / probabilities.clip(1e-200)).clip(-500))


@kernel
def _propagate(
    chosen: Ints,
    offsets: Ints,
    instances: Ints,
    odds: Floats,
    unmatched: Floats,
    claims: Floats,
    demands: Floats,
    probabilities: Floats,
    sweeps: int,
) -> None:
    """A row's claim is the odds with which its bag wants the instance, whose demand is the sum of the claims on it.

    A negative number of sweeps is carried out in full. A positive one ends early once the claims have settled.
    """
    for _ in range(abs(sweeps)):
        change = 0.0
        for bag in chosen:
            total = unmatched[bag]
            for row in range(offsets[bag], offsets[bag + 1]):
                probabilities[row] = odds[row] / (1 + max(demands[instances[row]] - claims[row], 0.0))
                total += probabilities[row]
            for row in range(offsets[bag], offsets[bag + 1]):
                claim = min(odds[row] / max(total - probabilities[row], 1e-300), LARGEST_CLAIM)
                demands[instances[row]] += claim - claims[row]
                change = max(change, abs(claim - claims[row]) / (1 + claim))
                claims[row] = claim
                probabilities[row] /= total
        if sweeps > 0 and change < SETTLED:
            return


@kernel
def _sum_blocks(blocks: LinkBlocks, odds: Floats, unmatched: Floats, probabilities: Floats) -> float:
    """Take a block's instances in turn, over the sets of bags that have a link so far. Returns the sum of log-sums."""
    log_sum, space = 0.0, np.empty(0)
    for block in range(len(blocks.bag_offsets) - 1):
        first_bag, first = blocks.bag_offsets[block], blocks.instance_offsets[block]
        count, steps = blocks.bag_offsets[block + 1] - first_bag, blocks.instance_offsets[block + 1] - first
        sets = 1 << count
        if len(space) < (steps + 3) * sets:
            space = np.empty((steps + 3) * sets)
        # space[step * sets + linked] sums the ways to finish, from this step on.
        last, before, after = steps * sets, (steps + 1) * sets, (steps + 2) * sets
        space[last + sets - 1] = 1.0
        for position in range(count):
            bit = 1 << position
            for linked in range(sets - 2 * bit, sets - bit):
                space[last + linked] = space[last + linked + bit] * unmatched[blocks.bags[first_bag + position]]
        for step in range(steps - 1, -1, -1):
            here = step * sets
            for linked in range(sets):
                space[here + linked] = space[here + sets + linked]
            for place in range(blocks.row_offsets[first + step], blocks.row_offsets[first + step + 1]):
                bit, link = blocks.bits[place], odds[blocks.rows[place]] + LEAST_ODDS
                for half in range(sets // 2):
                    linked = half + (half & -bit)  # The sets without this bag.
                    space[here + linked] += link * space[here + sets + linked + bit]
        log_sum += np.log(space[0])
        # space[before + linked] sums the ways to reach this step, as a share of all assignments.
        for linked in range(sets):
            space[after + linked] = (linked == 0) / space[0]
        for step in range(steps):
            for linked in range(sets):
                space[before + linked] = space[after + linked]
            for place in range(blocks.row_offsets[first + step], blocks.row_offsets[first + step + 1]):
                bit, link, total = blocks.bits[place], odds[blocks.rows[place]] + LEAST_ODDS, 0.0
                for half in range(sets // 2):
                    linked = half + (half & -bit)
                    ways = link * space[before + linked]
                    space[after + linked + bit] += ways
                    total += ways * space[(step + 1) * sets + linked + bit]
                probabilities[blocks.rows[place]] = total if total > LEAST_PROBABILITY else 0.0
    return log_sum
