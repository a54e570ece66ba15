"""The methods and links of `target`, by name. This module loads no array library, because help is built on it."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from mirsolve.base.errors import InputError

if TYPE_CHECKING:
    from mirsolve.targets.run import TargetRun

METHODS = {
    "auto": "auto:choose",
    "bnb": "boxes:branch_and_bound",
    "highs": "consistency:highs",
    "cpsat": "consistency:cpsat",
    "search": "search:search",
}
LEARNING_METHODS = ("auto", "search")
# The stated links are in the order of their codes in kernels/links.py.
STATED_LINKS = ("distance", "exponential", "lennard-jones")
LINKS = (*STATED_LINKS, "monotone")
# The default tolerance, as a share of the largest label.
TOLERANCE = 1e-5


def load_method(name: str) -> Callable[["TargetRun"], None]:
    if name not in METHODS:
        raise InputError(f"Unknown method {name!r}. Choose from: {', '.join(METHODS)}.")
    module, function = METHODS[name].split(":")
    return getattr(import_module(f"mirsolve.targets.{module}"), function)
