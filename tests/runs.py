"""Runs of the linear model, for tests that drive a search themselves."""

from mirsolve.base.clock import Clock
from mirsolve.data.objective import Objective
from mirsolve.data.options import Options
from mirsolve.linear.presolve.compile import presolve
from mirsolve.linear.run import Run


def new_run(problem, time_limit=120, **keywords):
    """The keywords are those of `solve`."""
    options = {name: keywords.pop(name) for name in ("gap", "threads", "seed") if name in keywords}
    return Run(presolve(problem, Objective(**keywords), Options(**options)), Clock(time_limit))
