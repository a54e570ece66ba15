"""The problem in the coordinates that methods work in, and the way back."""

from dataclasses import dataclass

import numpy as np

from mirsolve.base.arrays import Floats, Ints, bag_of_rows, offsets_from_sizes
from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.bags import Bags
from mirsolve.linear.presolve.whitening import Basis, Check, never, scaling_basis, whitening_basis

MOST_FEATURES = 5000
# A presolve of fewer seconds is finished whatever the clock says.
GRACE = 0.5


@dataclass(frozen=True)
class Presolved:
    """`bags` has the problem's bags, in order, with scaled labels and without repeated instances.

    Its features are whitened and of full rank. Under a coefficient bound they are only shifted and scaled, and
    the intercept, if any, is the last weight.
    """

    problem: Problem
    options: Options
    bags: Bags
    rows: Ints  # The problem's row behind each row of `bags`, ascending.
    basis: Basis
    label_centre: float
    label_unit: float
    complete: bool = True  # False if the clock cut presolve short: `bags` then has no features, and proves nothing.

    @property
    def loss_unit(self) -> float:
        """The user's mean loss for a summed loss of 1 on `bags`."""
        return self.label_unit**self.options.power / self.problem.n_bags

    def restore(self, beta: Floats) -> tuple[Floats, float]:
        """The coefficients and intercept in the user's units."""
        combined = self.basis.matrix @ beta * self.label_unit
        coefficients = combined[:-1]
        if self.options.coef_bound is not None:
            coefficients = coefficients.clip(-self.options.coef_bound, self.options.coef_bound)
        return coefficients + 0.0, float(combined[-1] + self.label_centre - coefficients @ self.basis.centre) + 0.0

    def restricted(self, kept: Ints) -> "Presolved":
        """The design on these of its rows alone, in coordinates of its own. Every bag must keep a row."""
        instances = self.bags.instances[kept] if self.bags.injective else self.bags.instances
        return _design(self.problem, self.options, self.rows[kept], instances)


def presolve(problem: Problem, options: Options, clock: Clock | None = None) -> Presolved:
    def check() -> None:
        if clock is not None and clock.stopped and clock.elapsed > GRACE:
            raise TimeoutError

    if problem.n_features > MOST_FEATURES:
        raise InputError(
            f"There are {problem.n_features:,} features, and the solver takes at most {MOST_FEATURES:,}. "
            "Choose fewer with --features or --ignore."
        )
    owners = bag_of_rows(problem.offsets)
    instances = np.empty(0, np.int64)
    if options.injective:
        codes = problem.instance_codes()
        rows = np.sort(np.unique(owners * problem.n_rows + codes, return_index=True)[1])
        if codes.max() + 1 < len(rows):  # Otherwise no instance is shared, and every assignment is injective.
            instances = codes[rows]
    if not len(instances):
        rows = _distinct_rows(problem.features, owners)
    return _design(problem, options, rows, instances, check)


def _distinct_rows(features: Floats, owners: Ints) -> Ints:
    """The first of each set of equal rows in a bag. A repeat that the hash misses costs only time."""
    mixers = np.random.default_rng(0).integers(2**62, size=features.shape[1] + 1).astype(np.uint64) * 2 + 1
    # Hashing half-words keeps all the bits of round numbers, whose low halves are zero.
    halves = features.view(np.uint32)
    keys = np.einsum("ij,j->i", halves, np.stack([mixers[1:] * mixers[1:], mixers[1:]], axis=1).ravel())
    keys += owners.astype(np.uint64) * mixers[0]
    keep = np.ones(len(keys), bool)
    if (np.diff(np.sort(keys)) == 0).any():
        order = np.argsort(keys, kind="stable")
        ties = np.flatnonzero(np.diff(keys[order]) == 0)
        for part in np.array_split(ties, len(ties) // 8192 + 1):
            first, second = order[part], order[part + 1]
            keep[second] = (owners[first] != owners[second]) | (features[first] != features[second]).any(axis=1)
    return np.flatnonzero(keep)


def _design(problem: Problem, options: Options, rows: Ints, instances: Ints, check: Check = never) -> Presolved:
    sizes = np.diff(np.searchsorted(rows, problem.offsets))
    centre = float(np.sort(problem.labels)[problem.n_bags // 2]) if options.intercept else 0.0
    unit = problem.label_scale or 1.0
    complete = True
    try:
        if options.coef_bound is None:
            row_weights = np.repeat(1 / (sizes * problem.n_bags), sizes)
            basis = whitening_basis(problem.features, rows, row_weights, options.intercept, check)
            limits = np.full(basis.matrix.shape[1], np.inf)
        else:
            basis = scaling_basis(problem.features, rows, options.intercept)
            limits = options.coef_bound / unit / basis.matrix.sum(axis=0)
            if options.intercept:
                limits[-1] = np.inf
        features = basis.apply(problem.features, rows, check)
    except TimeoutError:
        basis = Basis(np.zeros(problem.n_features), np.empty((problem.n_features + 1, 0)))
        features, limits, complete = np.empty((len(rows), 0)), np.empty(0), False
    bags = Bags(features, (problem.labels - centre) / unit, offsets_from_sizes(sizes), instances, limits, options.power)
    return Presolved(problem, options, bags, rows, basis, centre, unit, complete)
