"""`--plot`, for `solve` and `fit`."""

from matplotlib.figure import Figure

from mirsolve.benchmarking.report.plots import check_plot, save_plot
from mirsolve.data.problem import Problem
from mirsolve.engine import plotting

__all__ = ["check_plot", "primaries_plot", "save_plot"]


def primaries_plot(problem: Problem, fitted: object) -> Figure:
    """Without pyplot, which would look for a display."""
    return plotting.primaries_plot(fitted, problem, Figure(figsize=plotting.SIZE, layout="constrained").add_subplot())
