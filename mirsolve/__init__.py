"""Multiple instance regression, solved to proven optimality."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mirsolve.benching import bench as bench
    from mirsolve.comparing import compare as compare
    from mirsolve.errors import InputError as InputError
    from mirsolve.errors import MirsolveError as MirsolveError
    from mirsolve.files import read as read
    from mirsolve.files import write as write
    from mirsolve.fitting import fit as fit
    from mirsolve.generating import generate as generate
    from mirsolve.generating import generate_splits as generate_splits
    from mirsolve.learning.estimator import MIRRegressor as MIRRegressor
    from mirsolve.learning.model import Model as Model
    from mirsolve.modelling import build_model as build_model
    from mirsolve.modelling import solve_model as solve_model
    from mirsolve.problem import Problem as Problem
    from mirsolve.result import Result as Result
    from mirsolve.solving import solve as solve
    from mirsolve.targeting import target as target
    from mirsolve.targets.queries import find_target as find_target
    from mirsolve.verification import verify as verify

# Names load on first use, so that `mirsolve --help` waits for neither numba nor pandas.
_HOMES = {
    "InputError": "errors",
    "MirsolveError": "errors",
    "Problem": "problem",
    "Result": "result",
    "generate": "generating",
    "generate_splits": "generating",
    "read": "files",
    "solve": "solving",
    "verify": "verification",
    "write": "files",
    "build_model": "modelling",
    "solve_model": "modelling",
    "compare": "comparing",
    "bench": "benching",
    "fit": "fitting",
    "Model": "learning.model",
    "MIRRegressor": "learning.estimator",
    "target": "targeting",
    "find_target": "targets.queries",
}
# MIRRegressor needs an extra, so `import *` and `help` must not load it.
__all__ = [name for name in _HOMES if name != "MIRRegressor"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mirsolve' has no attribute {name!r}")
    return getattr(import_module(f"mirsolve.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
