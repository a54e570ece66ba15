"""Checks of options. Each names the bad value and what was expected. Nothing heavy is imported."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

from mirsolve.base.errors import InputError, bad_option

# Keywords that users carry over from the command line, or from another function.
_MISPLACED = dict.fromkeys(
    ("bag", "label", "instance", "cost", "score", "weight", "known", "features", "ignore", "categorical"),
    "Give it to read or Problem.from_frame, which make the problem.",
) | {
    "bound": 'Bounds on coefficients are given to solve, as in bounds={"area": (0, None)}.',
    "no_intercept": "For solve, write intercept=False.",
    "no_unmatched": "For fit, write unmatched=False.",
    "ridge": "It is an option of solve; fit has regularisation.",
    "unmatched_cost": "It is an option of solve; fit has unmatched=True.",
    "unmatched": "It is an option of fit; solve has unmatched_cost.",
    "pooling": "It is an option of fit.",
}


def require_number(low: float = 0, high: float = math.inf, /, *, optional: bool = False, **options: Any) -> None:
    """Each option is a number from `low` to `high`, or None if `optional`."""
    _require_range(Real, "a number", low, high, optional, options)


def require_integer(low: float = 0, high: float = math.inf, /, *, optional: bool = False, **options: Any) -> None:
    """Each option is a whole number from `low` to `high`, or None if `optional`."""
    _require_range(Integral, "a whole number", low, high, optional, options)


def require_positive(*, optional: bool = False, **options: Any) -> None:
    """Each option is a finite number above 0, or None if `optional`."""
    for name, value in options.items():
        if not ((optional and value is None) or (isinstance(value, Real) and 0 < float(value) < math.inf)):
            raise bad_option(name, value, "a positive number")


def _require_range(kind: Any, noun: str, low: float, high: float, optional: bool, options: dict[str, Any]) -> None:
    for name, value in options.items():
        is_number = isinstance(value, kind) and not isinstance(value, bool)  # within=True would mean a share of 1.
        if not ((optional and value is None) or (is_number and low <= value <= high)):
            least, most = (f"{end:,}" if isinstance(end, int) else f"{end:g}" for end in (low, high))
            span = f", {least} or more" if high == math.inf else f" from {least} to {most}"
            raise bad_option(name, value, noun + span)


def require_choice(what: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {what} {value!r}. Choose from: {', '.join(choices)}.")


def require_known(owner: str, what: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse a keyword that `owner` does not take, as in "Method pir has no setting 'epochs'"."""
    if strays := set(given) - set(known):
        choices = f"Choose from: {', '.join(known)}." if known else "It takes none."
        remedy = _MISPLACED.get(min(strays), choices) if what == "setting" else choices
        raise InputError(f"{owner} has no {what} {min(strays)!r}. {remedy}")


def require_problem(caller: str, value: object, problem_class: type) -> None:
    """`problem_class` is `Problem`, which lives in a higher layer."""
    if not isinstance(value, problem_class):
        raise InputError(
            f"{caller} takes a Problem. Make one with mirsolve.read, Problem.from_frame or Problem.from_bags."
        )
