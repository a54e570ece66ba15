"""Runs of the linear model, for tests that drive a search themselves."""

import numpy as np

from mirsolve.base.clock import Clock
from mirsolve.data.objective import Objective
from mirsolve.data.options import Options
from mirsolve.engine.bags import Bags
from mirsolve.linear.presolve.compile import presolve
from mirsolve.linear.run import Run


def new_run(problem, time_limit=120, **keywords):
    """The keywords are those of `solve`."""
    options = {name: keywords.pop(name) for name in ("gap", "threads", "seed") if name in keywords}
    return Run(presolve(problem, Objective(**keywords), Options(**options)), Clock(time_limit))


def plain_bags(features, labels, offsets, power=2):
    """Bags with a label each and no other term, whose features are of order 1."""
    targets, free = np.repeat(labels, np.diff(offsets)), np.full(features.shape[1], np.inf)
    resolution, instances = np.full(len(free), 1e-14), np.empty(0, np.int64)
    return Bags(features, targets, np.zeros(len(targets)), offsets, instances, -free, free, resolution, power)
