"""The `assignment` of a result: each bag's primary, its residual and its runner-up."""

from typing import Any

import numpy as np

from mirsolve.base.arrays import Floats, Ints, cheapest_rows
from mirsolve.data.objective import UNMATCHED, Objective
from mirsolve.data.problem import Problem

ASSIGNMENT_COLUMNS = ("bag", "instance", "prediction", "residual", "runner_up", "margin")
Entries = list[dict[str, Any]]


class AssignmentTable:
    """The runner-up is the other instance of least loss, and the margin compares the roots of their losses.

    Making an entry for each of a million bags takes longer than solving, so that waits until they are asked for.
    """

    def __init__(
        self,
        problem: Problem,
        predictions: Floats,
        primaries: Ints,
        objective: Objective | None = None,
        residuals: Floats | None = None,
    ) -> None:
        objective = objective or Objective()
        self._bags, self._names, self._primaries = problem.bag_ids, problem.instance_names(), primaries
        self._predictions = predictions[primaries]
        self._residuals = problem.labels - self._predictions if residuals is None else residuals
        matched, root = primaries != UNMATCHED, 1 / objective.power
        rivals = np.abs(np.repeat(problem.labels, problem.sizes) - predictions)
        if problem.costs is not None:
            rivals = (rivals**objective.power + problem.costs) ** root
        own = np.where(matched, rivals[primaries], (objective.unmatched_cost or 0.0) ** root)
        rivals[primaries[matched]] = np.inf
        if problem.known is not None:
            rivals[~objective.allowed(problem)[0]] = np.inf
        if (ids := problem.instance_ids) is not None:
            # A second listing of the primary is no rival.
            ties = np.flatnonzero(rivals == np.repeat(np.where(matched, own, -1.0), problem.sizes))
            rivals[ties[ids[ties] == ids[np.repeat(primaries, problem.sizes)[ties]]]] = np.inf
        self._runners_up = cheapest_rows(rivals, problem.offsets)
        self._margins = rivals[self._runners_up] - own

    def entries(self, count: int | None = None) -> Entries:
        """For all bags, or for the first `count`."""
        part, nothing = slice(count), np.array(None)
        matched, rivalled = self._primaries[part] != UNMATCHED, np.isfinite(self._margins[part])
        own = self._names[self._primaries[part]], self._predictions[part], self._residuals[part]
        columns = (
            self._bags[part],
            *(np.where(matched, column, nothing) for column in own),
            np.where(rivalled, self._names[self._runners_up[part]], nothing),
            np.where(rivalled, self._margins[part], nothing),
        )
        records = zip(*(column.tolist() for column in columns), strict=True)
        return [dict(zip(ASSIGNMENT_COLUMNS, record, strict=False)) for record in records]

    def __len__(self) -> int:
        return len(self._bags)


class LazyEntries:
    """A field of a dataclass that may be given an AssignmentTable, and always reads as its entries."""

    def __get__(self, result: Any, _: type) -> Any:
        if result is None:
            return ()
        if not isinstance(stored := vars(result)["assignment"], list):
            vars(result)["assignment"] = stored.entries() if isinstance(stored, AssignmentTable) else list(stored)
        return vars(result)["assignment"]

    def __set__(self, result: Any, value: Entries | AssignmentTable) -> None:
        vars(result)["assignment"] = value


def describe_assignment(problem: Problem, predictions: Floats, primaries: Ints) -> Entries:
    return AssignmentTable(problem, predictions, primaries).entries()
