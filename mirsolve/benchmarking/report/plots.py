"""Plots of runs. They use no pyplot, so they need no display and leave a notebook's figures alone."""

import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from mirsolve.base.errors import InputError
from mirsolve.base.saving import check_output, whole_file
from mirsolve.benchmarking.report.markup import printable
from mirsolve.benchmarking.report.summaries import by_method, is_solved
from mirsolve.benchmarking.scoring import grouped, hits
from mirsolve.benchmarking.store import Row

# Shorter times are noise, and a log axis has no room for 0.
LEAST_SECONDS = 1e-4
_DASHES = ("-", "--", ":", "-.")


def new_axes(title: str, across: str, up: str, size: tuple[float, float] = (6.4, 3.7)) -> Any:
    axes = Figure(figsize=size, layout="constrained").add_subplot(xscale="log", xlabel=across, ylabel=up)
    axes.set_title(title, loc="left", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    plain_ticks(axes.xaxis)
    return axes


def plain_ticks(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axis.set_minor_formatter(NullFormatter())


def add_legend(axes: Any, lines: Mapping[str, Any]) -> Figure:
    labels = [" " + printable(name)[:40].replace("$", r"\$") for name in lines]
    axes.figure.legend(lines.values(), labels, loc="outside right upper", frameon=False, fontsize=9)
    return axes.figure


def check_plot(path: str | Path, *inputs: str | Path) -> None:
    check_output(path, *inputs)
    if Path(path).suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot tell which kind of picture to write from {path}. End it with .png, .svg or .pdf.")


def render(figure: Figure, kind: str) -> bytes:
    picture = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mirsolve"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(picture, format=kind, dpi=150, metadata={"Date": None} if kind == "svg" else None)
    return picture.getvalue()


def save_plot(figure: Figure, path: str | Path) -> None:
    with whole_file(path) as scratch:
        scratch.write_bytes(render(figure, Path(path).suffix.lower()[1:]))


def progress_plot(rows: Sequence[Row]) -> Figure:
    """Incumbents and bounds against time, on one problem."""
    axes = new_axes("Incumbent (solid) and lower bound (dashed)", "seconds", "objective", (8, 4.5))
    rows = [row for row in rows if row["objective"] is not None]
    lines = {}
    for place, row in enumerate(rows):
        steps = [*row["trace"], (row["seconds"], row["objective"], row["lower_bound"])]
        seconds, objectives, bounds = zip(*((max(at, LEAST_SECONDS), *values) for at, *values in steps), strict=True)
        style = {"color": f"C{place}", "where": "post", "clip_on": False}
        (lines[row["method"]],) = axes.step(seconds, objectives, marker="os^"[place // 10 % 3], markevery=[-1], **style)
        if any(bounds):
            axes.step(seconds, bounds, linestyle="--", **style)
    if rows:
        # Linear up to the best value, so that a bound of 0 shows, and logarithmic above it.
        best = rows[0]["best_known"]
        knee = best if best > rows[0]["exact_fit"] else axes.get_ylim()[1] / 1000
        axes.set_yscale("symlog", linthresh=knee or 1.0)
        axes.set_ylim(bottom=0)
        plain_ticks(axes.yaxis)
    return add_legend(axes, lines)


def report_plots(rows: list[Row]) -> dict[str, Figure]:
    """Solved against time, and Dolan and Moré's performance profile: for proofs, and for the best known value."""
    styles = {name: {"color": f"C{n}", "linestyle": _DASHES[n // 10 % 4]} for n, name in enumerate(by_method(rows))}
    proofs = [row | {"took": row["seconds"] if is_solved(row) else None} for row in rows if row["kind"] == "exact"]
    finds = [row | {"took": _time_to_best(row)} for row in rows if row["best_known"] is not None]
    figures = {}
    for goal, runs in (("proof", proofs), ("best known value", finds)):
        reached: list[Row] = [
            run | {"took": max(run["took"], LEAST_SECONDS)} for run in runs if run["took"] is not None
        ]
        if not reached:
            continue
        problems = grouped(reached, lambda run: run["problem"])
        fastest = {problem: min(run["took"] for run in group) for problem, group in problems.items()}
        times: dict[str, list[float]] = {method: [] for method in by_method(runs)}
        ratios: dict[str, list[float]] = {method: [] for method in times}
        for run in reached:
            times[run["method"]].append(run["took"])
            ratios[run["method"]].append(run["took"] / fastest[run["problem"]])
        # A problem that a method did not run counts against it, so that all shares are of the same problems.
        total = len({(run["problem"], run["seed"]) for run in runs})
        axes = new_axes(title := f"Time to {goal}", "seconds", f"runs, of {total:,}")
        axes.yaxis.get_major_locator().set_params(integer=True)
        figures[title] = _staircases(axes, times, 1, total, styles)
        axes = new_axes(title := f"Performance profile: {goal}", "time, as a multiple of the fastest", "share of runs")
        figures[title] = _staircases(axes, ratios, 1 / total, 1, styles)
    return figures


def _time_to_best(run: Row) -> float | None:
    if not hits(run, "best_known"):
        return None
    times = (seconds for seconds, objective, _ in run["trace"] if hits(run | {"objective": objective}, "best_known"))
    return next(times, run["seconds"])


def _staircases(
    axes: Any, values: dict[str, list[float]], rise: float, top: float, styles: Mapping[str, Any]
) -> Figure:
    everything = [value for series in values.values() for value in series]
    start, end = min(everything) / 1.2, max(*everything, 6 * min(everything)) * 1.5
    lines = {}
    for method, series in values.items():
        heights = [rise * count for count in (*range(len(series) + 1), len(series))]
        (lines[method],) = axes.step([start, *sorted(series), end], heights, where="post", **styles[method])
    axes.set(xlim=(start, end), ylim=(-0.02 * top, 1.03 * top))
    return add_legend(axes, lines)
