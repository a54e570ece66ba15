"""The rows that can be primary, once known links, costs and repeats have ruled the others out."""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints, bag_of_rows
from mirsolve.data.objective import UNMATCHED, Objective, bag_shares
from mirsolve.data.problem import Problem
from mirsolve.engine.assignment import CrowdedBagsError


class Candidates(NamedTuple):
    """A bag's rows and then, if it may go unmatched, one candidate for that.

    A row's key is twice its number, and "no match" has the odd key after its bag's last row. So keys ascend.
    """

    keys: Ints
    instances: Ints  # Empty unless primaries must be distinct, and some instance is in two bags.
    weights: Floats  # For each bag. Their mean is 1, unless some bags are left out.

    @classmethod
    def of(cls, problem: Problem, rows: Ints, open_bags: Flags, codes: Ints) -> "Candidates":
        """These rows, and "no match" for the open bags. `codes` numbers each row's instance, or is empty."""
        keys, instances = 2 * rows, codes[rows] if len(codes) else codes
        if open_bags.any():
            unmatched = 2 * problem.offsets[1:][open_bags] - 1
            places = np.searchsorted(keys, unmatched)
            keys = np.insert(keys, places, unmatched)
            if len(instances):
                instances = np.insert(instances, places, instances.max() + 1 + np.arange(len(places)))
        return cls(keys, instances, bag_shares(problem) * problem.n_bags)

    @property
    def rows(self) -> Ints:
        rows = self.keys >> 1
        rows[np.bitwise_and(self.keys, 1, dtype=np.int8, casting="unsafe").view(bool)] = UNMATCHED
        return rows

    def offsets(self, problem: Problem) -> Ints:
        return np.searchsorted(self.keys, 2 * problem.offsets)

    def restricted(self, kept: Ints) -> "Candidates":
        return Candidates(
            self.keys[kept], self.instances[kept] if len(self.instances) else self.instances, self.weights
        )

    def without_bags(self, problem: Problem, bags: Ints) -> "Candidates":
        """A relaxation, in which these bags lose nothing and take no instance from the others."""
        offsets, weights, instances = self.offsets(problem), self.weights.copy(), self.instances.copy()
        weights[bags] = 0.0
        if len(instances):
            instances[offsets[bags]] = instances.max() + 1 + np.arange(len(bags))
        kept = ~np.isin(bag_of_rows(offsets), bags)
        kept[offsets[bags]] = True
        return Candidates(self.keys, instances, weights).restricted(np.flatnonzero(kept))


def find_candidates(problem: Problem, objective: Objective, dominated: bool = False) -> Candidates:
    """Some optimal solution uses these alone. With `dominated`, every solution does."""
    owners, (allowed, open_bags) = bag_of_rows(problem.offsets), objective.allowed(problem)
    if problem.costs is not None and objective.unmatched_cost is not None and not dominated:
        allowed &= ~(open_bags[owners] & (problem.costs > objective.unmatched_cost))
    if len(empty := np.flatnonzero(~(np.logical_or.reduceat(allowed, problem.offsets[:-1]) | open_bags))):
        raise CrowdedBagsError(empty, held=0)
    rows, groups, instances = np.flatnonzero(allowed), owners, np.empty(0, np.int64)
    if objective.injective:
        codes = problem.instance_codes()
        pairs = owners * problem.n_rows + codes
        # If no instance is in two bags, every assignment is injective.
        if np.count_nonzero(np.diff(np.sort(pairs[rows]))) + 1 > np.count_nonzero(np.bincount(codes[rows])):
            groups, instances = pairs, codes
    return Candidates.of(problem, rows if dominated else _distinct_rows(problem, rows, groups), open_bags, instances)


def _distinct_rows(problem: Problem, rows: Ints, groups: Ints) -> Ints:
    """Of each group's rows with equal features, the first of least cost. A repeat that the hash misses costs time."""
    features = problem.features
    mixers = np.random.default_rng(0).integers(2**62, size=features.shape[1] + 1).astype(np.uint64) * 2 + 1
    # Hashing half-words keeps all the bits of round numbers, whose low halves are zero.
    halves = features.view(np.uint32)
    hashes = np.einsum("ij,j->i", halves, np.stack([mixers[1:] * mixers[1:], mixers[1:]], axis=1).ravel())
    hashes = (hashes + groups.astype(np.uint64) * mixers[0])[rows]
    if (np.diff(np.sort(hashes)) != 0).all():
        return rows
    order = np.argsort(hashes, kind="stable") if problem.costs is None else np.lexsort((problem.costs[rows], hashes))
    ties, keep = np.flatnonzero(np.diff(hashes[order]) == 0), np.ones(len(rows), bool)
    for part in np.array_split(ties, len(ties) // 8192 + 1):
        first, second = rows[order[part]], rows[order[part + 1]]
        keep[order[part + 1]] = (groups[first] != groups[second]) | (features[first] != features[second]).any(axis=1)
    return rows[keep]
