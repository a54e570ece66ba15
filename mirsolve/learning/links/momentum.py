"""Faster fixed-point iteration."""

import numpy as np

from mirsolve.base.arrays import Floats


class Momentum:
    """Nesterov's momentum, restarted when a step turns back (O'Donoghue and Candes, 2015).

    Plain EM needs rounds in proportion to the information that the unknown links cost, and this about its root.
    """

    def __init__(self, *start: Floats) -> None:
        self._last = self._ahead = start
        self._streak = 0
        self.step = np.inf  # The weighted square of the last change.

    def ahead(self, reached: tuple[Floats, ...], metric: tuple[Floats | float, ...]) -> tuple[Floats, ...]:
        """Where to start the next round, now that one has led to `reached`. `metric` weighs the parts' squares."""
        changes = [new - old for new, old in zip(reached, self._last, strict=True)]
        weighted = [factor * change for factor, change in zip(metric, changes, strict=True)]
        self.step = sum(float(a @ b) for a, b in zip(weighted, changes, strict=True))
        onward = sum(a @ (new - start) for a, new, start in zip(weighted, reached, self._ahead, strict=True))
        self._streak = self._streak + 1 if onward > 0 else 0
        pace = max(self._streak - 1, 0) / (self._streak + 2)
        self._last = reached
        self._ahead = tuple(new + pace * change for new, change in zip(reached, changes, strict=True))
        return self._ahead
