"""What the families share: the size limit, and turning bags of numbered instances into a Problem."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mirsolve.base.arrays import Floats, Ints, bag_of_rows
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem, Truth, as_texts, numbered_features
from mirsolve.data.tables.size import check_size as check_matrix_size

MOST_ROWS = 30_000_000
HELD_OUT_SPLITS = ("validation", "test")


def check_size(rows: int, features: int) -> None:
    """Refuse, before allocating, a problem too large to hold or to read back."""
    check_matrix_size(rows, features, "The problem asked for")
    if rows > MOST_ROWS:
        raise InputError(f"The problem asked for has {rows:,} rows, and the limit is {MOST_ROWS:,}. Use fewer bags.")


def unit_vectors(count: int, features: int, rng: np.random.Generator) -> Floats:
    vectors = rng.standard_normal((count, features))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@dataclass(frozen=True)
class Layout:
    """Bags without features: the instance number on each row, the bags' offsets, and each bag's primary row."""

    members: Ints
    offsets: Ints
    primaries: Ints

    def shuffled(self, rng: np.random.Generator) -> Layout:
        """The same bags, each with its rows in a random order."""
        order = np.argsort(bag_of_rows(self.offsets) + 0.5 * rng.random(len(self.members)), kind="stable")
        new_rows = np.empty_like(order)
        new_rows[order] = np.arange(len(order))
        return Layout(self.members[order], self.offsets, new_rows[self.primaries])

    def problem(
        self, features: Floats, labels: Floats, coefficients: Floats | None = None, intercept: float = 0.0
    ) -> Problem:
        """Attach a feature vector a row and a label a bag. Ids follow first appearance, so they reveal nothing."""
        _, first_rows, instances = np.unique(self.members, return_index=True, return_inverse=True)
        ids = as_texts(range(1, len(first_rows) + 1))[np.argsort(np.argsort(first_rows))]
        return Problem(
            features,
            self.offsets,
            labels,
            numbered_features(features.shape[1]),
            as_texts(range(1, len(labels) + 1)),
            ids[instances],
            truth=Truth(self.primaries, coefficients, intercept),
        )


def injective_bags(draw: Callable[[Ints], Ints], bags: int, size: int, rng: np.random.Generator) -> Layout:
    """Give each bag a random primary that no other has, drawing a bag again when all its instances are taken.

    `draw` takes bag numbers and returns a (bags, size) array of instance numbers.
    """
    members = np.empty((bags, size), dtype=np.int64)
    offsets = np.arange(bags + 1) * size
    primaries = np.full(bags, -1)
    taken: set[int] = set()
    while len(waiting := np.flatnonzero(primaries < 0)):
        members[waiting] = rng.permuted(draw(waiting), axis=1)
        for bag in rng.permutation(waiting):
            for place, instance in enumerate(members[bag].tolist()):
                if instance not in taken:
                    taken.add(instance)
                    primaries[bag] = offsets[bag] + place
                    break
    return Layout(members.ravel(), offsets, primaries).shuffled(rng)


def single_instances(features: Floats, labels: Floats) -> Problem:
    """Labelled instances, as singleton bags."""
    rows = np.arange(len(labels))
    return Layout(rows, np.arange(len(labels) + 1), rows).problem(features, labels)
