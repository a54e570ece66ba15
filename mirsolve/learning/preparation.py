"""From a problem to the bags that training sees: known links, wild cells, standard units and a random order."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Flags, Ints, offsets_from_sizes, rows_of_bags
from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.data.objective import Objective
from mirsolve.data.problem import PRIMARY, Problem
from mirsolve.engine.assignment import CrowdedBagsError, match
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.blocks import block_of_bags
from mirsolve.learning.scaling import StandardUnits
from mirsolve.learning.settings import POOLINGS, Assumptions
from mirsolve.learning.wild import ruled_out

# Past this many products a pass, training is in single precision. The network always is.
SINGLE_PRECISION_WORK = {"linear": 5e7, "quadratic": 1e7, "mlp": 0}
# Blocks with at most this share of the bags stay together, so that a fold keeps the rivalry among its bags.
SMALL_BLOCK = 0.02


class CrowdedProblemError(InputError):
    """Injectivity was asked for, and is impossible."""


class Prepared(NamedTuple):
    problem: Problem
    assumptions: Assumptions
    bags: LinkedBags  # Those that have a candidate. The ones that count for training come first.
    trained: int
    rows: Ints  # The problem's row for each row of `bags`.
    open_bags: Flags  # Those of `bags` that have no known primary.
    allowed: Flags  # The problem's rows that the known links allow.
    optional: Flags  # The problem's bags that may be unmatched.
    instances: Ints  # For the problem's rows; empty unless bags compete.
    scaling: StandardUnits
    notes: list[str]

    def first(self, count: int) -> "Prepared":
        """With only so many of the bags that are trained on."""
        bags = self.bags.span(0, count)
        return self._replace(
            bags=bags, trained=count, rows=self.rows[: bags.offsets[-1]], open_bags=self.open_bags[:count]
        )


def prepare(problem: Problem, assumptions: Assumptions, model: str, seed: int, clock: Clock) -> Prepared:
    instances = _shared_instances(problem) if assumptions.injective else np.empty(0, np.int64)
    allowed, open_bags = Objective(unmatched_cost=0.0).allowed(problem)
    optional = open_bags & assumptions.allows_unmatched(problem)
    allowed = _without_claimed(problem, allowed, open_bags, instances)
    _require_assignment(problem, allowed, optional, instances)

    weights = np.ones(problem.n_bags) if problem.weights is None else problem.weights
    wild = ruled_out(problem, allowed & np.repeat(weights > 0, problem.sizes), POOLINGS[assumptions.pooling], clock)
    stranded = _counts(problem, allowed & ~wild) == 0
    kept = allowed & (~wild | np.repeat(stranded & ~optional, problem.sizes))
    if wild.any() and _crowded_bags(problem, kept, optional, instances) is not None:
        kept = allowed
    sizes, weights = _counts(problem, kept), weights * ~stranded
    if not weights.any():
        raise InputError("No bag is left to learn from: each has the weight 0, or no candidate that --known allows.")

    order = _random_order(problem, instances, np.random.default_rng(seed))
    order = order[sizes[order] > 0]
    order = order[np.argsort(weights[order] == 0, kind="stable")]
    rows = rows_of_bags(order, problem.offsets)[0]
    rows, offsets, trained = rows[kept[rows]], offsets_from_sizes(sizes[order]), int(np.count_nonzero(weights))
    scaling = StandardUnits.of(problem.features, rows[: offsets[trained]], problem.labels[order[:trained]])
    work = problem.features.size * (problem.n_features if model == "quadratic" else 1)
    dtype: Any = np.float32 if work > SINGLE_PRECISION_WORK[model] else np.float64
    inputs, labels = scaling.inputs(problem.features, rows, dtype), scaling.standard_labels(problem.labels[order])
    bags = replace(
        LinkedBags.plain(inputs, labels, offsets, pd.factorize(instances[rows])[0] if len(instances) else None),
        weights=weights[order] * (trained / weights.sum()),
        pooling=POOLINGS[assumptions.pooling],
    )
    notes = _note(problem, wild)
    return Prepared(
        problem, assumptions, bags, trained, rows, open_bags[order], allowed, optional, instances, scaling, notes
    )


def _note(problem: Problem, wild: Flags) -> list[str]:
    if not wild.any():
        return []
    bag = problem.bag_ids[np.searchsorted(problem.offsets, wild.argmax(), "right") - 1]
    return [
        f"Rows with values so extreme that no label fits them were left out of the fit: {wild.sum():,}, the first in "
        f"bag {bag!r}. Look there for a code that stands for a missing value."
    ]


def _counts(problem: Problem, rows: Flags) -> Ints:
    return np.add.reduceat(rows, problem.offsets[:-1], dtype=np.int64)


def _shared_instances(problem: Problem) -> Ints:
    codes = problem.instance_codes()
    return codes[:0] if codes.max() + 1 == len(codes) else codes


def _without_claimed(problem: Problem, allowed: Flags, open_bags: Flags, instances: Ints) -> Flags:
    """A known primary is no candidate elsewhere."""
    if not len(instances) or open_bags.all():
        return allowed
    open_rows = np.repeat(open_bags, problem.sizes)
    return allowed & ~(open_rows & np.isin(instances, instances[allowed & ~open_rows]))


def _crowded_bags(problem: Problem, rows: Flags, optional: Flags, instances: Ints) -> Ints | None:
    """Some bags that need a primary and cannot all have one among these rows."""
    needy, rows = np.flatnonzero(~optional), rows & np.repeat(~optional, problem.sizes)
    sizes = _counts(problem, rows)[needy]
    if not sizes.all():
        return needy[sizes == 0][:1]
    if len(instances) and len(needy):
        try:
            match(np.zeros(sizes.sum()), offsets_from_sizes(sizes), instances[rows])
        except CrowdedBagsError as error:
            return needy[error.bags]
    return None


def _require_assignment(problem: Problem, allowed: Flags, optional: Flags, instances: Ints) -> None:
    if (crowded := _crowded_bags(problem, allowed, optional, instances)) is None:
        return
    name = problem.bag_ids[crowded[0]]
    if len(crowded) == 1:
        raise InputError(f"The known links rule out every row of bag {name!r}. Add --unmatched, or correct --known.")
    if problem.known is not None and _counts(problem, problem.known == PRIMARY)[crowded].all():
        other = problem.bag_ids[crowded[1]]
        raise CrowdedProblemError(
            f"No injective assignment exists: bags {name!r} and {other!r} have the same known primary. "
            "Correct --known, or leave out --injective."
        )
    raise CrowdedProblemError(
        f"No injective assignment exists: {CrowdedBagsError(crowded)} They include bag {name!r}. "
        "Add --unmatched, or correct the ids."
    )


def _random_order(problem: Problem, instances: Ints, random: np.random.Generator) -> Ints:
    places, block = random.permutation(problem.n_bags).argsort(), block_of_bags(problem.offsets, instances)
    small = np.bincount(block)[block] <= SMALL_BLOCK * problem.n_bags
    leaders = np.zeros(block.max() + 1, np.int64)
    leaders[block] = places
    return np.argsort(np.where(small, leaders[block], places), kind="stable")
