"""A tree that chooses the primaries of one bag after another. The singletons are chosen at its root."""

import math
from fractions import Fraction

import numpy as np

from .archive import require
from .exact import eliminate
from .part import BATCH, TINY, Batch, Part, chunks

# An action of 0 or more branches on that bag. PLAIN is a leaf that makes no use of rivals or multipliers.
HINTED, PLAIN = -1, -2


class PrimaryTree:
    def __init__(self, part: Part) -> None:
        self.part, self.singletons = part, part.starts[part.sizes == 1]
        self.bags = np.repeat(np.arange(len(part.sizes)), part.sizes)
        self.hints = part.claim.hints[:, 0].astype(np.float64)
        require(self.hints >= 0, "a hint is negative")
        require(np.abs(part.claim.multipliers) <= 1, "a multiplier exceeds 1")

    def check(self) -> None:
        sizes, nothing = self.part.sizes, np.empty((1, 0), np.int32)
        most = min(2**19 // (sizes.max() * (sizes > 1).sum() + 1) + 1, BATCH)
        self.part.walk((np.zeros(1, np.int64), nothing, nothing), self.visit, most)

    def visit(self, nodes: np.ndarray, rows: np.ndarray, path: np.ndarray) -> Batch:
        """`rows` holds the primaries of each node, and `path` the nodes below the root at which they were chosen."""
        part = self.part
        actions, links, _ = part.claim.nodes[nodes].astype(np.int64).T
        require((actions >= PLAIN) & (actions < len(part.sizes)), "a node has an unknown action")
        for action in (HINTED, PLAIN):
            for leaves in chunks(np.flatnonzero(actions == action), len(self.singletons) + rows.shape[1] + 32):
                self.close(nodes[leaves], rows[leaves], path[leaves], action == HINTED)

        split = np.flatnonzero(actions >= 0)
        fresh = (self.bags[rows[split]] != actions[split, None]).all(axis=1) & (part.sizes[actions[split]] > 1)
        require(fresh, "it counts a bag twice")
        sizes = part.sizes[actions[split]]
        parents, places = np.repeat(split, sizes), np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
        children, chosen = links[parents] + places, part.starts[actions[parents]] + places
        if part.instances is not None:
            free = (part.instances[rows[parents]] != part.instances[chosen, None]).all(axis=1)
            free &= ~np.isin(part.instances[chosen], part.instances[self.singletons])
            parents, children, chosen = parents[free], children[free], chosen[free]
        return children, np.c_[rows[parents], chosen.astype(np.int32)], np.c_[path[parents], children.astype(np.int32)]

    def close(self, nodes: np.ndarray, chosen: np.ndarray, path: np.ndarray, hinted: bool) -> None:
        """Show that a quadratic in v, made of the squares of `rows` times `factors`, is nowhere negative."""
        part, claim = self.part, self.part.claim
        rows = np.hstack([np.tile(self.singletons, (len(nodes), 1)), chosen])
        factors, multipliers, shares = np.ones(rows.shape), np.zeros(rows.shape), np.ones(len(nodes))
        if hinted and part.power == 2 and part.instances is None:
            # Where a row is its bag's best, any multiple of its loss less a rival's is at most 0.
            rivals, penalties = claim.nodes[path, 2], self.hints[path]
            require((rivals >= 0) & (rivals < len(self.bags)), "a rival is no row")
            require((self.bags[rivals] == self.bags[chosen]) | (penalties == 0), "a rival is in another bag")
            rows, factors = np.hstack([rows, chosen, rivals]), np.hstack([factors, penalties, -penalties])
        elif hinted and part.power == 1:
            places, shares = claim.nodes[nodes, 1:2] + np.arange(rows.shape[1]), self.hints[nodes].clip(0, 1)
            require((places >= 0) & (places < len(claim.multipliers)), "a leaf names multipliers that are missing")
            multipliers = claim.multipliers[places]

        a, costs = part.a[rows], factors * part.costs[rows]
        weighted = a * (factors * shares[:, None])[:, :, None]
        matrices, sizes = weighted.swapaxes(1, 2) @ a, np.einsum("lrk,lrk->lk", np.abs(weighted), np.abs(a)) + TINY
        room = part.target - costs.sum(axis=1) + part.error * (part.target + np.abs(costs).sum(axis=1))
        if part.power == 1:
            # The square of the sum of absolute residuals exceeds both their summed squares and (multipliers . r) ** 2.
            sums, room = multipliers[:, None] @ a, room.clip(0) ** 2
            matrices += (1 - shares)[:, None, None] * sums.swapaxes(1, 2) * sums
            sizes += (np.abs(multipliers)[:, None] @ np.abs(a))[:, 0] ** 2
        matrices[:, 0, 0] -= room
        sizes[:, 0] += np.abs(room)
        for leaf in np.flatnonzero(~_surely_positive(matrices, sizes, part.error)):
            if part.power == 2:
                closed = self.exactly_squared(rows[leaf], factors[leaf])
            else:
                closed = self.exactly_absolute(rows[leaf], multipliers[leaf], Fraction(shares[leaf]))
            require(closed, f"the bound does not hold for the primaries at node {nodes[leaf]}")

    def exactly_squared(self, rows: np.ndarray, factors: np.ndarray) -> bool:
        weights = _fractions(factors) * _fractions(self.part.weights[rows])
        room = Fraction(self.part.claim.bound) - weights @ _fractions(self.part.plain_costs[rows])
        return _never_below(self.part.plain[rows], weights * self.part.plain_unit**2, room)

    def exactly_absolute(self, rows: np.ndarray, multipliers: np.ndarray, share: Fraction) -> bool:
        weights, plain = _fractions(self.part.weights[rows]), self.part.plain[rows]
        room = max(Fraction(self.part.claim.bound) - weights @ _fractions(self.part.plain_costs[rows]), Fraction(0))
        whole, denominator = _over_one_denominator(weights * _fractions(multipliers))
        factors = np.array([*(share * weights**2), (1 - share) / denominator**2])
        return _never_below(np.vstack([plain, whole @ plain]), factors * self.part.plain_unit**2, room**2)


def _surely_positive(matrices: np.ndarray, sizes: np.ndarray, error: float) -> np.ndarray:
    """Whether each matrix is positive definite, if entry (k, l) is within error * sqrt(sizes[k] * sizes[l]) of it.

    Scaled by the sizes, the exact matrix is L L' + shift * I + E, with no entry of E above 3 * error.
    """
    axes, roots = sizes.shape[1], np.sqrt(sizes)
    shifted = matrices / roots[:, :, None] / roots[:, None, :] - 3 * error * axes * np.eye(axes)
    lower = np.zeros(shifted.shape)
    for k in range(axes):
        column = shifted[:, k:, k] - np.einsum("lij,lj->li", lower[:, k:, :k], lower[:, k, :k])
        lower[:, k:, k] = column / np.sqrt(column[:, :1])
    return (np.abs(shifted - lower @ lower.swapaxes(1, 2)) <= error).all(axis=(1, 2))


def _never_below(rows: np.ndarray, factors: np.ndarray, room: Fraction) -> bool:
    """Whether the sum of factor * (row . (1, x)) ** 2 is at least `room` for every x."""
    whole, _ = _over_one_denominator(np.array([*factors, room]))
    matrix = rows.T * whole[:-1] @ rows
    matrix[0, 0] -= whole[-1]
    return eliminate(matrix // (math.gcd(*matrix.flat) or 1), len(matrix)) is not None


def _fractions(values: np.ndarray) -> np.ndarray:
    return np.array([Fraction(value) for value in values.tolist()], object)


def _over_one_denominator(values: np.ndarray) -> tuple[np.ndarray, int]:
    denominator = math.lcm(*(value.denominator for value in values))
    return np.array([value.numerator * (denominator // value.denominator) for value in values], object), denominator
