"""A multiple instance regression problem, validated once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mirsolve.base.arrays import LARGEST_VALUE, Floats, Ints, Texts, bag_of_rows, offsets_from_sizes, positions_in_bags
from mirsolve.base.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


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
    levels : for each column of words, its levels; each level is a 0/1 feature named ``column=level``.
    truth : the planted solution, where there is one.
    read_options : the options of `read` that gave this problem; results keep them so that `verify` reads alike.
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

    def __post_init__(self) -> None:
        for name, dtype in (("features", np.float64), ("offsets", np.int64), ("labels", np.float64)):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), dtype=dtype))
        self._check_shapes()
        self._check_values()

    @classmethod
    def from_bags(
        cls,
        bags: Sequence[ArrayLike],
        labels: ArrayLike,
        *,
        feature_names: Sequence[str] | None = None,
        bag_ids: Sequence[object] | None = None,
        instance_ids: Sequence[Sequence[object]] | None = None,
    ) -> Problem:
        """Build a problem from one (instances, features) array a bag. `instance_ids` holds a list a bag."""
        try:
            arrays = [np.asarray(bag, dtype=np.float64) for bag in bags]
            labels = np.asarray(labels, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"Bags and labels must be arrays of numbers: {error}") from error
        if not arrays:
            raise InputError("There are no bags. Give at least one.")
        for number, array in enumerate(arrays, 1):
            if array.ndim != 2 or array.shape[1] != arrays[0].shape[1]:
                raise InputError(
                    f"Bag {number} has shape {array.shape}. Give every bag as (instances, features), "
                    "with the same number of features."
                )
        sizes = [len(array) for array in arrays]
        if instance_ids is not None and [len(ids) for ids in instance_ids] != sizes:
            raise InputError("instance_ids must hold a list for each bag, with one id for each of its instances.")
        return cls(
            np.concatenate(arrays),
            offsets_from_sizes(sizes),
            labels,
            numbered_features(arrays[0].shape[1]) if feature_names is None else tuple(map(str, feature_names)),
            as_texts(range(1, len(arrays) + 1) if bag_ids is None else bag_ids),
            None if instance_ids is None else as_texts([name for ids in instance_ids for name in ids]),
        )

    @classmethod
    def from_frame(cls, table: pd.DataFrame, *, same_features: bool = False, **options: Any) -> Problem:
        """Build a problem from a DataFrame with a row for each instance.

        The options are those of `mirsolve.read`: bag, label, instance, features, ignore, categorical, same_features
        and drop_incomplete.
        """
        from mirsolve.data.tables import Table, problem_fields

        problem = cls(**problem_fields(Table.from_frame(table), **options))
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
    def label_scale(self) -> float:
        """The labels' standard deviation, or their magnitude where all are equal."""
        return float(self.labels.std() if np.ptp(self.labels) > 0 else abs(self.labels[0]))

    def instance_names(self) -> Texts | Ints:
        """What results call each row: its id, else its position in the bag from 1."""
        return positions_in_bags(self.offsets) + 1 if self.instance_ids is None else self.instance_ids

    def with_same_features(self) -> Problem:
        """The same problem, in which equal feature vectors are one instance. Ids count from 1 in order of rows."""
        numbers: dict[bytes, str] = {}
        # Adding 0.0 turns -0.0 into 0.0.
        ids = [numbers.setdefault((row + 0.0).tobytes(), str(len(numbers) + 1)) for row in self.features]
        return replace(self, instance_ids=as_texts(ids))

    def instance_codes(self) -> Ints:
        """Number the distinct instances from 0, as injectivity needs them: each has an id and one feature vector."""
        import pandas as pd

        if self.instance_ids is None:
            raise InputError(
                "--injective needs to know which rows are the same instance. Name an id column with --instance, "
                "or use --same-features to treat equal feature vectors as one instance."
            )
        codes = pd.factorize(self.instance_ids)[0].astype(np.int64)
        first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        repeats = np.flatnonzero(first_rows[codes] != np.arange(self.n_rows))
        for rows in np.array_split(repeats, len(repeats) // 8192 + 1):
            clashes = rows[(self.features[rows] != self.features[first_rows[codes[rows]]]).any(axis=1)]
            if len(clashes):
                row = clashes[0]
                first, second = self.bag_ids[bag_of_rows(self.offsets)[[first_rows[codes[row]], row]]]
                raise InputError(
                    f"Instance {self.instance_ids[row]!r} has one feature vector in bag {first!r} and another in bag "
                    f"{second!r}. --injective needs one vector an id: make the ids unique, or use --same-features."
                )
        return codes

    def __repr__(self) -> str:
        return f"Problem({self.n_bags} bags, {self.n_rows} rows, {self.n_features} features)"

    def _check_shapes(self) -> None:
        if self.labels.ndim != 1 or len(self.offsets) != self.n_bags + 1 or len(self.bag_ids) != self.n_bags:
            raise InputError(
                f"There are {len(self.offsets) - 1} bags, {len(self.bag_ids)} bag ids and labels of shape "
                f"{self.labels.shape}. Give one label and one id a bag."
            )
        if self.n_bags == 0:
            raise InputError("There are no bags. Give at least one.")
        if self.features.ndim != 2 or self.n_features == 0 or self.n_features != len(self.feature_names):
            raise InputError(
                f"The features have shape {self.features.shape} and {len(self.feature_names)} names. "
                "Give at least one feature, and one name for each."
            )
        if self.offsets[0] != 0 or self.offsets[-1] != self.n_rows:
            raise InputError(f"The offsets must run from 0 to the number of rows, {self.n_rows}.")
        if self.sizes.min() < 1:
            raise InputError(f"Bag {self.bag_ids[self.sizes.argmin()]!r} is empty. Give it an instance or remove it.")
        if self.instance_ids is not None and len(self.instance_ids) != self.n_rows:
            raise InputError(f"There are {self.n_rows} rows but {len(self.instance_ids)} instance ids.")
        for kind, names in (("feature names", self.feature_names), ("bag ids", self.bag_ids)):
            if len(set(names)) < len(names):
                values, counts = np.unique(np.asarray(names), return_counts=True)
                raise InputError(f"The {kind} repeat {str(values[counts.argmax()])!r}. Make them distinct.")

    def _check_values(self) -> None:
        remedy = f"Values must be finite and at most {LARGEST_VALUE:g} in size: correct or remove it."
        if (place := _first_unusable(self.labels)) is not None:
            raise InputError(f"Bag {self.bag_ids[place]!r} has the label {self.labels[place]}. {remedy}")
        if (place := _first_unusable(self.features)) is not None:
            row, column = divmod(place, self.n_features)
            bag = self.bag_ids[bag_of_rows(self.offsets)[row]]
            raise InputError(f"Bag {bag!r} has {self.feature_names[column]} = {self.features[row, column]}. {remedy}")


def numbered_features(count: int) -> tuple[str, ...]:
    return tuple(f"x{number}" for number in range(1, count + 1))


def as_texts(values: Any) -> Texts:
    return np.array([str(value) for value in values], dtype=object)


def _first_unusable(values: Floats) -> int | None:
    if values.min() >= -LARGEST_VALUE and values.max() <= LARGEST_VALUE:
        return None
    return int(np.argmin(np.abs(values) <= LARGEST_VALUE))
