"""Method `search`: starts from afar and perturbations of the best solution, until more are unlikely to help."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from mirsolve.base.clock import in_threads
from mirsolve.engine.run import StopReason
from mirsolve.linear.heuristic.multi_start import MultiStart
from mirsolve.linear.heuristic.stages import in_stages
from mirsolve.linear.heuristic.start import follow
from mirsolve.linear.run import Run

SWAP_TRIALS, POLISH_TRIALS = 12, 100
# The work of a batch of chains.
BATCH_WORK = 0.002
POPULATION, GLANCES = 128, 64
# With more features, a few random rows are hardly ever all primaries.
SUBSET_WIDTH = 10
# Smaller gains, as a share of the loss, do not put off the end.
NOTABLE_GAIN = 1e-4
# The search goes on after its last gain for this many sweeps, more with many features, but at most this much work.
QUIET_SWEEPS, QUIET_WORK = 60_000, 0.6
# The best basin is trusted once found this often. Until then the search is many times as patient.
RETURNS, ATTEMPTS, DOUBT = 6, 30, 12


def search(run: Run) -> StopReason:
    in_stages(run, _search_in_threads)
    return StopReason.HEURISTIC_FINISHED


def _search_in_threads(run: Run) -> None:
    searchers = [Searcher(run, stream) for stream in range(run.options.thread_count)]
    in_threads(lambda stream: searchers[stream].finish(), len(searchers), run.clock)


def polish_incumbent(run: Run) -> None:
    """Local search from the incumbent: alternation, swaps and exchange chains, with no restart."""
    if run.incumbent.beta.size and not run.done:
        if run.loss < run.incumbent.loss:  # A stage found it.
            run.continue_from(run.answer.model)
        starts = MultiStart(run, np.random.default_rng(run.options.seed), POLISH_TRIALS)
        follow(run, starts.descend(run.incumbent.beta, -1))


class Searcher:
    """One thread's search, which offers what it finds to the run. Each `stream` has its own random numbers."""

    def __init__(self, run: Run, stream: int) -> None:
        self._run = run
        self._starts = starts = MultiStart(run, np.random.default_rng([run.options.seed, stream + 1]), SWAP_TRIALS)
        width, whole = run.bags.width, starts.samples[-1]
        self._patience = min(max(0.0005 * width**3, QUIET_SWEEPS * whole.sweep_work), QUIET_WORK)
        self._work = self._gained_at = 0.0
        self._record = starts.best.loss

        # Each kind of move gets a share of the work. The relaxation is the stronger, the more features there are.
        self._moves: list[tuple[Iterator[float], float]] = [(self._perturbations(), 1.0)] if whole.is_small else []
        for level, sample in enumerate(starts.samples):
            if sample.is_pool:
                self._moves.append((self._glances(level), 3 / 2**level))
            elif level == 0 or sample.is_small:
                self._moves.append((self._relaxations(level), min(width / 6, 4.0) / 2**level))
            if sample.is_small or (level == 0 and sample.takes_chains):
                self._moves.append((self._annealings(level), 1 / 2**level))
            if sample.is_small and width <= SUBSET_WIDTH and not sample.is_pool:
                self._moves.append((self._subset_starts(level), 1 / 2**level))
        self._turns = [0.0] * len(self._moves)

    @property
    def stalled(self) -> bool:
        """Whether more time is unlikely to help. `step` goes on searching all the same."""
        starts, quiet = self._starts, self._work - self._gained_at
        if self._run.bags.width == 0:
            return True
        if starts.returns >= RETURNS:
            # The more starts end elsewhere, the likelier it is that a better basin is still to be found.
            return quiet > min(self._patience * (starts.attempts / starts.returns) ** 3, QUIET_WORK)
        return starts.attempts >= ATTEMPTS and quiet > max(DOUBT * self._patience, self._gained_at)

    def step(self, seconds: float) -> None:
        """Take up the run's incumbent, and search for about this long, or until the run is done."""
        clock = self._run.clock.part(seconds)
        self._starts.adopt(self._run.incumbent)
        while self._run.bags.width and not (clock.stopped or self._run.done):
            self._advance()

    def finish(self) -> None:
        """Search until stalled or the run is done, whatever other threads find, so that a seed repeats."""
        while not (self.stalled or self._run.done):
            self._advance()

    def _advance(self) -> None:
        turn = self._turns.index(min(self._turns))
        steps, share = self._moves[turn]
        work = next(steps)
        self._turns[turn] += work / share
        self._work += work
        if self._starts.best.loss < self._record * (1 - NOTABLE_GAIN):
            self._record, self._gained_at = self._starts.best.loss, self._work

    def _relaxations(self, level: int) -> Iterator[float]:
        for turn in count():
            yield from self._starts.relax(level, POPULATION, 60 << _effort(turn))

    def _annealings(self, level: int) -> Iterator[float]:
        for turn in count():
            sweeps = 20 << _effort(turn)
            yield from self._starts.anneal(level, self._affordable(level, sweeps + 40), sweeps)

    def _glances(self, level: int) -> Iterator[float]:
        while True:
            yield from self._starts.glance(level, GLANCES)

    def _subset_starts(self, level: int) -> Iterator[float]:
        while True:
            yield from self._starts.from_subsets(level, self._affordable(level, 30))

    def _perturbations(self) -> Iterator[float]:
        for turn in count():
            sweeps = 6 << _effort(turn)
            yield from self._starts.perturb(self._affordable(-1, sweeps + 10), sweeps, 3)

    def _affordable(self, level: int, sweeps: int) -> int:
        return int(BATCH_WORK / self._starts.samples[level].sweep_work / sweeps) + 1


def _effort(turn: int) -> int:
    """0, 1, 0, 2, 0, 1, 0, 3, ... up to 4: doubling a run this many times gives each length equal work."""
    return min((~turn & (turn + 1)).bit_length() - 1, 4)
