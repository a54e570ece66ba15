"""What a finished run leaves behind."""

from enum import StrEnum
from typing import Any, NamedTuple


class Failure(StrEnum):
    """The statuses that a run can have besides those of a result."""

    ERROR = "error"
    CRASHED = "crashed"
    OVERTIME = "overtime"
    OUT_OF_MEMORY = "out_of_memory"
    INVALID = "invalid"


FAILURES = frozenset(Failure)


class Outcome(NamedTuple):
    """`facts` are the measured columns of the run's row, and its trace. `solution` is the result as JSON."""

    facts: dict[str, Any]
    solution: str | None = None


def failure(status: Failure, message: str, **facts: Any) -> Outcome:
    return Outcome({"status": status.value, "message": message.encode(errors="replace").decode(), **facts})
