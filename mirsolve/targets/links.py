"""How a bag's label follows from its distance to the target."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mirsolve.base.arrays import LARGEST_VALUE, Floats
from mirsolve.base.checks import require_choice
from mirsolve.base.errors import InputError, bad_option
from mirsolve.targets.methods import LINKS, STATED_LINKS

# Ranges of labels and distances widen by this share of their own ends, which is far more than a formula rounds them.
ROUNDING = 1e-12
DISTANCE, EXPONENTIAL, LENNARD_JONES = range(3)


def link_terms(kind: int, scale: float, distance: Any) -> tuple[Any, Any, Any]:
    """The label at a distance, its slope there, and a bound on the size of its second derivative from there on.

    One formula serves NumPy arrays and, compiled, the box search.
    """
    if kind == DISTANCE:
        return distance / scale, 0.0 * distance + 1.0 / scale, 0.0 * distance
    if kind == EXPONENTIAL:
        label = np.exp(-distance / scale)
        return label, -label / scale, label / scale / scale
    # The well's minimum lies at `scale`. The second derivative is (84 - 156 u) u / separation^2, and 0 < u <= 1.
    separation = scale + distance
    u = (scale / separation) ** 6
    return u * (2.0 - u), -12.0 * u * (1.0 - u) / separation, 84.0 * u / separation / separation


@dataclass(frozen=True)
class Link:
    """A stated link is a function of distance / `scale`. A monotone one joins its `knots`, and is level beyond them."""

    name: str = "distance"
    scale: float = 1.0
    knots: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        require_choice("link", self.name, LINKS)
        if not (isinstance(self.scale, int | float | np.number) and 1 / LARGEST_VALUE <= self.scale <= LARGEST_VALUE):
            raise bad_option("link_scale", self.scale, "a positive number, or learn")
        object.__setattr__(self, "scale", float(self.scale))

    @property
    def kind(self) -> int:
        return STATED_LINKS.index(self.name)

    def __call__(self, distances: Floats) -> Floats:
        if self.name in STATED_LINKS:
            return link_terms(self.kind, self.scale, distances)[0]
        if not self.knots:
            raise InputError("The monotone link has no knots. Use a result written by `mirsolve target`.")
        return np.interp(distances, *np.transpose(self.knots))

    def slopes(self, distances: Floats) -> Floats:
        return link_terms(self.kind, self.scale, distances)[1]

    def distances(self, labels: Floats) -> Floats:
        """The distances at which a stated link comes nearest to these labels; infinite where it only tends to them."""
        if self.kind == DISTANCE:
            return self.scale * np.maximum(labels, 0.0)
        labels = labels.clip(0.0, 1.0)
        with np.errstate(divide="ignore"):
            if self.kind == EXPONENTIAL:
                return self.scale * -np.log(labels)
            return self.scale * ((labels / (1 + np.sqrt(1 - labels))) ** (-1 / 6) - 1)

    def shells(self, labels: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """The least and the greatest distance that can give each label, within the tolerance."""
        slack = tolerance + ROUNDING * (np.abs(labels) + tolerance)
        ends = self.distances(labels - slack), self.distances(labels + slack)
        return np.minimum(*ends) * (1 - ROUNDING), np.maximum(*ends) * (1 + ROUNDING)

    def errors_beyond(self, labels: Floats, distance: float) -> Floats:
        """Each label's least error at this distance or farther."""
        here = float(self(np.array(distance)))
        low, high = (here * (1 - ROUNDING), np.inf) if self.kind == DISTANCE else (0.0, here * (1 + ROUNDING))
        return np.abs(labels - labels.clip(low, high)) * (1 - ROUNDING)
