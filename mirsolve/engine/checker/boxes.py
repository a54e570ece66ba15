"""A tree of boxes that cover all coefficients. Arrays are indexed by (row of the bag, leaf, bag)."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .archive import Claim, require
from .part import TINY, Batch, Part, chunks

# An action of 0 or more halves that axis.
PLANE, COUNT, RESTRICT, BALL = -1, -2, -3, -4


class Boxes(NamedTuple):
    """Each field is indexed by (axis, leaf, 1). Axis 0 is t."""

    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    half: np.ndarray

    def width(self, slopes: Iterable[np.ndarray]) -> np.ndarray:
        """How far a linear function with these slopes, one array an axis, moves from its value at the centre."""
        return sum((np.abs(slope) * half for slope, half in zip(slopes, self.half, strict=True)), np.zeros(1))


class Bags:
    """The bags of one size, seen from some boxes. Each bag's least cost is paid in `paid`, and taken off `costs`."""

    def __init__(self, part: Part, rows: np.ndarray, a: np.ndarray, boxes: Boxes, prices: np.ndarray) -> None:
        self.part, self.rows, self.boxes, self.a = part, rows, boxes, a[:, :, None]
        costs = part.costs[rows][:, None]
        if part.instances is not None:
            costs = costs + prices[:, part.instances[rows]].swapaxes(0, 1)
        costs = costs * (1 - part.error)
        self.paid, self.costs = costs.min(axis=0).sum(axis=1), costs - costs.min(axis=0)
        columns = a.swapaxes(0, 1)
        self.residuals = boxes.centre[:, :, 0].T @ columns
        # The size of the terms of a residual anywhere in the box, to which its rounding errors are proportional.
        self.terms = np.maximum(-boxes.low, boxes.high)[:, :, 0].T @ np.abs(columns) + TINY

    def least_losses(self) -> np.ndarray:
        """For each row, a lower bound on its loss in the box."""
        miss = np.abs(self.residuals) - self.boxes.width(self.a) - self.part.error * self.terms
        return (miss.clip(0) / self.boxes.high[0]).clip(0, 1e100) ** self.part.power + self.costs

    def compare(self) -> np.ndarray:
        """Which rows survive. The others cost no less than the nearest row at the centre, anywhere in the box."""
        boxes, power, error, t = self.boxes, self.part.power, self.part.error, self.boxes.centre[0]
        sizes, self.signs = np.abs(self.residuals), np.where(self.residuals < 0, -1.0, 1.0)
        self.distances = np.sqrt(sizes**2 + self.costs * t**2 + TINY**3) if power == 2 else sizes + self.costs * t
        self.is_nearest = np.arange(len(self.rows))[:, None, None] == self.distances.argmin(axis=0)
        self.size, self.cost = self.nearest(sizes), self.nearest(self.costs)
        signed = [self.signs * slopes for slopes in self.a]
        self.slopes = [self.nearest(slopes) for slopes in signed]

        # With r and r0 signed to be positive at the centre, take the ranges of r - r0 and of r + r0.
        slack = error * (self.terms + self.nearest(self.terms))
        self.minus = boxes.width(own - other for own, other in zip(signed, self.slopes, strict=True)) + slack
        plus = boxes.width(own + other for own, other in zip(signed, self.slopes, strict=True)) + slack
        low, other_low = sizes - self.size - self.minus, sizes + self.size - plus
        high, other_high = sizes - self.size + self.minus, sizes + self.size + plus
        if power == 2:
            lead = np.minimum(np.minimum(low * other_low, low * other_high), high * other_low)
        else:
            lead = np.maximum(np.minimum(low, other_low), -np.maximum(high, other_high))
        dearer = self.costs * (1 - error) - self.cost * (1 + error)
        lead += np.minimum(dearer * boxes.low[0] ** power, dearer * boxes.high[0] ** power)
        return self.is_nearest | ~(lead > TINY**2)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        return (values * self.is_nearest).sum(axis=0)

    def plane(self, scale: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A plane under t times these bags' loss: its value at the centre, its slopes, and the size of its terms."""
        boxes, power, survives = self.boxes, self.part.power, self.compare()
        t, lone = boxes.centre[0], survives.sum(axis=0) == 1

        # A row's distance, whose power is its loss, is a norm of (residual, root of cost * t). So it has a tangent.
        factors = self.residuals / self.distances if power == 2 else self.signs
        tangents = [factors * slopes for slopes in self.a]
        tangents[0] += self.costs * t / self.distances if power == 2 else self.costs
        # Any blend of the tangents' slopes will do, once the plane is lowered below each survivor's tangent.
        behind = self.distances - self.distances.min(axis=0)
        shares = survives * (self.minus - behind).clip(0) / (self.minus + behind)
        shares /= shares.sum(axis=0)
        blend = [(shares * tangent).sum(axis=0) for tangent in tangents]
        drops = boxes.width(own - other for own, other in zip(tangents, blend, strict=True))
        heights = np.where(survives, self.distances - drops, np.inf).min(axis=0)

        # A lone survivor's plane is its residual, which may take a multiplier of either sign. It pays its cost apart.
        heights, slopes = np.where(lone, self.size, heights), np.where(lone, self.slopes, blend)
        wanted = scale * (heights + (slopes * (step * boxes.half)).sum(axis=0))
        if power == 2:
            # For any m, t * (distance / t) ** 2 >= m * distance - t * m ** 2 / 4.
            multipliers = 2 * np.where(lone, wanted, wanted.clip(0))
            spent = (multipliers**2).sum(axis=1) / 4
        else:
            # For |m| <= 1, distance >= m * distance.
            span = boxes.width(slopes) + TINY
            multipliers = np.where(heights >= 0.999 * span, 1.0, (wanted / span).clip(-1.0 * lone, 1.0))
            spent = np.zeros(len(heights))
        costs = (lone * self.cost).sum(axis=1)
        sums = (multipliers * slopes).sum(axis=2)
        sums[0] += costs - spent
        terms = (survives * (self.terms + self.costs ** (1 / power) * boxes.high[0])).max(axis=0)
        size = (np.abs(multipliers) * terms).sum(axis=1) + (costs + spent) * boxes.high[0, :, 0]
        return (multipliers * heights).sum(axis=1) + (costs - spent) * t[:, 0], sums, size


class BoxTree:
    """`proved` holds the earlier parts of the certificate, which have been checked."""

    def __init__(self, part: Part, proved: list[Claim]) -> None:
        self.part, self.proved = part, proved
        self.blocks = [part.starts[part.sizes == size] + np.arange(size)[:, None] for size in np.unique(part.sizes)]
        self.columns = [np.ascontiguousarray(part.a.T[:, rows]) for rows in self.blocks]
        count, prices = 0 if part.instances is None else part.instances.max() + 1, part.claim.multipliers
        require(not len(prices) or (count and len(prices) % count == 0), "it has a wrong number of prices")
        require((prices >= 0) & (prices <= 1 / TINY), "a price is out of range")
        self.prices = prices.reshape(-1, count) if count else np.zeros((1, 0))

    def check(self) -> None:
        """Scaled so that its largest entry is 1 in size, any (1, w) lies in one of the first boxes."""
        axes = self.part.axes
        low, high = -np.ones((2 * axes - 1, axes)), np.ones((2 * axes - 1, axes))
        low[:, 0], low[0, 0] = 0.0, 1.0
        for axis in range(1, axes):
            high[2 * axis - 1, axis], low[2 * axis, axis] = -1.0, 1.0
        self.part.walk((np.arange(len(low)), low, high), self.visit)

    def visit(self, nodes: np.ndarray, low: np.ndarray, high: np.ndarray) -> Batch:
        # Cut each box down to the bounds on u / t. An open side times t = 0 is NaN, which fmax and fmin skip.
        ends = np.stack([low[:, :1], high[:, :1]])[:, None] * self.part.ranges[:, None]
        low = np.fmax(low, np.nextafter(ends[:, 0].min(axis=0), -np.inf))
        high = np.fmin(high, np.nextafter(ends[:, 1].max(axis=0), np.inf))
        inside = ~(low > high).any(axis=1)
        nodes, low, high = nodes[inside], low[inside], high[inside]
        actions, links, _ = self.part.claim.nodes[nodes].astype(np.int64).T
        require((actions >= BALL) & (actions < self.part.axes), "a node has an unknown action")
        for action in (PLANE, COUNT, RESTRICT, BALL):
            for leaves in chunks(np.flatnonzero(actions == action), len(self.part.a)):
                closed = self.closed(action, nodes[leaves], low[leaves].T[:, :, None], high[leaves].T[:, :, None])
                require(closed, f"the bound does not hold in the box at node {nodes[leaves][closed.argmin()]}")
        split = actions >= 0
        low, high, on_axis = low[split], high[split], actions[split, None] == np.arange(self.part.axes)
        middle = (low + high) / 2
        lows, highs = [low, np.where(on_axis, middle, low)], [np.where(on_axis, middle, high), high]
        return np.append(links[split], links[split] + 1), np.vstack(lows), np.vstack(highs)

    def closed(self, action: int, nodes: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        part, boxes = self.part, Boxes(low, high, (low + high) / 2, (high - low) / 2)
        _, links, extras = part.claim.nodes[nodes].T
        require((extras >= 0) & (extras < len(self.prices)), "a leaf names prices that are missing")
        # Distinct instances pay each price at most once, so the priced loss must reach the target plus all prices.
        prices = self.prices[extras]
        blocks = [Bags(part, rows, a, boxes, prices) for rows, a in zip(self.blocks, self.columns, strict=True)]
        # Unlike `part.error`, this factor covers a sum over all the rows.
        owed = (part.target + prices.sum(axis=1) * (1 + len(part.a) * 2.0**-52)) * (1 + part.error) + TINY
        owed -= sum(bags.paid for bags in blocks)
        if action == COUNT:
            return sum(bags.least_losses().min(axis=0).sum(axis=1) for bags in blocks) * (1 - part.error) >= owed
        if action == BALL:
            return self.holds_no_optimum(boxes, blocks, owed)
        if action == RESTRICT:
            kept, closed = np.array([self.rows_of(link) for link in links]), np.ones(len(nodes), bool)
            for bags in blocks:
                needless = bags.least_losses() * (1 - part.error) >= owed[:, None]
                if part.instances is None:
                    needless |= ~bags.compare()
                closed &= (needless | kept[:, bags.rows].swapaxes(0, 1)).all(axis=(0, 2))
            return closed
        hints = part.claim.hints[nodes].astype(np.float64).T[:, :, None]
        planes = [bags.plane(hints[0], hints[1:].clip(-1, 1)) for bags in blocks]
        value, slopes, size = (np.sum(terms, axis=0) for terms in zip(*planes, strict=True))
        slopes[0] -= owed
        least = value - owed * boxes.centre[0, :, 0] - boxes.width(slopes[:, :, None])[:, 0]
        return least >= part.error * (size + np.abs(owed) * high[0, :, 0]) + TINY

    def holds_no_optimum(self, boxes: Boxes, blocks: list[Bags], owed: np.ndarray) -> np.ndarray:
        """An optimum is the least-squares fit of its own primaries, so the loss cannot rise fast around it."""
        part, t, reach = self.part, boxes.centre[0], np.maximum(-boxes.low, boxes.high)[:, :, 0]
        require(part.power == 2 and part.instances is not None and part.unbounded, "balls do not apply here")
        misses = [
            (np.abs(bags.residuals) - part.error * bags.terms).clip(0) ** 2 + bags.costs * t**2 for bags in blocks
        ]
        loss = sum(miss.min(axis=0).sum(axis=1) for miss in misses) * (1 - part.error)
        half = boxes.half[:, :, 0] + part.error * reach
        radius, farthest = (np.sqrt((u * (self.metric @ u)).sum(axis=0) + TINY) for u in (half[1:], reach[1:]))
        targets = np.sqrt(np.maximum.reduceat(part.a[:, 0] ** 2, part.starts).sum() + TINY)
        rise = (radius + half[0] * np.minimum(targets, farthest / boxes.low[0, :, 0].clip(0))) ** 2
        return loss >= (owed + part.error * np.abs(owed)) * t[:, 0] ** 2 + rise * (1 + 2 * part.error)

    @cached_property
    def metric(self) -> np.ndarray:
        """For any primaries, the squared changes that u makes to their residuals sum to at most |u| . metric |u|."""
        distinct = np.unique(np.c_[self.part.instances, self.part.a[:, 1:]], axis=0)[:, 1:]
        return np.abs(distinct.T @ distinct) + (len(distinct) + 32) * 2.0**-50 * np.abs(distinct.T) @ np.abs(distinct)

    def rows_of(self, link: int) -> np.ndarray:
        """Which rows an earlier part has. A solution that takes no other row is one of that part's, or costs more."""
        require(0 <= link < len(self.proved), "a leaf rests on a part that has not been proved")
        claim, other = self.part.claim, self.proved[link]
        require(other.bound >= claim.bound, "a leaf rests on a lower bound")
        require(np.isin(other.rows, claim.rows), "a leaf rests on a part with other rows")
        return np.isin(claim.rows, other.rows)
