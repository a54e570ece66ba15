"""Whether the instance ids of a problem can be identities."""

import numpy as np

from mirsolve.base.arrays import Floats, Ints, Texts, bag_of_rows, positions_in_bags
from mirsolve.base.errors import InputError

_ROWS_AT_ONCE = 8192


def check_identities(codes: Ints, features: Floats, offsets: Ints, instance_ids: Texts, bag_ids: Texts) -> None:
    """Refuse ids that evidently name no instances. `codes` numbers the ids in the order of their first rows.

    A feature may depend on the bag or on the pair, but at least one must go with the id.
    """
    first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))[codes]
    repeats = np.flatnonzero(first_rows != np.arange(len(codes)))
    clashes = np.zeros(len(codes), dtype=np.int64)
    steady = np.ones(features.shape[1], dtype=bool)
    for rows in np.array_split(repeats, len(repeats) // _ROWS_AT_ONCE + 1):
        differs = features[rows] != features[first_rows[rows]]
        clashes[rows] = differs.sum(axis=1)
        steady &= ~differs.any(axis=0)
    if steady.all():
        return
    bags = bag_of_rows(offsets)
    order = np.argsort(codes, kind="stable")
    twice = np.flatnonzero((np.diff(codes[order]) == 0) & (np.diff(bags[order]) == 0))
    unequal = twice[(features[order[twice]] != features[order[twice + 1]]).any(axis=1)]
    if len(unequal):
        row = order[unequal[0]]
        raise InputError(
            f"Instance {instance_ids[row]!r} has two feature vectors in bag {bag_ids[bags[row]]!r}. --injective needs "
            "an id to name one instance: make the ids unique, or use --same-features."
        )
    if not _tells_ids_apart(features[:, steady], codes, repeats, positions_in_bags(offsets)):
        row = clashes.argmax()
        first, second = bag_ids[bags[[first_rows[row], row]]]
        raise InputError(
            f"Instance {instance_ids[row]!r} has one feature vector in bag {first!r} and another in bag {second!r}, "
            "and no feature goes with the ids, so they do not seem to name instances. --injective needs an id to "
            "mean the same instance in every bag: make the ids unique, or use --same-features."
        )


def _tells_ids_apart(steady_features: Floats, codes: Ints, repeats: Ints, positions: Ints) -> bool:
    if codes.max() == 0:
        return steady_features.size > 0
    if (codes != positions).any():
        return bool(np.ptp(steady_features, axis=0).any())
    # Every bag lists the same ids in the same order. A rank agrees with positions too, and so does a feature that
    # varies only where one bag is longer than all others.
    shared = steady_features[repeats]
    is_rank = np.ptp(shared - positions[repeats, None], axis=0) == 0
    return bool((np.ptp(shared, axis=0) > 0)[~is_rank].any())
