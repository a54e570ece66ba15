"""Learning the target from membership queries, after section 4.2 of Dooly et al. (2006).

Shifted far enough, a bag has a known nearest instance, and squared distances then give the target's coordinates. The
paper shifts along each axis, by an amount that grows without limit as two instances tie in that coordinate. Here one
shift serves all axes, and runs in the direction that best singles out an instance, so ties cost no precision.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mirsolve.base.arrays import LARGEST_VALUE, Floats
from mirsolve.base.checks import require_number
from mirsolve.base.errors import InputError

Oracle = Callable[[Floats], float]
# Instances closer than this share of the bag's reach are one instance.
SAME = 1e-13
MOST_CANDIDATES = 16
AMPLE_COSINE = 0.05


@dataclass(frozen=True)
class FoundTarget:
    """`error` is the oracle's own measure of how far `point` is off, and `precise` whether that met the tolerance."""

    point: Floats
    queries: int
    error: float
    precise: bool


class SimulatedOracle:
    """Answers for a known target, and counts its `queries`."""

    def __init__(self, bag: ArrayLike, target: ArrayLike) -> None:
        self._bag, self._target = _checked(bag, "bag", 2), _checked(target, "target", 1)
        if self._bag.shape[1] != len(self._target):
            raise InputError(f"The bag has {self._bag.shape[1]} features, but the target has {len(self._target)}.")
        self.queries = 0

    def __call__(self, shift: Floats) -> float:
        self.queries += 1
        return float(np.linalg.norm(self._bag + shift - self._target, axis=1).min())


def find_target(bag: ArrayLike, oracle: Oracle, *, tolerance: float = 1e-6) -> FoundTarget:
    """Find the target in n dimensions with n + 3 queries. Warns if the last, a check, shows that precision was lost.

    Parameters
    ----------
    bag : (instances, features) numbers.
    oracle : takes a shift of shape (features,), and returns the least distance from the target to bag + shift.
    tolerance : the largest error that counts as precise. It shrinks in proportion where the bag and the target
        lie within less than 1 of each other.
    """
    instances, queries = _checked(bag, "bag", 2), 0
    require_number(tolerance=tolerance)

    def ask(shift: Floats) -> float:
        nonlocal queries
        queries += 1
        answer = oracle(shift.copy())
        try:
            distance = float(answer)
        except (TypeError, ValueError):
            distance = math.nan
        if not 0 <= distance < math.inf:
            raise InputError(f"The oracle answered {answer!r}. It must return a distance: a finite number, 0 or more.")
        return distance

    width = instances.shape[1]
    label = ask(np.zeros(width))
    lead, direction, cosine = _exposed_instance(instances)
    # The target is within `reach` of the lead instance. After the shift and a step of `reach` along any axis, it
    # still lies at a right angle or more from every other instance, as seen from the lead, which is thus nearest.
    reach = label + float(np.linalg.norm(instances - lead, axis=1).max())
    shift = -2 * reach / cosine * direction
    point = lead.copy()
    if reach > 0:
        base = ask(shift)
        for axis in range(width):
            stepped = shift.copy()
            stepped[axis] += reach
            distance = ask(stepped)
            # distance^2 - base^2 = 2 reach (lead + shift - target)[axis] + reach^2
            point[axis] += shift[axis] + reach / 2 - (distance - base) / reach * (distance + base) / 2

    # The check lays the lead instance on the answer. The first label is a second check, and costs no query.
    error = max(ask(point - lead), abs(float(np.linalg.norm(instances - point, axis=1).min()) - label))
    precise = error <= tolerance * min(reach, 1.0)
    if not precise:
        warnings.warn(
            f"Precision was lost: the check puts the point {error:.3g} from the target. The oracle's answers are too "
            "coarse, or are not distances to one point.",
            RuntimeWarning,
            stacklevel=2,
        )
    return FoundTarget(point, queries, error, precise)


def _exposed_instance(instances: Floats) -> tuple[Floats, Floats, float]:
    """An instance, a unit direction, and the least cosine between it and the lines from the other instances to that."""
    from scipy.optimize import nnls

    outward = instances - instances.mean(axis=0)
    radii = np.linalg.norm(outward, axis=1)
    best = instances[0], np.zeros(instances.shape[1]), 0.0
    for lead in instances[np.argsort(-radii)[:MOST_CANDIDATES]]:
        lines = lead - instances
        lengths = np.linalg.norm(lines, axis=1)
        apart = lengths > SAME * radii.max()
        if not apart.any():
            return lead, np.zeros(len(lead)), 1.0
        lines = lines[apart] / lengths[apart, None]
        # The best direction points at the shortest vector in the lines' convex hull.
        shares = nnls(np.vstack([lines.T, np.ones(len(lines))]), np.append(np.zeros(len(lead)), 1.0))[0]
        for direction in (shares @ lines, lead - instances.mean(axis=0)):
            direction = direction / (np.linalg.norm(direction) or 1.0)
            if (cosine := float((lines @ direction).min())) > best[2]:
                best = lead, direction, cosine
        if best[2] >= AMPLE_COSINE:
            break
    return best[0], best[1], max(best[2], SAME)


def _checked(values: ArrayLike, name: str, dimensions: int) -> Floats:
    shape = "(instances, features)" if dimensions == 2 else "(features,)"
    remedy = f"The {name} must be an array of finite numbers, of shape {shape}."
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(remedy) from error
    if array.ndim != dimensions or not array.size or not (np.abs(array) <= LARGEST_VALUE).all():
        raise InputError(remedy)
    return array
