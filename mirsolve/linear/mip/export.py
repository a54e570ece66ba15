"""Writing a Pyomo model as MPS or LP."""

import re
from pathlib import Path
from typing import Any

import pyomo.environ as pyo
from pyomo.opt import ProblemFormat

from mirsolve.base.errors import InputError
from mirsolve.base.saving import whole_file

FORMATS = {".mps": ProblemFormat.mps, ".lp": ProblemFormat.cpxlp}
LONGEST_HINT = 40


def format_of(path: str | Path) -> ProblemFormat:
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise InputError(f"Cannot tell a model format from the name {path}. End it with {' or '.join(FORMATS)}.")
    return FORMATS[suffix]


def write_model(model: pyo.ConcreteModel, path: str | Path) -> None:
    """Each name is the component's, then its number from 1, then the letters and digits of its index."""
    names: dict[int, str] = {}
    for component in model.component_objects((pyo.Var, pyo.Constraint, pyo.Objective)):
        for number, (index, part) in enumerate(component.items(), 1):
            hint = re.sub(r"[^A-Za-z0-9]+", "_", str(index)).strip("_")[:LONGEST_HINT]
            names[id(part)] = (
                f"{component.local_name}_{number}_{hint}" if component.is_indexed() else component.local_name
            )

    def name_of(part: Any) -> str:
        return names.get(id(part), "constant")

    with whole_file(path) as scratch:
        model.write(str(scratch), format=format_of(path), io_options={"labeler": name_of})
        if format_of(path) is ProblemFormat.cpxlp:
            # SCIP rejects the space that Pyomo puts into a square.
            scratch.write_bytes(scratch.read_bytes().replace(b" ^ 2", b" ^2"))
