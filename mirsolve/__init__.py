"""Multiple instance regression, solved to proven optimality."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mirsolve.base.errors import InputError as InputError
    from mirsolve.base.errors import MirsolveError as MirsolveError
    from mirsolve.benchmarking.bench import bench as bench
    from mirsolve.benchmarking.compare import compare as compare
    from mirsolve.data.problem import Problem as Problem
    from mirsolve.engine.result import Result as Result
    from mirsolve.engine.verification import verify as verify
    from mirsolve.files import read as read
    from mirsolve.files import write as write
    from mirsolve.generators.generate import generate as generate
    from mirsolve.generators.generate import generate_splits as generate_splits
    from mirsolve.learning.estimator import MIRRegressor as MIRRegressor
    from mirsolve.learning.fit import fit as fit
    from mirsolve.learning.model import Model as Model
    from mirsolve.linear.mip.user_model import build_model as build_model
    from mirsolve.linear.mip.user_model import solve_model as solve_model
    from mirsolve.linear.solve import solve as solve
    from mirsolve.targets.queries import find_target as find_target
    from mirsolve.targets.solve import target as target

# Names load on first use, so that `mirsolve --help` waits for neither numba nor pandas.
_HOMES = {
    "InputError": "base.errors",
    "MirsolveError": "base.errors",
    "Problem": "data.problem",
    "Result": "engine.result",
    "generate": "generators.generate",
    "generate_splits": "generators.generate",
    "read": "files",
    "solve": "linear.solve",
    "verify": "engine.verification",
    "write": "files",
    "build_model": "linear.mip.user_model",
    "solve_model": "linear.mip.user_model",
    "compare": "benchmarking.compare",
    "bench": "benchmarking.bench",
    "fit": "learning.fit",
    "Model": "learning.model",
    "MIRRegressor": "learning.estimator",
    "target": "targets.solve",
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
