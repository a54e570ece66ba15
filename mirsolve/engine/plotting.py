"""Label against prediction, with the primaries marked among their rivals."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mirsolve.base.arrays import rows_of_bags
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem

# More points than this only hide each other.
MOST_ROWS = 10_000
SIZE = (6.4, 5)


def primaries_plot(fitted: Any, problem: Problem | None = None, axes: Any = None) -> Figure:
    """Draw a result or a model. With its problem, each bag is a row of points at the height of its label."""
    entries = fitted.assignment
    if not entries:
        raise InputError("There is no solution to plot.")
    if problem is not None and [entry["bag"] for entry in entries] != problem.bag_ids.tolist():
        raise InputError("The problem has other bags than those that were fitted. Give that problem, or none.")
    sizes = np.ones(len(entries)) if problem is None else problem.sizes
    order = np.random.default_rng(0).permutation(len(entries))
    shown = order[: max(np.searchsorted(sizes[order].cumsum(), MOST_ROWS, "right"), 1)]
    size = float(np.clip(600 / np.sqrt(sizes[shown].sum()), 5, 40))
    matched = np.array([entries[bag]["instance"] is not None for bag in shown])
    predictions, residuals = (
        np.array([entries[bag][key] for bag in shown[matched]]) for key in ("prediction", "residual")
    )

    axes = axes or _new_axes()
    axes.set(xlabel="prediction", ylabel="label")
    for bags, colour, name in ((shown[matched], "0.75", "rival"), (shown[~matched], "C1", "unmatched bag")):
        if problem is not None and len(bags):
            rows, offsets = rows_of_bags(bags, problem.offsets)
            labels = np.repeat(problem.labels[bags], np.diff(offsets))
            axes.scatter(fitted.predict(problem.features[rows]), labels, size, colour, linewidths=0, label=name)
    axes.scatter(predictions, predictions + residuals, 1.2 * size, "C0", linewidths=0, label="primary")
    middle = float(np.mean(axes.get_ylim()))
    axes.axline((middle, middle), slope=1, color="black", linewidth=0.8, label="label = prediction")
    sample = f"{len(shown):,} of " * (len(shown) < len(entries))
    lacking = sum(entry["instance"] is None for entry in entries)
    axes.set_title(
        f"{fitted.method}: {sample}{len(entries):,} bags" + f", {lacking:,} unmatched" * (lacking > 0), loc="left"
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=4, frameon=False, columnspacing=1)
    return axes.figure


def _new_axes() -> Any:
    """A notebook shows figures only once pyplot has made one. Closed, this one is shown once, as the cell's value."""
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=SIZE, layout="constrained")
    pyplot.close(figure)
    return axes
