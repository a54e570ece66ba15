"""What every problem must satisfy, and what its instance ids must to be identities."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mirsolve.base.arrays import LARGEST_VALUE, Floats, Ints, Texts, bag_of_rows, positions_in_bags
from mirsolve.base.errors import InputError

if TYPE_CHECKING:
    from mirsolve.data.problem import Problem
_ROWS_AT_ONCE = 8192


def check_problem(problem: Problem) -> dict[str, Any]:
    """Raise for the first fault. Returns the costs, scores, weights and known links as arrays of their types."""
    _check_shapes(problem)
    _check_values(problem)
    weights = _numbers(problem, "weights", problem.n_bags, LARGEST_VALUE)
    if weights is not None and not weights.any():
        raise InputError("Every bag has the weight 0. Give at least one a positive weight.")
    return {
        "costs": _numbers(problem, "costs", problem.n_rows, LARGEST_VALUE),
        "scores": _numbers(problem, "scores", problem.n_rows, 1),
        "weights": weights,
        "known": _known(problem),
    }


def _numbers(problem: Problem, name: str, count: int, largest: float) -> Floats | None:
    if getattr(problem, name) is None:
        return None
    values = _vector(getattr(problem, name), name, count)
    if not (usable := (values >= 0) & (values <= largest)).all():
        place = usable.argmin()
        bag = problem.bag_ids[place if name == "weights" else bag_of_rows(problem.offsets)[place]]
        raise InputError(f"Bag {bag!r} has the {name[:-1]} {values[place]}. Give {name} from 0 to {largest:g}.")
    return values


def _known(problem: Problem) -> NDArray[np.int8] | None:
    if problem.known is None:
        return None
    values = _vector(problem.known, "known", problem.n_rows)
    values = np.where(np.isnan(values), -1, values)
    if not (usable := np.isin(values, (1, 0, -1))).all():
        raise InputError(f"known holds {values[usable.argmin()]}. Give True, False, or None for an open row.")
    primaries = np.add.reduceat(values == 1, problem.offsets[:-1])
    if primaries.max() > 1:
        raise InputError(
            f"Bag {problem.bag_ids[primaries.argmax()]!r} has {primaries.max()} known primaries. A bag has one: "
            "mark the others false, or leave them open."
        )
    return values.astype(np.int8)


def _check_shapes(problem: Problem) -> None:
    if problem.labels.ndim != 1 or len(problem.offsets) != problem.n_bags + 1 or len(problem.bag_ids) != problem.n_bags:
        raise InputError(
            f"There are {len(problem.offsets) - 1} bags, {len(problem.bag_ids)} bag ids and labels of shape "
            f"{problem.labels.shape}. Give one label and one id a bag."
        )
    if problem.n_bags == 0:
        raise InputError("There are no bags. Give at least one.")
    if problem.features.ndim != 2 or problem.n_features == 0 or problem.n_features != len(problem.feature_names):
        raise InputError(
            f"The features have shape {problem.features.shape} and {len(problem.feature_names)} names. "
            "Give at least one feature, and one name for each."
        )
    if problem.offsets[0] != 0 or problem.offsets[-1] != problem.n_rows:
        raise InputError(f"The offsets must run from 0 to the number of rows, {problem.n_rows}.")
    if problem.sizes.min() < 1:
        raise InputError(f"Bag {problem.bag_ids[problem.sizes.argmin()]!r} is empty. Give it an instance or remove it.")
    if problem.instance_ids is not None and len(problem.instance_ids) != problem.n_rows:
        raise InputError(f"There are {problem.n_rows} rows but {len(problem.instance_ids)} instance ids.")
    for kind, names in (("feature names", problem.feature_names), ("bag ids", problem.bag_ids)):
        if len(set(names)) < len(names):
            values, counts = np.unique(np.asarray(names), return_counts=True)
            raise InputError(f"The {kind} repeat {str(values[counts.argmax()])!r}. Make them distinct.")


def _check_values(problem: Problem) -> None:
    remedy = f"Values must be finite and at most {LARGEST_VALUE:g} in size: correct or remove it."
    if (place := _first_unusable(problem.labels)) is not None:
        raise InputError(f"Bag {problem.bag_ids[place]!r} has the label {problem.labels[place]}. {remedy}")
    if (place := _first_unusable(problem.features)) is not None:
        row, column = divmod(place, problem.n_features)
        bag = problem.bag_ids[bag_of_rows(problem.offsets)[row]]
        raise InputError(f"Bag {bag!r} has {problem.feature_names[column]} = {problem.features[row, column]}. {remedy}")


def _vector(values: ArrayLike, name: str, count: int) -> Floats:
    try:
        vector = np.ascontiguousarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from error
    if vector.shape != (count,):
        raise InputError(f"{name} has shape {vector.shape}. Give {count} values.")
    return vector


def _first_unusable(values: Floats) -> int | None:
    if values.min() >= -LARGEST_VALUE and values.max() <= LARGEST_VALUE:
        return None
    return int(np.argmin(np.abs(values) <= LARGEST_VALUE))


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
