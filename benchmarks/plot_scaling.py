"""Draw time to proof against bags, from a run of scaling.toml."""

from pathlib import Path
from typing import Any

import click
import pandas as pd

from mirsolve.benchmarking.report.plots import add_legend, new_axes, plain_ticks, save_plot

NAMES = {"bnb": "mirsolve bnb", "highs": "HiGHS", "cpsat": "CP-SAT", "scip": "SCIP"}


def draw(axes: Any, runs: pd.DataFrame, **style: Any) -> Any:
    """The median time at each size, up to the first size at which a run gave no proof. A cross marks that size."""
    sizes = runs.groupby("bags").agg(
        proved=("proved", "all"), seconds=("seconds", "median"), limit=("time_limit", "max")
    )
    reached = sizes["proved"].cummin()
    failure = sizes[~reached].head(1)
    seconds = pd.concat([sizes.loc[reached, "seconds"], failure["limit"]])
    axes.plot(failure["limit"], marker="x", markersize=7, linestyle="none", color=style["color"])
    return axes.plot(seconds, marker="o", markersize=4, markevery=range(reached.sum()), **style)[0]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-o", "--output", type=Path, help="A .svg or .png file.  [default: FOLDER/scaling.svg]")
def main(folder: Path, output: Path | None) -> None:
    runs = pd.read_csv(folder / "runs.csv").query("current")
    # A run that was killed did not report its problem's size.
    runs["bags"] = runs.groupby("problem")["bags"].transform("max")
    runs["proved"] = runs["status"].isin(["optimal", "optimal_in_box"]) & runs["conflict"].isna()
    axes = new_axes("Time to proof: bags of 3, 3 features, one thread", "bags", "seconds", (7.2, 3.7))
    axes.set_yscale("log")
    plain_ticks(axes.yaxis)
    lines = {}
    for place, (method, name) in enumerate(NAMES.items()):
        for label, legend, dashes in ((method, name, "-"), (f"{method}:textbook", f"{name}, textbook", ":")):
            if len(own := runs[runs["method"] == label]):
                lines[legend] = draw(axes, own, color=f"C{place}", linestyle=dashes)
    (lines["no proof in time"],) = axes.plot([], marker="x", linestyle="none", color="black")
    save_plot(add_legend(axes, lines), output or folder / "scaling.svg")


if __name__ == "__main__":
    main()
