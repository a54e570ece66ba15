"""The instances that injectivity constrains, checked before any training."""

import numpy as np

from mirsolve.base.arrays import Ints
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.engine.assignment import CrowdedBagsError, match


class CrowdedProblemError(InputError):
    """Injectivity was asked for, and is impossible."""


def shared_instances(problem: Problem, injective: bool) -> Ints:
    """Each row's instance, for injectivity; empty if no instance has two rows."""
    codes = problem.instance_codes() if injective else np.arange(problem.n_rows)
    if codes.max() + 1 == len(codes):
        return codes[:0]
    try:
        match(np.zeros(len(codes)), problem.offsets, codes)
    except CrowdedBagsError as error:
        raise CrowdedProblemError(
            f"No injective assignment exists: {error} They include bag {problem.bag_ids[error.bags[0]]!r}. "
            "Leave out --injective, or correct the ids."
        ) from error
    return codes
