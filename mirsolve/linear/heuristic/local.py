"""Local search. Both kinds yield their best solution after each step, so that the caller keeps the clock."""

from collections.abc import Generator, Iterator

import numpy as np

from mirsolve.base.arrays import Floats, Ints, bag_of_rows
from mirsolve.base.clock import Clock
from mirsolve.engine.assignment import assign, match
from mirsolve.engine.bags import Bags
from mirsolve.linear.refit.descent import Solution, evaluate, timely_refit

# A step that gains less than this share of the loss is the last.
LEAST_GAIN = 1e-6
DAMPING = 1e-9


def alternate(bags: Bags, solution: Solution, clock: Clock) -> Generator[Solution, None, Solution]:
    """Alternate refitting and assigning, with momentum: among many bags, plain steps are short and all alike."""
    fitted, streak = solution.beta, 0
    while True:
        previous, fitted = fitted, timely_refit(bags, solution.primaries, solution.beta)
        momentum = max(streak - 1, 0) / (streak + 2)
        step = evaluate(bags, bags.clip(fitted + momentum * (fitted - previous)), clock)
        gained = step.loss < solution.loss * (1 - LEAST_GAIN) and not np.array_equal(step.primaries, solution.primaries)
        solution = step if step.loss < solution.loss else solution
        yield solution
        if not (gained or momentum):
            return solution
        streak = streak + 1 if gained else 0


def swap(bags: Bags, solution: Solution, trials: int, clock: Clock) -> Iterator[Solution]:
    """Change primaries and refit, for as long as one of the `trials` most promising changes lowers the loss."""
    while True:
        for primaries in _moves(bags, solution, trials):
            step = evaluate(bags, timely_refit(bags, primaries, solution.beta))
            if step.loss < solution.loss * (1 - LEAST_GAIN):
                solution = yield from alternate(bags, step, clock)
                break
            yield solution
        else:
            return


def swap_prices(bags: Bags, solution: Solution) -> Floats:
    """For each row, the change in the loss if it became its bag's primary and the model were refitted.

    Exact for L2 without bounds, where the solution is the fit of its primaries: the old row leaves by one rank-one
    update and the new one enters by another. Otherwise it is an estimate, which ranks the swaps for exact refits.
    """
    owners, chosen = bag_of_rows(bags.offsets), bags.features[solution.primaries]
    gram = chosen.T @ chosen
    gram[np.diag_indices_from(gram)] += DAMPING * (gram.diagonal() + 1.0)
    solved = bags.features @ np.linalg.inv(gram)
    leverages = np.einsum("ij,ij->i", solved, bags.features)
    overlaps = np.einsum("ij,ij->i", solved, chosen[owners])
    residuals = bags.residuals(solution.beta)
    leaving = solution.primaries[owners]
    shifts = overlaps / np.maximum(1.0 - leverages[leaving], DAMPING)
    # What each row would add to the fit of the other bags.
    rises = (residuals + shifts * residuals[leaving]) ** 2 / np.maximum(1.0 + leverages + shifts * overlaps, 1.0)
    rises = rises ** (bags.power / 2) + bags.costs
    return rises - rises[leaving]


def _moves(bags: Bags, solution: Solution, trials: int) -> Iterator[Ints]:
    """Primaries to try: all the swaps that pay at once, and then one at a time, cheapest first."""
    owners, prices = bag_of_rows(bags.offsets), swap_prices(bags, solution)
    together = assign(prices, bags.offsets, bags.instances)
    if not np.array_equal(together, solution.primaries):
        yield together
    costs = bags.losses(solution.beta)
    if bags.injective:
        # Taking an instance from another bag costs at least its dual price.
        duals = match(costs, bags.offsets, bags.instances)[1][bags.instances]
        prices += duals - duals[solution.primaries[owners]]
    prices[solution.primaries] = np.inf
    for row in np.argsort(prices)[: min(trials, len(prices) - bags.n_bags)]:
        if bags.injective:
            # Holding the bag to this row makes the matching find the cheapest exchange chain that frees it.
            forced = costs.copy()
            forced[row] = -1e3 * (costs[row] + solution.loss)
            yield assign(forced, bags.offsets, bags.instances)
        else:
            primaries = solution.primaries.copy()
            primaries[owners[row]] = row
            yield primaries
