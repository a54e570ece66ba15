"""Bags that are held one by one, as arrays, masked arrays, sparse matrices or data frames, stacked into rows."""

from collections.abc import Iterable, Sequence, Sized
from typing import Any

import numpy as np

from mirsolve.base.arrays import Ints, offsets_from_sizes
from mirsolve.base.errors import InputError
from mirsolve.data.numeric import instance_rows, unmasked_rows


def stack_bags(bags: Iterable[Any]) -> tuple[Any, Ints]:
    """The rows of all bags, as an array or a `Table` for `feature_matrix`, and the bags' sizes."""
    bags = list(bags)
    if not bags:
        raise InputError("There are no bags. Give at least one.")
    # Plain arrays need no pandas, which is slow to load.
    if not all(isinstance(bag, list | tuple) or (isinstance(bag, np.ndarray) and not bag.dtype.names) for bag in bags):
        from mirsolve.data.tables.bag_frames import stack_frames
        from mirsolve.data.tables.size import check_size

        if stacked := stack_frames(bags):
            return stacked
        if shapes := [bag.shape for bag in bags if hasattr(bag, "toarray")]:
            check_size(sum(shape[0] for shape in shapes), shapes[0][-1], "The bags")
    arrays = [instance_rows(bag, f"Bag {number}") for number, bag in enumerate(bags, 1)]
    for number, array in enumerate(arrays, 1):
        if array.ndim != 2 or array.shape[1] != arrays[0].shape[1]:
            raise InputError(
                f"Bag {number} has shape {array.shape}. Give every bag as (instances, features), "
                "with the same number of features."
            )
    return np.concatenate(arrays), np.array([len(array) for array in arrays])


def feature_fields(bags: Sequence[Any], feature_names: Sequence[str] | None) -> dict[str, Any]:
    """The fields of a `Problem` that its bags give. `feature_names` choose among a frame's columns, or rename all."""
    rows, sizes = stack_bags(bags)
    names = None if feature_names is None else tuple(map(str, feature_names))
    fields: dict[str, Any] = {"offsets": offsets_from_sizes(sizes)}
    if isinstance(rows, np.ndarray):
        return fields | {"features": rows, "feature_names": names}
    from mirsolve.data.tables.bag_frames import encode_frames

    return fields | encode_frames(rows, names)


def refuse_other_order(bag_ids: list[Any] | None, **columns: Any) -> None:
    """Values go by position, which is not what a Series means if its index lists the bags in another order."""
    for keyword, values in columns.items():
        if bag_ids is not None and hasattr(values, "reindex"):
            index = list(values.index)
            if index not in (bag_ids, list(range(len(index)))) and set(index) == set(bag_ids):
                raise InputError(
                    f"The index of {keyword} holds the bag ids in another order. Give {keyword}.loc[bag_ids] to go by "
                    f"id, or {keyword}.to_numpy() to go by position."
                )


def row_values(lists: Sequence[Any] | None, keyword: str, bags: Sequence[Any], sizes: Ints) -> Any:
    """One value a row, from a list a bag. A masked bag's list may cover its masked rows too."""
    if lists is None:
        return None
    remedy = f"{keyword} must hold a list for each bag, with one value for each of its instances."
    if not isinstance(lists, Sized) or len(lists) != len(bags):
        raise InputError(remedy)
    joined: list[Any] = []
    values: Any
    for values, bag, size in zip(lists, bags, sizes, strict=True):
        if np.ma.isMaskedArray(bag) and hasattr(values, "__len__") and len(values) == len(bag):
            values = [value for value, kept in zip(values, unmasked_rows(bag), strict=True) if kept]
        if not hasattr(values, "__len__") or len(values) != size:
            raise InputError(remedy)
        joined += [None if type(value).__name__ in ("NAType", "MaskedConstant") else value for value in values]
    return joined
