"""The exact fit of given primaries, as a bound."""

import numpy as np

from mirsolve.arrays import Ints
from mirsolve.kernels.deviations import fit_deviations
from mirsolve.kernels.squares import fit_squares
from mirsolve.run import Run


def bound_and_polish(run: Run, primaries: Ints) -> float:
    """A lower bound on the loss of these primaries. If it is below the cutoff, their fit is polished."""
    weights = np.zeros(run.bags.width)
    bound = (fit_squares if run.bags.power == 2 else fit_deviations)(run.bags, primaries, weights)
    if bound < run.cutoff:
        run.polish(weights)
    return bound
