"""Reading a file as a target problem."""

from pathlib import Path
from typing import Any

from mirsolve.data.problem import Problem
from mirsolve.data.reductions import from_linear_reduction, sat_problem
from mirsolve.files.reading import read_problem


def read_target(path: str | Path, **options: Any) -> Problem:
    """Like `mirsolve.read`, but a CNF formula becomes bags that are consistent exactly when it is satisfiable."""
    return read_problem(path, options, lambda *formula: from_linear_reduction(sat_problem(*formula)))
