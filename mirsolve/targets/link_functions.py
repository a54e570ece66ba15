"""The stated link functions from distance to label. One formula serves NumPy arrays and, compiled, the box search."""

from typing import Any

import numpy as np

DISTANCE, EXPONENTIAL, LENNARD_JONES = range(3)


def link_terms(kind: int, scale: float, distance: Any) -> tuple[Any, Any, Any]:
    """The label at a distance, its slope there, and a bound on the size of its second derivative from there on."""
    if kind == DISTANCE:
        return distance / scale, 0.0 * distance + 1.0 / scale, 0.0 * distance
    if kind == EXPONENTIAL:
        label = np.exp(-distance / scale)
        return label, -label / scale, label / scale / scale
    # The well's minimum lies at `scale`. The second derivative is (84 - 156 u) u / separation^2, and 0 < u <= 1.
    separation = scale + distance
    u = (scale / separation) ** 6
    return u * (2.0 - u), -12.0 * u * (1.0 - u) / separation, 84.0 * u / separation / separation
