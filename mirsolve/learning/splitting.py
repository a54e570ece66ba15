"""`BagKFold`: cross-validation that keeps bags whole, and together where they share instances."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.arrays import Ints, offsets_from_sizes
from mirsolve.base.checks import require_integer
from mirsolve.base.errors import InputError, MissingExtraError
from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table
from mirsolve.data.tables.frames import as_pandas
from mirsolve.learning.estimator_inputs import column_of
from mirsolve.learning.links.blocks import block_of_bags

try:
    from sklearn.model_selection import BaseCrossValidator, GroupKFold
    from sklearn.utils import check_random_state
except ImportError as error:
    raise MissingExtraError("scikit-learn, which BagKFold needs,", "sklearn") from error

# With more of the bags in one block, some fold would have too few left to train on.
LARGEST_BLOCK = 0.8


class BagKFold(BaseCrossValidator):
    """K folds of nearly equal numbers of bags, for `cv=` in scikit-learn.

    `split` gives positions of rows for a data frame, and of bags for a list of bags or a `Problem`.

    Parameters
    ----------
    bag, instance : the names of these columns of a data frame, if not the usual ones.
    same_features : whether equal rows are one instance, for bags without ids.
    together : whether bags that share instances, directly or through others, stay in one fold.
    random_state : seeds which bags go where.
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        bag: str = "bag",
        instance: str | None = None,
        same_features: bool = False,
        together: bool = True,
        random_state: Any = 0,
    ) -> None:
        require_integer(2, n_splits=n_splits)
        self.n_splits, self.bag, self.instance = n_splits, bag, instance
        self.same_features, self.together, self.random_state = same_features, together, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        if groups is not None:
            raise InputError("BagKFold finds its own groups. Leave out `groups`, or use GroupKFold.")
        frame = as_pandas(X)
        owners, ids = self._rows_of_bags(X) if frame is None else self._rows_of_frame(frame)
        order, count = np.argsort(owners, kind="stable"), owners.max() + 1
        if count < self.n_splits:
            raise InputError(f"There are {count} bags, for {self.n_splits} folds. Lower n_splits.")
        instances = (
            pd.factorize(ids, use_na_sentinel=False)[0][order] if self.together and ids is not None else order[:0]
        )
        blocks = block_of_bags(offsets_from_sizes(np.bincount(owners)), instances)
        sizes = np.bincount(blocks)
        if np.count_nonzero(sizes) < self.n_splits or sizes.max() > LARGEST_BLOCK * count:
            raise InputError(
                f"Shared instances join the bags into {np.count_nonzero(sizes):,} blocks, the largest with "
                f"{sizes.max():,} of {count:,} bags, which cannot make {self.n_splits} folds. Pass together=False."
            )
        blocks = check_random_state(self.random_state).permutation(len(sizes))[blocks]
        for _, held in GroupKFold(self.n_splits).split(blocks, groups=blocks):
            tested = np.isin(np.arange(count) if frame is None else owners, held)
            yield np.flatnonzero(~tested), np.flatnonzero(tested)

    def _rows_of_frame(self, frame: pd.DataFrame) -> tuple[Ints, Any]:
        bag = column_of(frame, self.bag)
        if self.same_features:
            features = [name for name in frame if name != bag and str(name).lower() != "label"]
            ids = frame.groupby(features, dropna=False).ngroup()
        else:
            listed = self.instance is not None or Table.from_frame(frame).find("instance") is not None
            ids = frame[column_of(frame, self.instance or "instance")] if listed else None
        return pd.factorize(frame[bag], use_na_sentinel=False)[0], ids

    def _rows_of_bags(self, bags: Any) -> tuple[Ints, Any]:
        if not isinstance(bags, Problem):
            frames = [as_pandas(bag) for bag in bags]
            if all(frame is not None and len(frame) for frame in frames):
                owners = np.repeat(np.arange(len(frames)), list(map(len, bags)))
                return self._rows_of_frame(pd.concat(frames).assign(**{self.bag: owners}))
            bags = Problem.from_bags(bags, np.zeros(len(frames)))
        problem = bags.with_same_features() if self.same_features else bags
        return np.repeat(np.arange(problem.n_bags), problem.sizes), problem.instance_ids
