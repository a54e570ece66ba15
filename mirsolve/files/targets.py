"""Reading a file as a target problem."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.data.reductions import from_linear_reduction, is_linear_reduction
from mirsolve.files import read
from mirsolve.files.dimacs import read_clauses


def read_target(path: str | Path, **options: Any) -> Problem:
    """Like `mirsolve.read`, but a CNF formula becomes bags that are consistent exactly when it is satisfiable."""
    problem = read(path, **options)
    if not is_linear_reduction(problem) or _is_table(path):
        return problem
    return replace(from_linear_reduction(problem), read_options=problem.read_options)


def _is_table(path: str | Path) -> bool:
    # A stream cannot be read again, so there the reduction's own bags have to speak for a formula.
    if not Path(path).is_file():
        return False
    try:
        read_clauses(path)
    except InputError:
        return True
    return False
