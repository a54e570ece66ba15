"""The cheapest injective assignment, by shortest augmenting paths.

Every bag first takes its cheapest instance. Only a bag that finds it taken starts a search, and the search
spreads only as far as the conflict does. Each search settles an instance at most once, so it always ends.
"""

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import inner, kernel

PAUSED = -1


@inner
def _push(keys: Floats, items: Ints, size: int, key: float, item: int) -> None:
    place = size
    while place > 0 and keys[(place - 1) // 2] > key:
        parent = (place - 1) // 2
        keys[place], items[place] = keys[parent], items[parent]
        place = parent
    keys[place], items[place] = key, item


@inner
def _pop(keys: Floats, items: Ints, size: int) -> None:
    last, place = size - 1, 0
    while 2 * place + 1 < last:
        child = 2 * place + 1
        if child + 1 < last and keys[child + 1] < keys[child]:
            child += 1
        if keys[child] >= keys[last]:
            break
        keys[place], items[place] = keys[child], items[child]
        place = child
    keys[place], items[place] = keys[last], items[last]


@kernel
def match_bags(
    costs: Floats, offsets: Ints, instances: Ints, primaries: Ints, prices: Floats, crowded: Ints, budget: float
) -> int:
    """Fill in `primaries`, and the dual `prices` (zero on entry) at which each is its bag's cheapest row.

    Returns 0 or, where no assignment exists, how many bags were written to `crowded`: they hold one instance
    fewer than their number. Returns PAUSED once the searches have read `budget` rows; a negative budget then resumes
    them, for that many more.
    """
    length = max(len(costs), len(prices))
    room = np.empty((5, length), np.int64), np.empty((2, length))
    return match_in_room(costs, offsets, instances, primaries, prices, crowded, budget, room)


@inner
def match_in_room(
    costs: Floats,
    offsets: Ints,
    instances: Ints,
    primaries: Ints,
    prices: Floats,
    crowded: Ints,
    budget: float,
    room: tuple[Ints, Floats],
) -> int:
    """`match_bags` for kernels that cannot allocate, with scratch space shaped as it is there."""
    bag_count, (numbers, values) = len(primaries), room
    owners = numbers[0]  # Bags count from 1 here, so that 0 is "free".
    visits = numbers[1]  # The search that reached it, negated once it is settled.
    via_rows, via_bags, items, distances, keys = numbers[2], numbers[3], numbers[4], values[0], values[1]
    for instance in range(len(prices)):
        owners[instance] = visits[instance] = 0
    for bag in range(bag_count):
        if budget < 0:
            if primaries[bag] >= 0:
                owners[instances[primaries[bag]]] = bag + 1
            continue
        best = offsets[bag]
        for row in range(best + 1, offsets[bag + 1]):
            if costs[row] < costs[best] or (costs[row] == costs[best] and owners[instances[best]]):
                best = row
        primaries[bag] = -1
        if not owners[instances[best]]:
            primaries[bag], owners[instances[best]] = best, bag + 1

    read = 0
    for start in range(bag_count):
        if primaries[start] >= 0:
            continue
        if read > abs(budget):
            return PAUSED
        search, bag, base = start + 1, start, 0.0
        reached, size, end, end_distance = 0, 0, -1, np.inf
        while True:
            crowded[reached] = bag
            reached += 1
            read += offsets[bag + 1] - offsets[bag]
            for row in range(offsets[bag], offsets[bag + 1]):
                instance = instances[row]
                distance = base + costs[row] + prices[instance]
                if distance >= end_distance or visits[instance] == -search:
                    continue
                if visits[instance] == search and distance >= distances[instance]:
                    continue
                visits[instance], distances[instance] = search, distance
                via_rows[instance], via_bags[instance] = row, bag
                if owners[instance]:
                    _push(keys, items, size, distance, instance)
                    size += 1
                else:
                    end, end_distance = instance, distance
            while size and visits[items[0]] == -search:
                _pop(keys, items, size)
                size -= 1
            if not size or keys[0] >= end_distance:
                break
            instance = items[0]
            visits[instance] = -search
            bag = owners[instance] - 1
            base = distances[instance] - costs[primaries[bag]] - prices[instance]
        if end < 0:
            return reached
        for place in range(1, reached):
            instance = instances[primaries[crowded[place]]]
            prices[instance] += end_distance - distances[instance]
        while end >= 0:
            bag = via_bags[end]
            released = instances[primaries[bag]] if bag != start else -1
            primaries[bag], owners[end] = via_rows[end], bag + 1
            end = released
    return 0
