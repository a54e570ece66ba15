"""The methods of `solve`, by name. Each loads on first use."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from mirsolve.base.errors import InputError

if TYPE_CHECKING:
    from mirsolve.engine.run import StopReason

# A method takes a Run, then its own settings by keyword. It returns why it ended, if neither proved nor stopped.
METHODS = {
    "auto": "linear.exact.portfolio:auto",
    "bnb": "linear.exact.portfolio:bnb",
    "highs": "linear.mip.methods:highs",
    "cpsat": "linear.mip.methods:cpsat",
    "scip": "linear.mip.methods:scip",
    "search": "linear.heuristic.search:search",
    "wtd-assign": "linear.published.methods:wtd_assign",
    "pir": "linear.published.methods:pir",
    "bpmir": "linear.published.methods:bpmir",
    "insmir": "linear.published.methods:insmir",
    "aggmir": "linear.published.methods:aggmir",
}


def load_method(name: str) -> Callable[..., "StopReason"]:
    if name not in METHODS:
        raise InputError(f"Unknown method {name!r}. Choose from: {', '.join(METHODS)}.")
    module, function = METHODS[name].split(":")
    return getattr(import_module(f"mirsolve.{module}"), function)
