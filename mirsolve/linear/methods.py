"""The methods of `solve`: all that is known of each, in one entry. Each loads on first use."""

from collections.abc import Callable, Collection
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from mirsolve.base.checks import require_choice
from mirsolve.base.errors import InputError

if TYPE_CHECKING:
    from mirsolve.engine.run import StopReason

# The terms of an objective, by the names of their options. Every method takes bounds on the coefficients.
ALL_TERMS = frozenset({"cost", "weight", "known", "unmatched-cost", "ridge"})


class MethodSpec(NamedTuple):
    """The function takes a Run, then its own settings by keyword. It returns why it ended, if not proved or stopped."""

    function: str
    exact: bool
    supports: frozenset[str] = ALL_TERMS
    extra: tuple[str, str] | None = None  # The extra that it needs, and a module which that installs.

    def load(self) -> Callable[..., "StopReason"]:
        return resolve_name(f"mirsolve.linear.{self.function}")


_LINKS_ONLY = frozenset({"known"})
METHODS = {
    "auto": MethodSpec("exact.portfolio:auto", True),
    "bnb": MethodSpec("exact.portfolio:bnb", True),
    "highs": MethodSpec("mip.methods:highs", True),
    "cpsat": MethodSpec("mip.methods:cpsat", True),
    "scip": MethodSpec("mip.methods:scip", True, extra=("scip", "pyscipopt")),
    "search": MethodSpec("heuristic.search:search", False),
    "wtd-assign": MethodSpec("published.methods:wtd_assign", False, _LINKS_ONLY),
    "pir": MethodSpec("published.methods:pir", False, _LINKS_ONLY),
    "bpmir": MethodSpec("published.methods:bpmir", False, _LINKS_ONLY),
    "insmir": MethodSpec("published.methods:insmir", False, _LINKS_ONLY),
    "aggmir": MethodSpec("published.methods:aggmir", False, _LINKS_ONLY),
}


def find_method(name: str, terms: Collection[str] = ()) -> MethodSpec:
    """The method's entry, unless it cannot honour one of these terms."""
    require_choice("method", name, METHODS)
    if "score" in terms:
        raise InputError("The least loss has no use for --score. Use `mirsolve fit`, or turn the scores into a --cost.")
    for term in sorted(set(terms) - METHODS[name].supports):
        able = [other for other, spec in METHODS.items() if term in spec.supports]
        raise InputError(f"Method {name} cannot honour --{term}. Use one that can: {', '.join(able)}.")
    return METHODS[name]
