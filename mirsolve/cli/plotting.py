"""Label against prediction, with the primaries marked among their rivals."""

import numpy as np
from matplotlib.figure import Figure

from mirsolve.base.arrays import rows_of_bags
from mirsolve.benchmarking.report.plots import check_plot, save_plot
from mirsolve.data.problem import Problem
from mirsolve.engine.result import Result
from mirsolve.learning.model import Model

__all__ = ["check_plot", "primaries_plot", "save_plot"]

# More points than this only hide each other.
MOST_ROWS = 10_000


def primaries_plot(problem: Problem, fitted: Result | Model) -> Figure:
    """Each bag is a row of points at the height of its label. `fitted` must come from this problem."""
    order = np.random.default_rng(0).permutation(problem.n_bags)
    shown = order[: max(np.searchsorted(problem.sizes[order].cumsum(), MOST_ROWS, "right"), 1)]
    rows, offsets = rows_of_bags(shown, problem.offsets)
    labels = problem.labels[shown]
    size = float(np.clip(600 / np.sqrt(len(rows)), 5, 40))

    figure = Figure(figsize=(6.4, 5), layout="constrained")
    axes = figure.add_subplot(xlabel="prediction", ylabel="label")
    predictions = fitted.predict(problem.features[rows])
    axes.scatter(predictions, np.repeat(labels, np.diff(offsets)), size, "0.75", linewidths=0, label="rival")
    primaries = [fitted.assignment[bag]["prediction"] for bag in shown]
    axes.scatter(primaries, labels, 1.2 * size, "C0", linewidths=0, label="primary")
    axes.axline((labels[0], labels[0]), slope=1, color="black", linewidth=0.8, label="label = prediction")
    sample = f"{len(shown):,} of " * (len(shown) < problem.n_bags)
    axes.set_title(f"{fitted.method}: {sample}{problem.n_bags:,} bags", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
