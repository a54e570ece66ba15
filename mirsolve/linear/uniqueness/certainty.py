"""The bags whose primary is the same in all solutions within a level. formulations/within.md has the argument."""

from collections.abc import Sequence

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints, bag_of_rows
from mirsolve.base.clock import untimed
from mirsolve.data.objective import UNMATCHED, Answer
from mirsolve.engine.assignment import CrowdedBagsError
from mirsolve.linear.exact.coefficients.box_search import BoxSearch
from mirsolve.linear.exact.coefficients.enclosure import prove_enclosure
from mirsolve.linear.presolve.candidates import find_candidates
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.presolve.whitening import ENTRY_ROUNDING
from mirsolve.linear.refit.descent import Solution, evaluate
from mirsolve.linear.run import Run
from mirsolve.linear.uniqueness.questions import Level, Question

# With no more bags in doubt than this, asking about each costs less than enclosing the solutions first.
FEW_BAGS = 8
# With more left in doubt than this, the cube is cut into shells, at these shares of the level's excess.
MANY_BAGS, SHELLS = 30, (1 / 4, 1 / 16, 1 / 64)
# The innermost shell's bound is sought to this share of one bag's mean loss, where --gap allows a share of them all.
INNER_SLACK = 0.01
# These show what the questions would cost. The cube gets half of that, or these seconds.
TRIAL_QUESTIONS, LEAST_PATIENCE = 3, 0.2
# The share of the bags that a rare feature is in, at most.
RARE = 0.05
UNKNOWN_REACH = 1e100


class _QuestionInCube(Question):
    """It has only some rows of the design, in the design's coordinates."""

    def _checked(self, solution: Solution) -> Answer | None:
        return None


class Certainty:
    """Rows are those of a design with every allowed row: a dominated row is primary in some solutions too."""

    def __init__(self, run: Run, level: Level) -> None:
        problem, best = run.design.problem, run.answer
        candidates = find_candidates(problem, run.design.objective, dominated=True)
        self._run, self._level, self._design = run, level, run.design.variant(candidates, origin=best.model)
        self._bags = bags = self._design.bags
        self._owners, self._own = bag_of_rows(bags.offsets), self._primaries_of(best)
        rows, names = self._design.rows, problem.instance_names()
        own_rows = best.primaries[self._owners[: len(rows)]]
        self._possible, self._rivals = np.ones(len(bags.features), bool), np.zeros(len(bags.features), bool)
        self._rivals[: len(rows)] = (names[rows] != names[own_rows]) | ((rows == UNMATCHED) != (own_rows == UNMATCHED))
        self._varies, self._doubted = np.zeros((2, bags.n_bags), bool)
        self._note_answer(best)

    def decide(self, solutions: Sequence[Answer], endless: Flags) -> list[bool | None]:
        """For each bag, whether its primary is certain; None where time or rounding leaves that open.

        The ranges have shown some solutions, and the features without a limit.
        """
        for answer in solutions:
            if not self._run.clock.stopped:
                self._note_answer(answer)
        began = self._run.clock.elapsed
        self._ask(np.flatnonzero(self._open())[:TRIAL_QUESTIONS], None)
        question_seconds = (self._run.clock.elapsed - began) / TRIAL_QUESTIONS
        doubts, radius = np.count_nonzero(self._open()), None
        if doubts > FEW_BAGS and not self._run.clock.stopped:
            design = self._without_rare(endless)
            seconds = max(doubts * question_seconds / 2, LEAST_PATIENCE)
            if (radius := self._enclose(design, seconds, self._level)) is not None:
                self._rule_out([(self._run.bound * self._run.loss_unit, self._reach(design, radius))])
            radius = radius if design is self._design else None
        if radius is not None and (doubts := np.count_nonzero(self._open())) > MANY_BAGS:
            self._rule_out(self._shells(radius, doubts * question_seconds / 20))
        self._ask(np.flatnonzero(self._open()), radius)
        certain = np.where(self._doubted & ~self._varies, np.array(None), ~self._varies)
        return certain[: self._design.problem.n_bags].tolist()

    def _ask(self, bags: Ints, radius: float | None) -> None:
        for bag in bags.tolist():
            if not self._varies[bag]:
                self._doubted[bag] = self._run.clock.stopped or self._may_vary(bag, radius)
                if not self._doubted[bag]:
                    rows = slice(*self._bags.offsets[bag : bag + 2])
                    self._possible[rows] &= ~self._rivals[rows]

    def _open(self) -> Flags:
        return np.logical_or.reduceat(self._rivals & self._possible, self._bags.offsets[:-1]) & ~self._varies

    def _primaries_of(self, answer: Answer) -> Ints:
        ends = self._design.problem.offsets[1:]
        keys = np.where(answer.primaries == UNMATCHED, 2 * ends - 1, 2 * answer.primaries)
        return np.append(np.searchsorted(self._design.candidates.keys, keys), self._bags.offsets[len(ends) : -1])

    def _note_answer(self, answer: Answer) -> None:
        losses = np.abs(self._design.residuals(answer.model)) ** self._bags.power + self._bags.costs
        self._note(losses, self._primaries_of(answer))

    def _note(self, losses: Floats, primaries: Ints) -> None:
        """A solution within the level shows its own primaries, and each row that one bag could afford to move to."""
        bags, spare = self._bags, self._level.accepted / self._design.loss_unit - losses[primaries].sum()
        affordable = losses - losses[primaries][self._owners] <= spare
        if bags.injective:
            affordable &= ~np.isin(bags.instances, bags.instances[primaries])
        affordable[primaries] = True
        self._varies[self._owners[affordable & self._rivals]] = True

    def _without_rare(self, endless: Flags) -> Presolved:
        """No cube holds a coefficient without a limit. If few bags have its feature, the others may have a cube."""
        problem, design = self._design.problem, self._design
        present = np.logical_or.reduceat(problem.features[:, endless] != 0, problem.offsets[:-1])
        bags = np.flatnonzero(present[:, present.mean(axis=0) <= RARE].any(axis=1))
        return design.variant(design.candidates.without_bags(problem, bags)) if len(bags) else design

    def _enclose(self, design: Presolved, seconds: float, level: Level) -> float | None:
        """The half-width of a cube round the best model that holds every solution within the level."""
        bags, centred = design.bags, Question(design, self._run, level)
        least = 2 * (centred.cutoff / bags.n_bags) ** (1 / bags.power) * min(level.share, 1.0) ** 0.5
        units = least * 2.0 ** np.arange(max(np.log2(32 / least), 1))
        cube = prove_enclosure(centred, seconds, centred.cutoff * (1 + 2e-9), units) if bags.width else None
        return None if cube is None else float(np.abs(cube.box).max())

    def _shells(self, radius: float, seconds: float) -> list[tuple[float, Floats]]:
        """Parts that make up the cube, each with a lower bound on the objective in it, and the rows' reach."""
        best, shells = self._run.answer.objective, []
        for share in SHELLS:
            objective = best + share * (self._level.excluded - best)
            inner = self._enclose(self._design, seconds, Level(objective, 0.0, share * self._level.share))
            if inner is None or inner >= radius:
                break
            shells.append((objective, self._reach(self._design, radius)))
            radius = inner
        question = _QuestionInCube(
            self._design, self._run, Level(best * (1 - INNER_SLACK / self._bags.n_bags), 0.0, 0.0)
        )
        question.clock = self._run.clock.part(seconds)
        self._search_cube(question, radius)
        least = max(question.bound * question.loss_unit, self._run.bound * self._run.loss_unit)
        return [*shells, (least, self._reach(self._design, radius))]

    def _reach(self, design: Presolved, radius: float) -> Floats:
        """How far each row's residual can move in the design's cube, which says nothing of the bags left out."""
        sizes, counted = np.abs(design.bags.features).sum(axis=1), np.ones(self._bags.n_bags, bool)
        counted[: design.problem.n_bags] = design.candidates.weights == self._design.candidates.weights
        moves = radius * (sizes * (1 + ENTRY_ROUNDING) + design.bags.resolution.sum())
        reach = np.full(len(self._owners), UNKNOWN_REACH)
        reach[counted[self._owners]] = moves[counted[bag_of_rows(design.bags.offsets)]]
        return reach + ENTRY_ROUNDING * np.abs(self._bags.targets)

    def _rule_out(self, shells: Sequence[tuple[float, Floats]]) -> None:
        """Drop the rows that would cost more, wherever they reach, than the level leaves above each shell's bound."""
        while True:
            groups = self._linked_groups()
            too_dear = np.logical_and.reduce([self._too_dear(*shell, groups) for shell in shells])
            if not too_dear.any():
                return
            self._possible &= ~too_dear

    def _too_dear(self, least: float, reach: Floats, groups: Ints) -> Flags:
        bags, own, owners, misses = self._bags, self._own, self._owners, np.abs(self._bags.targets)
        highest = (misses + reach)[own] ** bags.power + bags.costs[own]
        rises = np.maximum(misses - reach, 0.0) ** bags.power + bags.costs - highest[owners]
        rises[own] = 0.0
        room = (self._level.excluded - least) / self._design.loss_unit * (1 + 1e-9)
        falls = np.minimum.reduceat(np.where(self._possible, rises, 0.0), bags.offsets[:-1])
        return self._possible & (rises + (np.bincount(groups, falls)[groups] - falls)[owners] > room)

    def _linked_groups(self) -> Ints:
        """A number for each bag. Two bags share one if either may take the other's instance."""
        bags = self._bags
        if not bags.injective:
            return np.arange(bags.n_bags)
        with untimed():
            from scipy.sparse import coo_array, csgraph
        holders = np.full(bags.instances.max() + 1, -1)
        holders[bags.instances[self._own]] = np.arange(bags.n_bags)
        rows = np.flatnonzero(self._possible & (holders[bags.instances] >= 0))
        links = np.ones(len(rows)), (self._owners[rows], holders[bags.instances[rows]])
        return csgraph.connected_components(coo_array(links, (bags.n_bags, bags.n_bags)), directed=False)[1]

    def _may_vary(self, bag: int, radius: float | None) -> bool:
        """Ask for a solution without the bag's primary. False only if there is none."""
        kept = np.flatnonzero(self._possible & (self._rivals | (self._owners != bag)))
        try:
            if radius is not None:
                return self._has_solution_in_cube(kept, radius)
            outcome = Question(self._design.restricted(kept), self._run, self._level).decide()
        except CrowdedBagsError:
            return False
        if isinstance(outcome, Answer):
            self._note_answer(outcome)
        return bool(outcome)

    def _has_solution_in_cube(self, kept: Ints, radius: float) -> bool:
        question = _QuestionInCube(self._design, self._run, self._level)
        question.bags = self._bags.on_rows(kept, np.searchsorted(kept, self._bags.offsets))
        self._search_cube(question, radius)
        if question.found:
            self._note(self._bags.losses(question.incumbent.beta), kept[question.incumbent.primaries])
        return question.found or not question.proved

    def _search_cube(self, question: Question, radius: float) -> None:
        origin = np.zeros(self._bags.width)
        question.offer(evaluate(question.bags, origin))
        question.polish(origin)
        if not question.found:
            search = BoxSearch(question, radius, origin=origin)
            search.start_from(search.coordinates.near_box()[None], np.zeros(1))
            while not question.done and search.advance(0):
                pass
            question.raise_bound(search.bound)
