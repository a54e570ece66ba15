"""The certifying search on coefficients: what the kernel leaves to Python."""

from collections.abc import Callable, Generator, Iterator

import numpy as np

from mirsolve.base.arrays import Floats, Ints, split_costs
from mirsolve.base.clock import Clock
from mirsolve.engine.assignment import match
from mirsolve.linear.certificates import box_tree
from mirsolve.linear.certificates.balls import Balls
from mirsolve.linear.certificates.box_tree import END, FREE, NODE, PRICES, SPLITS_SINCE_PRICING, START, Stack, grow
from mirsolve.linear.certificates.coordinates import JITTER, CertifiedCoordinates
from mirsolve.linear.certificates.planes import Planes
from mirsolve.linear.certificates.proof import ACTION, EXTRA, MOST_BYTES, Proof, Search, TooLargeError, with_room
from mirsolve.linear.certificates.survivors import CENTRE, LOW, Block
from mirsolve.linear.exact.coefficients.prices import centre_prices

# How far prices rise above the least that suit a centre, in mean losses.
PRICE_ROOM = 0.3
# Proves a goal on some of the rows.
ProveRows = Callable[[Ints, float], Generator[None, None, Proof | None]]


class CertifyingBoxSearch(Search):
    def __init__(
        self, coordinates: CertifiedCoordinates, goal: float, slack: float, clock: Clock, prove: ProveRows
    ) -> None:
        axes, rows = coordinates.axes, len(coordinates.a)
        super().__init__(coordinates, goal, slack, clock, axes + 1)
        sizes, room, injective = np.diff(coordinates.offsets), 60 * axes + 200, len(coordinates.instances) > 0
        self._prove, self._block, self._planes = prove, Block.of(coordinates), Planes.with_room(len(sizes), axes)
        self._depth = self._used = 2 * axes - 1
        self._balls = Balls(coordinates) if Balls.suit(coordinates) else None
        self._stack = Stack(
            corners=np.zeros((room, 2, axes)),
            settled=np.zeros((room, axes + 2, axes)),
            states=np.zeros((room, 6), np.int64),
            lists=np.argsort(-sizes, kind="stable").astype(np.int32),
            ranges=coordinates.ranges,
            injective=injective,
            counting=injective or bool(coordinates.costs[~coordinates.a.any(axis=1)].any()),
            balls=self._balls is not None,
            losses=np.zeros(rows),
            needed=np.zeros(rows, bool),
            span=np.zeros((axes, axes - 1)),
        )
        # The near box is node 0 and goes on top, since a better solution is likeliest there.
        corners = self._stack.corners[: self._depth][::-1]
        corners[:, 0], corners[:, 1], corners[1:, 0, 0], corners[0, 0, 0] = -1.0, 1.0, 0.0, 1.0
        for axis in range(1, axes):
            corners[2 * axis - 1, 1, axis], corners[2 * axis, 0, axis] = -1.0, 1.0
        self._stack.states[: self._depth, NODE] = np.arange(self._depth)[::-1]
        self._stack.states[: self._depth, [END, FREE]] = len(sizes)
        self._prices = [np.zeros(coordinates.instances.max(initial=-1) + 1)]
        self._in_force, self._price_sum, self._least_costs = 0, 0.0, 0.0
        self._retreat, self._random = slack / 16, np.random.default_rng(0)
        self._smaller: dict[bytes, Proof] = {}
        self._rests_on: dict[int, Proof] = {}
        self._charge(0)
        # So the first certificate compiles this kernel too, whichever search wins.
        grow(self._block, self._planes, self._stack, self.nodes, self.hints, (0.0, 0.0, 0.0), (0, 0, 0))

    def steps(self) -> Iterator[None]:
        while self._depth and self.cutoff > 0:
            self.make_room(self._used, 4096)
            lists = with_room(self._stack.lists, self._top[FREE] + 2 * len(self.coordinates.offsets))
            self._stack = self._stack._replace(lists=lists)
            due = self.cutoff + self._price_sum
            limits = due - self._least_costs, due + self._least_costs, self.cutoff * self.slack / 4
            progress = self._depth, self._used, self._in_force
            tree = self.nodes, self.hints
            event, self._depth, self._used = grow(self._block, self._planes, self._stack, *tree, limits, progress)
            if event == box_tree.STALE:
                self._charge(self._top[PRICES])
            elif event == box_tree.LOW_CENTRE:
                self._descend()
            elif event == box_tree.UNPRICED and (self._stack.balls or self._block.box[LOW, 0] > 0):
                self._price_centre()
            elif event == box_tree.UNPRICED:
                self._count_with_prices()
            elif event == box_tree.FLAT and not (self._stack.injective and self._count_with_prices()):
                yield from self._restrict()
            elif event == box_tree.UNRESOLVED:
                self._descend()
                self.cutoff, self._retreat = self.cutoff * max(1 - self._retreat, 0.0), 2 * self._retreat
            yield

    def proof(self) -> Proof:
        # Only the prices that a leaf names are kept.
        used, self.nodes[: self._used, EXTRA] = np.unique(self.nodes[: self._used, EXTRA], return_inverse=True)
        proof = self._proof("boxes", self._used, np.concatenate([self._prices[number] for number in used]))
        proof.rests_on = self._rests_on
        return proof

    @property
    def _top(self) -> Ints:
        return self._stack.states[self._depth - 1]

    @property
    def _centre(self) -> Floats:
        centre = self._block.box[CENTRE]
        return centre / centre[0]

    def _descend(self) -> None:
        self.note(self.coordinates.attained(self._centre[1:], self.clock))

    def _charge(self, number: int) -> None:
        """Put these prices in force."""
        coordinates, prices = self.coordinates, self._prices[number]
        costs = coordinates.costs + (prices[coordinates.instances] if len(prices) else 0.0)
        costs = costs * (1 - coordinates.error)
        least, self._block.costs[:] = split_costs(costs, coordinates.offsets)
        self._price_sum, self._least_costs = float(prices.sum() * (1 + len(costs) * 2.0**-51)), float(least.sum())
        self._in_force = int(number)

    def _match(self, losses: Floats, cap: float) -> tuple[Floats, Ints, Floats]:
        """The losses, capped at so many cutoffs, and their best matching with its prices."""
        losses = np.minimum(losses, cap * self.cutoff)
        self._top[SPLITS_SINCE_PRICING] = 0
        if len(self._prices) * self._prices[0].nbytes > MOST_BYTES / 2:
            raise TooLargeError
        return losses, *match(losses, self.coordinates.offsets, self.coordinates.instances)

    def _price_centre(self) -> None:
        """The centre seems to beat the cutoff. Either it does, or the prices no longer suit this box."""
        coordinates = self.coordinates
        losses = np.abs(coordinates.a @ self._centre) ** coordinates.power + coordinates.costs
        losses, primaries, prices = self._match(losses, 1e6)
        if losses[primaries].sum() < self.cutoff * (1 + self.slack / 4):
            self._descend()
        if self._balls is not None:
            short = prices.clip(0, 1e30).astype(np.float32).astype(np.float64)  # These deflate to half the size.
            if self._balls.exclude(self._block.box, short, self.cutoff):
                self._close(box_tree.BALL, short)
                return
            if self._block.box[LOW, 0] == 0:
                return
        room = PRICE_ROOM * losses[primaries].mean()
        centre_prices(losses, coordinates.offsets, coordinates.instances, primaries, prices, room)
        # Optimal prices leave rows tied at the centre, where rounding would pick between them.
        self._prices.append(prices.clip(0, 1e40) * (1 + JITTER * self._random.random(len(prices))))
        # Under new prices, all bags are open again.
        self._top[[START, END, PRICES]] = 0, len(primaries), len(self._prices) - 1
        self._stack.settled[self._depth - 1] = 0.0

    def _count_with_prices(self) -> bool:
        """Close the top box if even the best matching of the rows' least losses in it reaches the cutoff."""
        coordinates = self.coordinates
        misses = (self._stack.losses - self._block.costs) * (1 - 1e-9) - 1e-9 * self._block.costs
        losses, _, prices = self._match(misses.clip(0) + coordinates.costs, 2.0)
        prices = prices.clip(0, 1e40)
        priced = np.minimum.reduceat(losses + prices[coordinates.instances], coordinates.offsets[:-1]).sum()
        if not priced * (1 - 8 * coordinates.error - len(losses) * 2.0**-51) >= self.cutoff + prices.sum():
            return False
        self._close(box_tree.COUNT, prices)
        return True

    def _close(self, action: int, prices: Floats) -> None:
        self.nodes[self._top[NODE], [ACTION, EXTRA]] = action, len(self._prices)
        self._prices.append(prices)
        self._depth -= 1

    def _restrict(self) -> Iterator[None]:
        """Along a direction in which the needed rows do not vary, no box ever closes. They get a proof of their own."""
        features, span, needed = self.coordinates.a[:, 1:], self._stack.span[:-1], self._stack.needed
        # With all other rows in their span, nearby boxes give the same set.
        outside = np.linalg.norm(features - features @ span.T @ span, axis=1)
        kept = needed | (outside <= box_tree.IN_SPAN * np.linalg.norm(features, axis=1))
        kept = needed if kept.all() else kept
        key = np.packbits(kept).tobytes()
        proof = self._smaller.get(key) or (yield from self._prove(self.coordinates.chosen[kept], self.bound))
        if proof is None:
            self.cutoff = 0.0
            return
        self._smaller[key] = self._rests_on[int(self._top[NODE])] = proof
        self.attained = min(self.attained, proof.attained / self.coordinates.loss_unit)
        self.cutoff = min(self.cutoff, proof.bound / self.coordinates.loss_unit * (1 - 1e-15))
        self.nodes[self._top[NODE], ACTION] = box_tree.RESTRICT
        self._depth -= 1
