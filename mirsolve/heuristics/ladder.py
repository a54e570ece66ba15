"""Ever larger samples of the bags. Basins are found on a small one, and only the promising ones climb."""

from collections.abc import Iterator

import numpy as np

from mirsolve.arrays import Floats
from mirsolve.descent import descent_steps, evaluate
from mirsolve.heuristics.chains import Chains
from mirsolve.run import Run

GROWTH = 8
FEWEST_BAGS = 150
# The work of a step of exact descent, in sweeps of a chain, by power; and of the Python around it, in seconds.
STEP_SWEEPS = {2: 2.0, 1: 6.0}
STEP_OVERHEAD = 2e-5


class Ladder:
    """`rungs` holds the chains of each sample, smallest first. The last rung is the whole problem."""

    def __init__(self, run: Run, random: np.random.Generator) -> None:
        self._run = run
        bags, count = run.bags, len(run.bags.labels)
        # Several times the bags from which a planted model can be told from chance.
        size = max(FEWEST_BAGS, int(bags.width * (10 + 3 * len(bags.features) / count)))
        self.rungs = []
        while 3 * size < count:
            self.rungs.append(Chains(bags.select(np.sort(random.choice(count, size, replace=False)))[0], random))
            size *= GROWTH
        self.rungs.append(Chains(bags, random))

    def climb(self, weights: Floats, start: int) -> Iterator[float]:
        """Descend on each rung from `start` up, while the model beats the incumbent there. Yields the work done."""
        run = self._run
        for rung in self.rungs[start:]:
            step_work = STEP_OVERHEAD + STEP_SWEEPS[rung.bags.power] * rung.sweep_work
            whole = rung.bags is run.bags
            solution = evaluate(rung.bags, weights)
            yield rung.sweep_work
            if rung is not self.rungs[start]:
                rival = run.incumbent if whole else evaluate(rung.bags, run.incumbent.weights)
                if not solution.loss < rival.loss:
                    return
            for step in descent_steps(rung.bags, solution, run.clock):
                weights = step.weights
                if whole:
                    run.offer(step)
                yield step_work
