"""A multiple instance regression problem, validated once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mirsolve.base.arrays import (
    Floats,
    Ints,
    Texts,
    positions_in_bags,
    rows_of_bags,
)
from mirsolve.base.checks import require_known
from mirsolve.base.errors import InputError
from mirsolve.data.id_types import id_types_of
from mirsolve.data.numeric import bag_values
from mirsolve.data.problem_checks import check_identities, check_problem
from mirsolve.data.stacking import feature_fields, refuse_other_order, row_values

# The values of `Problem.known`.
PRIMARY, NOT_PRIMARY, OPEN = 1, 0, -1
# The optional fields that hold a value for each row.
ROW_FIELDS = ("instance_ids", "costs", "scores", "known")


@dataclass(frozen=True, eq=False)
class Truth:
    """What a generator planted. Solvers never look at it.

    `primaries` holds a row of the problem for each bag. `coefficients` is None where the planted model is not linear.
    """

    primaries: Ints
    coefficients: Floats | None = None
    intercept: float = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Bags of instances, with one label a bag.

    Attributes
    ----------
    features : (rows, features) floats. Bag j owns the rows ``offsets[j]:offsets[j + 1]``.
    offsets : (bags + 1,) integers.
    labels : (bags,) floats.
    feature_names, bag_ids : text, each without repeats.
    instance_ids : (rows,) text, or None. Rows with one id are one instance.
    levels : for each categorical column, its levels; each level is a 0/1 feature named ``column=level``.
    truth : the planted solution, where there is one.
    read_options : the options of `read` that gave this problem; results keep them so that `verify` reads alike.
    costs : (rows,) floats >= 0, or None. A primary's cost is added to its bag's loss.
    scores : (rows,) floats from 0 to 1, or None. A linker's match probabilities.
    weights : (bags,) floats >= 0, not all 0, or None.
    known : (rows,) int8, or None: 1 for a known primary, 0 for a row known not to be one, -1 where it is open.
    left_out : what reading left out: a count of "rows", the ids of whole "bags", and "columns" with the reasons.
    id_types : the type that the "bag" and "instance" ids had in memory, where that was not text.
    """

    features: Floats
    offsets: Ints
    labels: Floats
    feature_names: tuple[str, ...]
    bag_ids: Texts
    instance_ids: Texts | None = None
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    truth: Truth | None = None
    read_options: Mapping[str, Any] = field(default_factory=dict)
    costs: Floats | None = None
    scores: Floats | None = None
    weights: Floats | None = None
    known: NDArray[np.int8] | None = None
    left_out: Mapping[str, Any] = field(default_factory=dict)
    id_types: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, dtype in (("features", np.float64), ("offsets", np.int64), ("labels", np.float64)):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), dtype=dtype))
        for name, values in check_problem(self).items():
            object.__setattr__(self, name, values)

    @classmethod
    def from_bags(
        cls,
        bags: Sequence[ArrayLike],
        labels: ArrayLike,
        *,
        feature_names: Sequence[str] | None = None,
        bag_ids: Sequence[object] | None = None,
        instance_ids: Sequence[Sequence[object]] | None = None,
        cost: Sequence[ArrayLike] | None = None,
        score: Sequence[ArrayLike] | None = None,
        weight: ArrayLike | None = None,
        known: Sequence[Sequence[bool | None]] | None = None,
    ) -> Problem:
        """Build a problem from one (instances, features) array or data frame a bag. Frames are matched by name.

        `instance_ids`, `cost`, `score` and `known` hold a list a bag, and `weight` a number a bag. In `known`, True
        marks the primary, False a row that is not, and None or NaN a row that is open.
        """
        bags = list(bags)
        fields = feature_fields(bags, feature_names)
        if fields["feature_names"] is None:
            fields["feature_names"] = numbered_features(fields["features"].shape[1])
        sizes = np.diff(fields["offsets"])
        given_ids = None if bag_ids is None else list(bag_ids)
        refuse_other_order(given_ids, labels=labels, weight=weight)
        row_ids = row_values(instance_ids, "instance_ids", bags, sizes)
        return cls(
            **fields,
            labels=bag_values(labels, "The labels"),
            bag_ids=as_texts(range(1, len(bags) + 1) if given_ids is None else given_ids),
            instance_ids=None if row_ids is None else as_texts(row_ids),
            costs=row_values(cost, "cost", bags, sizes),
            scores=row_values(score, "score", bags, sizes),
            weights=None if weight is None else bag_values(weight, "The weights"),
            known=row_values(known, "known", bags, sizes),
            id_types=id_types_of(bag=given_ids, instance=row_ids),
        )

    @classmethod
    def from_frame(cls, table: Any, *, same_features: bool = False, **options: Any) -> Problem:
        """Build a problem from a pandas, polars or Arrow table with a row for each instance, or with lists in cells.

        The options are those of `mirsolve.read`: bag, label, instance, cost, score, weight, known, features, ignore,
        categorical, same_features and drop_incomplete.
        """
        from mirsolve.data.tables import Table, problem_fields
        from mirsolve.data.tables.roles import COLUMN_OPTIONS

        require_known("from_frame", "option", options, (*COLUMN_OPTIONS, "same_features", "drop_incomplete"))
        problem = cls(**problem_fields(Table.from_frame(table), typed_ids=True, **options))
        return problem.with_same_features() if same_features else problem

    @property
    def n_bags(self) -> int:
        return len(self.labels)

    @property
    def n_rows(self) -> int:
        return len(self.features)

    @property
    def n_features(self) -> int:
        return self.features.shape[1]

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def extra_columns(self) -> tuple[str, ...]:
        """Which of the roles cost, score, weight and known the problem has."""
        columns = {"cost": self.costs, "score": self.scores, "weight": self.weights, "known": self.known}
        return tuple(role for role, values in columns.items() if values is not None)

    @property
    def label_scale(self) -> float:
        """The labels' standard deviation, or their magnitude where all are equal."""
        return float(self.labels.std() if np.ptp(self.labels) > 0 else abs(self.labels[0]))

    def instance_names(self) -> Texts | Ints:
        """What results call each row: its id, else its position in the bag from 1."""
        return positions_in_bags(self.offsets) + 1 if self.instance_ids is None else self.instance_ids

    def select(self, bags: ArrayLike | slice) -> Problem:
        """The problem of some bags, in the order given: by positions from 0, by a mask, by a slice, or by ids as text.

        It has no `read_options`, because no file holds it.
        """
        chosen = self._bag_positions(bags)
        rows, offsets = rows_of_bags(chosen, self.offsets)
        fields = {name: values[rows] for name in ROW_FIELDS if (values := getattr(self, name)) is not None}
        if self.weights is not None:
            fields["weights"] = self.weights[chosen]
        if self.truth is not None:
            planted = self.truth.primaries[chosen]
            moved = np.where(planted < 0, planted, planted - self.offsets[chosen] + offsets[:-1])
            fields["truth"] = replace(self.truth, primaries=moved)
        fields |= {"features": self.features[rows], "labels": self.labels[chosen], "bag_ids": self.bag_ids[chosen]}
        return replace(self, offsets=offsets, read_options={}, left_out={}, **fields)

    def with_same_features(self) -> Problem:
        """The same problem, in which equal feature vectors are one instance. Ids count from 1 in order of rows."""
        numbers: dict[bytes, str] = {}
        # Adding 0.0 turns -0.0 into 0.0.
        ids = [numbers.setdefault((row + 0.0).tobytes(), str(len(numbers) + 1)) for row in self.features]
        id_types = {role: name for role, name in self.id_types.items() if role != "instance"}
        return replace(self, instance_ids=as_texts(ids), id_types=id_types)

    def instance_codes(self) -> Ints:
        """Number the distinct instances from 0, by their ids. Some features may depend on the bag or on the pair."""
        import pandas as pd

        if self.instance_ids is None:
            raise InputError(
                "--injective needs to know which rows are the same instance. Name an id column with --instance, "
                "or use --same-features to treat equal feature vectors as one instance."
            )
        codes = pd.factorize(self.instance_ids)[0].astype(np.int64)
        check_identities(codes, self.features, self.offsets, self.instance_ids, self.bag_ids)
        return codes

    def __repr__(self) -> str:
        return f"Problem({self.n_bags} bags, {self.n_rows} rows, {self.n_features} features)"

    def _repr_html_(self) -> str:
        from mirsolve.base.notebook import html_summary

        named = {"label": self.labels, "weight": self.weights, "cost": self.costs, "score": self.scores}
        rows = [(f"({name})", *_spread(values)) for name, values in named.items() if values is not None]
        rows += zip(self.feature_names, *_spread(self.features), strict=True)
        known = None if self.known is None else int((self.known == PRIMARY).sum())
        facts = {"bags": self.n_bags, "rows": self.n_rows, "features": self.n_features, "known primaries": known}
        return html_summary("Problem", facts, ("column", "min", "mean", "max"), rows)

    def _bag_positions(self, bags: ArrayLike | slice) -> Ints:
        chosen = bags if isinstance(bags, slice) else np.atleast_1d(np.asarray(bags))
        if not isinstance(chosen, slice) and (chosen.dtype.kind in "OUT" or chosen.size == 0):
            position_of = {name: position for position, name in enumerate(self.bag_ids)}
            if unknown := [name for name in map(str, chosen) if name not in position_of]:
                raise InputError(f"There is no bag {unknown[0]!r}. Select among the problem's bag_ids.")
            chosen = np.array([position_of[str(name)] for name in chosen], dtype=np.int64)
        try:
            positions = np.arange(self.n_bags)[chosen]
        except IndexError as error:
            raise InputError(
                f"Select bags by positions from 0 to {self.n_bags - 1}, by a mask of {self.n_bags} booleans, or by "
                f"ids as text: {error}."
            ) from error
        if not len(positions):
            raise InputError("No bag is selected. Select at least one.")
        return positions


def numbered_features(count: int) -> tuple[str, ...]:
    return tuple(f"x{number}" for number in range(1, count + 1))


def as_texts(values: Any) -> Texts:
    return np.array([str(value) for value in values], dtype=object)


def _spread(values: Floats) -> tuple[Any, Any, Any]:
    return values.min(axis=0), values.mean(axis=0), values.max(axis=0)
