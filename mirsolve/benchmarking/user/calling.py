"""One call of a user's function. Only the model is taken from it: the primaries and the loss are our own."""

import pickle
import reprlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from mirsolve.base.arrays import LARGEST_VALUE, Floats
from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.data.objective import LinearModel
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem


def call(
    function: Callable[..., Any], problem: Problem, options: Options, deadline: AbstractContextManager[None]
) -> tuple[LinearModel, float]:
    """The model that it returns, and the seconds that it took."""
    copy = pickle.loads(pickle.dumps(problem))  # It may change its problem, but not the one that it is scored on.
    with deadline:
        clock = Clock(options.time_limit)
        returned = function(copy, time_limit=options.time_limit, seed=options.seed)
        seconds = clock.elapsed
    return _model(returned, problem), seconds


def _model(returned: Any, problem: Problem) -> LinearModel:
    """From a pair, or from a Result or a linear Model."""
    has_fields = hasattr(returned, "coefficients") and hasattr(returned, "intercept")
    pair = (returned.coefficients, returned.intercept) if has_fields else returned
    if not (isinstance(pair, tuple | list) and len(pair) == 2) or pair[0] is None:
        raise InputError(
            f"It returned {reprlib.repr(returned)}. Return (coefficients, intercept), or a Result that holds a model."
        )
    coefficients, intercept = pair
    if hasattr(coefficients, "keys"):
        coefficients = _in_feature_order(dict(coefficients), problem)
    return LinearModel(
        _numbers(coefficients, problem.n_features, "coefficients"), _numbers(intercept, 1, "intercept").item()
    )


def _in_feature_order(named: dict[Any, Any], problem: Problem) -> list[Any]:
    if list(named) == list(range(len(named))):  # A Series whose index only counts.
        return list(named.values())
    if strays := set(named) ^ set(problem.feature_names):
        raise InputError(f"Its coefficients and the problem differ in the feature {min(map(str, strays))!r}.")
    return [named[name] for name in problem.feature_names]


def _numbers(values: Any, count: int, name: str) -> Floats:
    try:
        numbers = np.atleast_1d(np.squeeze(values))
    except ValueError:  # Lists of unequal lengths.
        numbers = np.empty(0)
    if numbers.dtype.kind not in "fiu" or numbers.shape != (count,) or not (abs(numbers) <= LARGEST_VALUE).all():
        expected = f"{count:,} finite number{'s' * (count > 1)}"
        raise InputError(f"It returned the {name} {reprlib.repr(values)}. Return {expected}.")
    return numbers.astype(np.float64)
