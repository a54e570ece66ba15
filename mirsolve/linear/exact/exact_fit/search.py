"""Decide whether a model of zero loss exists: find one, or prove a positive bound.

formulations/exact-fit-search.md explains the search and its bound.
"""

import math
from collections.abc import Generator, Iterator
from fractions import Fraction
from itertools import islice

import numpy as np

from mirsolve.base.arrays import Ints, bag_of_rows, cheapest_rows, offsets_from_sizes
from mirsolve.data.precision import LOOSEST_FIT
from mirsolve.linear.exact.exact_fit import tree as equations
from mirsolve.linear.exact.exact_fit.conflicts import conflict_loss
from mirsolve.linear.exact.exact_fit.tree import Log, Span, System, Tolerances, Tree
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.presolve.whitening import Scaling
from mirsolve.linear.run import Run

# Rows times features. The search needs at most about 50 bytes for each.
MOST_ENTRIES = 10_000_000
LOG_ENTRIES = 2**20
WORK_PER_CALL = 4_000_000
# The loose tree sees through data that were saved with few digits. The strict one tells nearly equal rows apart.
LOOSE = Tolerances(distance=3e-3, residual=3e-2, spare_bags=0)
STRICT = Tolerances(distance=3e-7, residual=LOOSEST_FIT, spare_bags=0)
# Without an intercept, labels may dwarf their spread. Nearly dependent rows then magnify their rounding errors.
LABEL_ROUNDING = 1e-10
# A fit may be inexact, or break the coefficient bound or injectivity, which the search ignores. A tree gets this many.
MOST_FITS = 64
# Near fits only improve the incumbent, so their search is cut short.
MOST_SPARE_BAGS = 3
NEAR_FIT_CALLS = 500
FEW_VALUES = 8
SPARSE_SHARE = 0.25
SAMPLED_ROWS = 512


class ExactFitSearch:
    """A search on one thread that offers its fit or its bound to the run. It may finish with neither."""

    def __init__(self, run: Run) -> None:
        self.finished = not _applies(run.design)
        self._run = run
        self._work = _search(run)

    def step(self, seconds: float) -> None:
        """Continue for about this long, and at least a little unless the run is done."""
        clock = self._run.clock.part(seconds)
        while not (self.finished or self._run.done):
            self.finished = next(self._work, True)
            if clock.stopped:
                break
        self.finished |= self._run.proved


def looks_combinatorial(run: Run) -> bool:
    """Whether few rows are likely to determine others, which is what the search lives on."""
    design = run.design
    if not _applies(design):
        return False
    features = design.problem.features
    random = np.random.default_rng(0)
    sample = np.sort(features[random.choice(design.rows, min(len(design.rows), SAMPLED_ROWS), replace=False)], axis=0)
    value_counts = 1 + (sample[1:] != sample[:-1]).sum(axis=0)
    few_valued = value_counts <= min(FEW_VALUES, len(sample) // 2)
    if (few_valued | ((sample != 0).mean(axis=0) <= SPARSE_SHARE)).all():
        return True
    # Rotating or rescaling such a problem hides its values, but leaves distinct rows parallel.
    first, second = random.normal(size=(2, features.shape[1])) / np.abs(features).max(axis=0).clip(1e-100)
    points = np.unique((features @ first + 1j * (features @ second)).astype(np.complex64))
    slopes = np.unique(np.angle(points.astype(np.complex128) ** 2).round(9))
    return design.bags.width > 2 and len(slopes) <= 0.6 * len(points)


def _applies(design: Presolved) -> bool:
    """Only a plain sum of residuals can be 0, and the search must fit in memory."""
    plain = design.objective.terms(design.problem) <= {"known"} and bool((design.candidates.weights == 1).all())
    return plain and design.problem.n_rows * (design.problem.n_features + 2) <= MOST_ENTRIES


def _search(run: Run) -> Iterator[bool]:
    """Yields False after each short stretch of work."""
    first_rows, row_equations = _distinct_equations(run.design)
    system = _system(run.design, first_rows, row_equations)
    for tolerances in (LOOSE, STRICT):
        entries = yield from _traverse(run, system, row_equations, tolerances)
        bound = yield from _least_conflict(run.design, first_rows, entries)
        run.raise_bound(bound)
        # A smaller bound leaves room for a fit that counts as exact.
        if bound > run.bags.n_bags * LOOSEST_FIT**run.bags.power:
            yield from islice(_near_fits(run, system, row_equations, tolerances), NEAR_FIT_CALLS)
            return


def _near_fits(run: Run, system: System, row_equations: Ints, tolerances: Tolerances) -> Iterator[bool]:
    """Offer models that miss a few bags, while the incumbent loses more than as many conflicts might."""
    for spare_bags in range(1, MOST_SPARE_BAGS + 1):
        if run.incumbent.loss > spare_bags * run.bound:
            yield from _traverse(run, system, row_equations, tolerances._replace(spare_bags=spare_bags))


def _traverse(run: Run, system: System, row_equations: Ints, tolerances: Tolerances) -> Generator[bool, None, Ints]:
    """Offer the fits of one whole tree. Returns its conflicts if they rule out every fit, and otherwise none."""
    rounding = LABEL_ROUNDING * float(np.abs(run.bags.targets).max())
    span, tree = _root(system, tolerances._replace(residual=tolerances.residual + rounding))
    log = Log(np.empty(0 if tolerances.spare_bags else LOG_ENTRIES, np.int64), np.full(len(system.labels), -1))
    fitted = np.zeros(len(system.labels), bool)
    fits = 0
    while fits < MOST_FITS:
        outcome = equations.explore(system, span, tree, log, fitted, WORK_PER_CALL)
        if outcome == equations.EXHAUSTED:
            return log.entries[: max(tree.cursor[equations.LOG_END], 0)]
        if outcome == equations.FOUND:
            run.polish_primaries(cheapest_rows(1.0 - fitted[row_equations], run.bags.offsets))
            fits += 1
        yield False
    return log.entries[:0]


def _least_conflict(design: Presolved, first_rows: Ints, entries: Ints) -> Generator[bool, None, float]:
    """Every assignment uses all the equations of some logged conflict, and so loses at least as much as the mildest."""
    power, owners = design.bags.power, bag_of_rows(design.bags.offsets)
    losses = set()
    entry = 0
    while entry < len(entries):
        end = entry + 2 + entries[entry + 1]
        rows = first_rows[entries[entry + 2 : end]]
        # The user's own numbers, which no shift or scaling has rounded.
        features = np.column_stack(
            [np.full(len(rows), float(design.objective.intercept)), design.problem.features[design.rows[rows]]]
        )
        if not (loss := conflict_loss(features, design.problem.labels[owners[rows]], power)):
            return 0.0
        losses.add(loss)
        entry = end
        yield False
    return math.nextafter(min(losses, default=0) / Fraction(design.frame.label_unit) ** power, 0.0)


def _distinct_equations(design: Presolved) -> tuple[Ints, Ints]:
    """Rows with equal features and equal labels are one equation. Returns a row for each, and each row's number."""
    labels = design.problem.labels[bag_of_rows(design.bags.offsets)]
    table = np.column_stack([design.problem.features[design.rows], labels])
    table += 0.0  # Turns -0.0 into 0.0.
    _, first_rows, numbers = np.unique(table.view(f"V{table[0].nbytes}").ravel(), True, True)
    return first_rows, numbers


def _system(design: Presolved, first_rows: Ints, row_equations: Ints) -> System:
    owners = bag_of_rows(design.bags.offsets)
    features, count, bags = design.problem.features, len(first_rows), design.bags
    if np.count_nonzero(features) <= max(SPARSE_SHARE * features.size, len(features)):
        # Whitening would fill in the zeros.
        bags = design.variant(scaling=Scaling.AXES).bags
    vectors, targets = bags.features[first_rows], bags.targets[first_rows]
    lengths = np.linalg.norm(vectors, axis=1)
    lengths[lengths == 0] = 1.0
    vectors /= lengths[:, None]
    holders, members = np.divmod(np.unique(owners * count + row_equations), count)
    return System(
        np.ascontiguousarray(vectors.T),
        targets / lengths,
        lengths,
        offsets_from_sizes(np.bincount(holders)),
        members,
        offsets_from_sizes(np.bincount(members)),
        holders[np.argsort(members, kind="stable")],
    )


def _root(system: System, tolerances: Tolerances) -> tuple[Span, Tree]:
    width, count = system.columns.shape
    ranks = min(width, count) + 1
    span = Span(np.zeros(ranks, np.int64), np.zeros((ranks, width)), np.zeros((ranks, ranks)), np.zeros(ranks))
    levels = ranks + 1  # Each level chooses an equation, and one more may find that it cannot.
    tree = Tree(
        ranks=np.zeros(levels, np.int64),
        spare_bags=np.full(levels, tolerances.spare_bags),
        branches=np.zeros(levels, np.int64),
        states=np.zeros((levels, count), np.int8),
        outside=np.zeros((levels, count)),
        residuals=np.zeros((levels, count)),
        counts=np.zeros((levels, len(system.member_offsets) - 1), np.int32),
        dead_ends=np.ones(len(system.member_offsets) - 1),
        rivals=np.arange(count),
        scratch=np.zeros(count),
        cursor=np.zeros(2, np.int64),
        tolerances=tolerances,
    )
    # A zero vector is determined from the start.
    settled = np.where(np.abs(system.labels) <= tolerances.residual, equations.IMPLIED, equations.CONTRADICTED)
    tree.states[0] = np.where(system.columns.any(axis=0), equations.LIVE, settled)
    tree.outside[0], tree.residuals[0] = 1.0, system.labels
    states, starts = tree.states[0, system.members], system.member_offsets[:-1]
    tree.counts[0] = np.add.reduceat(states == equations.LIVE, starts)
    tree.counts[0, np.logical_or.reduceat(states == equations.IMPLIED, starts)] |= equations.FITTED
    return span, tree
