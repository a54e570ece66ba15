"""The best primaries for given costs. Every method chooses its primaries here."""

import numpy as np

from mirsolve.base.arrays import Floats, Ints, cheapest_rows
from mirsolve.base.clock import Clock
from mirsolve.base.errors import MirsolveError
from mirsolve.engine.bags import Bags, row_losses
from mirsolve.engine.blocks import blocks_of
from mirsolve.engine.matching import PAUSED, match_bags
from mirsolve.engine.sorted_matching import SortingRoom, match_sorted

ROWS_BETWEEN_CHECKS = 5e6
# Sorting is used where it serves this share of the rows.
MOSTLY = 0.5


class CrowdedBagsError(MirsolveError):
    """No assignment exists: `bags` hold fewer instances than their number; by default, one fewer."""

    def __init__(self, bags: Ints, held: int | None = None) -> None:
        self.bags, self.held = bags, len(bags) - 1 if held is None else held
        super().__init__(f"{len(bags)} bags hold only {self.held} instances between them.")


def match(costs: Floats, offsets: Ints, instances: Ints, clock: Clock | None = None) -> tuple[Ints, Floats]:
    """The cheapest rows with distinct instances, one a bag, and prices on the instances that prove them so.

    Prices are at least 0, and are 0 for unused instances. Costs must be finite.
    A long matching raises TimeoutError if the clock stops.
    """
    primaries, crowded = np.empty((2, len(offsets) - 1), np.int64)
    prices = np.zeros(instances.max() + 1)
    budget = ROWS_BETWEEN_CHECKS
    while (count := match_bags(costs, offsets, instances, primaries, prices, crowded, budget)) == PAUSED:
        if clock is not None and clock.stopped:
            raise TimeoutError
        budget = -ROWS_BETWEEN_CHECKS
    if count:
        raise CrowdedBagsError(np.sort(crowded[:count]))
    return primaries, prices


def assign(costs: Floats, offsets: Ints, instances: Ints) -> Ints:
    """The cheapest row of each bag; with distinct instances, unless `instances` is empty."""
    return match(costs, offsets, instances)[0] if len(instances) else cheapest_rows(costs, offsets)


def is_mostly_sorted(bags: Bags) -> bool:
    return bags.injective and blocks_of(bags).sorted_share >= MOSTLY


def best_primaries(bags: Bags, beta: Floats, clock: Clock | None = None) -> tuple[Ints, float]:
    """The primaries of least loss under this model, and that loss. Raises as `match` does."""
    primaries = np.empty(bags.n_bags, np.int64)
    if not is_mostly_sorted(bags):
        losses = np.empty(len(bags.features))
        loss = row_losses(bags, beta, losses, primaries)
        if not bags.injective:
            return primaries, loss
        primaries = match(losses, bags.offsets, bags.instances, clock)[0]
        return primaries, float(losses[primaries].sum())
    blocks = blocks_of(bags)
    match_sorted(bags, blocks, beta, np.zeros(bags.n_bags), SortingRoom.of(blocks), primaries)
    if not blocks.pool_sizes.all():
        others = np.sort(blocks.bags_of(blocks.pool_sizes == 0))
        rest, rows = bags.select(others)
        try:
            primaries[others] = rows[match(rest.losses(beta), rest.offsets, rest.instances, clock)[0]]
        except CrowdedBagsError as error:
            raise CrowdedBagsError(others[error.bags]) from None
    residuals = bags.targets[primaries] - bags.features.take(primaries, axis=0) @ beta
    return primaries, float((np.abs(residuals) ** bags.power + bags.costs[primaries]).sum())
