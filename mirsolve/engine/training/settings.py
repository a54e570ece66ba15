"""The settings of wtd-Assign. This module imports nothing heavy, so that the command line can list them."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real

from mirsolve.base.errors import bad_option


@dataclass(frozen=True)
class Penalties:
    """The weights of the four terms of equation 17. The bag loss is of labels scaled to unit variance."""

    entropy_weight: float = 2.0
    sum_weight: float = 2.0
    overlap_weight: float = 2.0
    bag_weight: float = 1.0

    def __post_init__(self) -> None:
        require_amounts(**{entry.name: getattr(self, entry.name) for entry in fields(self)})


def require_amounts(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not (isinstance(value, Real) and 0 <= float(value) < 1e6):
            raise bad_option(name, value, "a number from 0 to below a million")


def require_counts(most: float = math.inf, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and not (isinstance(value, Integral) and 1 <= int(value) <= most):
            limit = "1 or more" if most == math.inf else f"from 1 to {most:,}"
            raise bad_option(name, value, f"a whole number, {limit}")
