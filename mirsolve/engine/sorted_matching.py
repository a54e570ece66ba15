"""The best primaries of sortable blocks.

The loss is convex in the residual, so two pairs that cross can be uncrossed at no cost. Where rows are spare or bags
may go unmatched, a dynamic programme over the two sorted lists chooses which to pass over.
"""

from typing import NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import inner, kernel
from mirsolve.engine.bags import Bags, predict_row
from mirsolve.engine.blocks import Blocks

PAIR, SKIP_INSTANCE, SKIP_BAG = 0, 1, 2


class SortingRoom(NamedTuple):
    """Scratch space for the largest block."""

    labels: Floats
    label_order: Ints
    predictions: Floats
    prediction_order: Ints
    least: Floats
    moves: np.ndarray

    @classmethod
    def of(cls, blocks: Blocks) -> "SortingRoom":
        sizes, pool = blocks.sizes, blocks.pool_sizes.max() + 1
        labels, moves = np.empty(sizes.max()), np.empty((sizes * blocks.pool_sizes).max(), np.int8)
        return cls(
            labels, np.empty(len(labels), np.int64), np.empty(pool), np.empty(pool, np.int64), np.empty(pool), moves
        )


@inner
def _sort(values: Floats, order: Ints, count: int) -> None:
    """Shell's sort, which needs no memory. `order` receives the places that the values came from."""
    for place in range(count):
        order[place] = place
    gap = count
    while gap > 1:
        gap = gap * 4 // 11 if gap > 11 else 1
        for start in range(gap, count):
            value, origin, place = values[start], order[start], start
            while place >= gap and values[place - gap] > value:
                values[place], order[place] = values[place - gap], order[place - gap]
                place -= gap
            values[place], order[place] = value, origin


@inner
def _choose_moves(room: SortingRoom, count: int, pool: int, squared: bool, unmatched: float) -> None:
    """least[i] becomes the least loss of the bags so far on the first i instances. `unmatched` is net of the cost."""
    least, forced = room.least, unmatched == np.inf
    for place in range(pool + 1):
        least[place] = 0.0
    for bag in range(count):
        first, end = (bag, bag + pool - count + 1) if forced else (0, pool)
        before = least[first]
        least[first] += unmatched
        for place in range(first, end):
            distance = abs(room.labels[bag] - room.predictions[place])
            best, move = before + (distance * distance if squared else distance), PAIR
            before = least[place + 1]
            if least[place] < best:
                best, move = least[place], SKIP_INSTANCE
            if before + unmatched < best:
                best, move = before + unmatched, SKIP_BAG
            least[place + 1], room.moves[bag * pool + place] = best, move


@kernel
def match_sorted(bags: Bags, blocks: Blocks, beta: Floats, shifts: Floats, room: SortingRoom, primaries: Ints) -> None:
    """Fill in the primaries of the sortable blocks, as if each bag's label were greater by its entry of `shifts`."""
    offsets, aligned = bags.offsets, blocks.aligned
    for block in range(len(blocks.pool_sizes)):
        start, pool = blocks.starts[block], blocks.pool_sizes[block]
        count, leader = blocks.starts[block + 1] - start, blocks.members[start]
        if not pool:
            continue
        for place in range(pool):
            row = aligned[offsets[leader] + place]
            room.predictions[place] = predict_row(bags.features, row, beta) - bags.targets[row]
        for place in range(count):
            bag = blocks.members[start + place]
            row = aligned[offsets[bag]]
            residual = bags.targets[row] - predict_row(bags.features, row, beta)
            room.labels[place] = residual + room.predictions[0] + shifts[bag]
        _sort(room.labels, room.label_order, count)
        _sort(room.predictions, room.prediction_order, pool)
        unmatched = blocks.unmatched[leader] - bags.costs[offsets[leader]]
        choosy = count != pool or unmatched < np.inf
        if choosy:
            _choose_moves(room, count, pool, bags.power == 2, unmatched)
        rank, place = count - 1, pool - 1
        while rank >= 0:
            move = SKIP_BAG if place < 0 else room.moves[rank * pool + place] if choosy else PAIR
            if move != SKIP_INSTANCE:
                bag = blocks.members[start + room.label_order[rank]]
                primaries[bag] = aligned[offsets[bag] + (room.prediction_order[place] if move == PAIR else pool)]
                rank -= 1
            place -= move != SKIP_BAG
