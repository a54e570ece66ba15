"""Bags with all that is known about their links before a model is fitted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints, cheapest_rows, offsets_from_sizes, rows_of_bags
from mirsolve.engine.training.bags import LabelledBags
from mirsolve.learning.links.blocks import LinkBlocks, small_blocks

# The clues that do not come from scores.
STRUCTURAL = 2
# Labels are discrete, in effect, if two of them are equal this often.
TIE_CHANCE = 0.02
_ROW_FIELDS = ("features", "clues", "priors", "rival_means")
_BAG_FIELDS = ("labels", "weights", "optional", "context", "unmatched_means", "unmatched_logs")


@dataclass(frozen=True, eq=False, kw_only=True)
class LinkedBags(LabelledBags):
    weights: Floats  # For each bag, with a mean of about 1.
    clues: Floats  # (rows, clues). A link's log-odds against no match are linear in them. There may be none.
    priors: Floats  # Each row's probability of being primary, before its label is seen.
    optional: Flags  # The bags that may be unmatched.
    context: Floats  # (bags, columns): the features that belong to the bag, with the constant, if any is optional.
    unmatched_means: Floats  # The expected label of each bag, if it is unmatched.
    rival_means: Floats  # For each row, the same from the bag's other rows alone.
    unmatched_logs: Floats  # The log-density of each label about that mean, by the spread of all the labels.
    missing_at_random: bool = (
        True  # Whether a missing primary is like any instance. If so, the model gives a better one.
    )
    pooling: int = 0  # 1 or -1 if labels come from the highest or the lowest prediction.

    @classmethod
    def plain(cls, features: Floats, labels: Floats, offsets: Ints, instances: Ints | None = None) -> LinkedBags:
        """Every bag has a primary, and its rows are equally likely."""
        sizes, zeros = np.diff(offsets), np.zeros(len(labels))
        return cls(
            features,
            labels,
            offsets,
            offsets[:0] if instances is None else instances,
            weights=zeros + 1,
            clues=np.empty((offsets[-1], 0)),
            priors=np.repeat(1 / sizes, sizes),
            optional=zeros > 0,
            context=np.empty((len(labels), 0)),
            unmatched_means=zeros,
            rival_means=np.zeros(offsets[-1]),
            unmatched_logs=zeros,
        )

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def blocks(self) -> LinkBlocks:
        return small_blocks(self.offsets, self.instances)

    @property
    def ambiguous(self) -> bool:
        """Whether a label can say anything about a link."""
        return bool(self.optional.any() or (not self.pooling and self.sizes.max() > 1))

    @property
    def scored(self) -> bool:
        return self.clues.shape[1] > STRUCTURAL

    @cached_property
    def heaps(self) -> Floats:
        """For each value that three labels or more have, their share."""
        counts = np.unique(self.labels, return_counts=True)[1]
        return counts[counts > 2] / len(self.labels)

    @property
    def discrete(self) -> bool:
        return bool(self.heaps @ self.heaps > TIE_CHANCE)

    def by_row(self, values: Any) -> Any:
        return np.repeat(values, self.sizes, axis=0)

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.offsets[:-1])

    def select(self, chosen: Ints) -> LinkedBags:
        """The chosen bags, in the given order."""
        rows, offsets = rows_of_bags(chosen, self.offsets)
        return self._part(chosen, rows, offsets)

    def span(self, first: int, last: int) -> LinkedBags:
        """Consecutive bags, without a copy of their features."""
        if last - first == len(self.labels):
            return self
        rows = slice(self.offsets[first], self.offsets[last])
        return self._part(slice(first, last), rows, self.offsets[first : last + 1] - rows.start)

    def keep(self, kept: Flags) -> LinkedBags:
        """Only these rows, of which every bag has one. They share out the prior probability of the others."""
        part = self._part(slice(None), kept, offsets_from_sizes(np.add.reduceat(kept, self.offsets[:-1])))
        return replace(part, priors=part.priors * part.by_row(self.sums(self.priors) / part.sums(part.priors)))

    def singletons(self, rows: Ints) -> LinkedBags:
        """Each bag cut to one of its rows, which are taken as distinct instances."""
        part = self._part(slice(None), rows, np.arange(len(rows) + 1))
        return replace(part, instances=rows[:0], priors=self.sums(self.priors), pooling=0)

    def pooled_rows(self, predictions: Floats) -> Ints:
        return cheapest_rows(-self.pooling * predictions, self.offsets)

    def expected_labels(self, predictions: Floats) -> Floats:
        """A label's expected value, under noise of any shape."""
        return self.sums(self.priors * predictions) + self.unmatched_parts

    @cached_property
    def unmatched_parts(self) -> Floats:
        return (1 - self.sums(self.priors)) * self.unmatched_means

    def averaged(self) -> LinkedBags:
        """Singletons on which a linear model has the errors of `expected_labels`, as in Lahiri and Larsen (2005)."""
        from scipy.sparse import csr_array

        means = csr_array((self.priors.astype(self.features.dtype), np.arange(len(self.priors)), self.offsets))
        plain = self.plain(means @ self.features, self.labels - self.unmatched_parts, np.arange(len(self.offsets)))
        return replace(plain, weights=self.weights)

    def _part(self, bags: Any, rows: Any, offsets: Ints) -> LinkedBags:
        fields = {name: getattr(self, name)[rows] for name in _ROW_FIELDS}
        fields |= {name: getattr(self, name)[bags] for name in _BAG_FIELDS}
        instances = self.instances[rows] if self.injective else self.instances
        return replace(self, offsets=offsets, instances=instances, **fields)
