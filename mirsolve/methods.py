"""The methods of `solve`, by name. Each loads on first use."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from mirsolve.errors import InputError

if TYPE_CHECKING:
    from mirsolve.run import StopReason

# A method takes a Run, then its own settings by keyword. It returns why it ended, if neither proved nor stopped.
METHODS = {
    "auto": "exact.methods:auto",
    "bnb": "exact.methods:bnb",
    "highs": "mip.methods:highs",
    "cpsat": "mip.methods:cpsat",
    "scip": "mip.methods:scip",
    "search": "heuristics.search:search",
    "wtd-assign": "published.methods:wtd_assign",
    "pir": "published.methods:pir",
    "bpmir": "published.methods:bpmir",
    "insmir": "published.methods:insmir",
    "aggmir": "published.methods:aggmir",
}


def load_method(name: str) -> Callable[..., "StopReason"]:
    if name not in METHODS:
        raise InputError(f"Unknown method {name!r}. Choose from: {', '.join(METHODS)}.")
    module, function = METHODS[name].split(":")
    return getattr(import_module(f"mirsolve.{module}"), function)
