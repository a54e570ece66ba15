"""Prices on instances that keep an injective assignment the cheapest over as wide a region as possible."""

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.jit import kernel


@kernel
def centre_prices(costs: Floats, offsets: Ints, instances: Ints, primaries: Ints, prices: Floats, room: float) -> None:
    """Raise optimal prices towards the middle of their ranges, by at most `room` above what they must be.

    The least optimal prices leave bags indifferent between two instances, so their bound falls away from the
    matching's at once. Any prices of 0 or more give a valid bound.
    """
    needed = np.zeros(len(prices))
    for _ in range(4):
        for instance in range(len(prices)):
            needed[instance] = -np.inf
        for bag in range(len(primaries)):
            paid = costs[primaries[bag]] + prices[instances[primaries[bag]]]
            for row in range(offsets[bag], offsets[bag + 1]):
                if row != primaries[bag]:
                    needed[instances[row]] = max(needed[instances[row]], paid - costs[row])
        for bag in range(len(primaries)):
            own = instances[primaries[bag]]
            affordable = np.inf
            for row in range(offsets[bag], offsets[bag + 1]):
                if row != primaries[bag]:
                    affordable = min(affordable, costs[row] + prices[instances[row]] - costs[primaries[bag]])
            prices[own] = max(prices[own], 0.0, min(0.5 * (needed[own] + affordable), needed[own] + room))
