"""The tables of a report, as text."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from mirsolve.benchmarking.outcomes import FAILURES
from mirsolve.benchmarking.scoring import grouped, hits, problem_label
from mirsolve.benchmarking.store import Row

SHIFT_SECONDS = 1.0
MOST_LISTED = 2000


class ReportTable(NamedTuple):
    """The first `names` columns hold names, and the others numbers."""

    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int = 1


def by_method(rows: Iterable[Row]) -> dict[str, list[Row]]:
    return grouped(rows, lambda row: row["method"])


def is_solved(run: Row) -> bool:
    return run["status"] in ("optimal", "infeasible") and not run["conflict"]


def shifted_geometric_mean(values: Iterable[float], shift: float = SHIFT_SECONDS) -> float:
    return shift * math.expm1(fmean(math.log1p(value / shift) for value in values))


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:,.0f}" if 10**digits <= value < 1e9 else f"{value:.{digits}g}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def _mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def _count(runs: list[Row], test: Callable[[Row], bool]) -> str:
    return f"{sum(map(test, runs)):,}"


def _hit_rate(runs: list[Row], reference: str) -> str:
    judged = [hits(run, reference) for run in runs if run[reference] is not None]
    return f"{sum(judged):,} of {len(judged):,}" if judged else "-"


def _mean_gap(runs: list[Row]) -> str:
    """To the proven optimum, else to the best known value. A run with no solution counts as 100%."""
    gaps = (
        run["gap_to_best" if run["optimum"] is None else "gap_to_optimum"]
        for run in runs
        if run["best_known"] is not None
    )
    return percent(_mean(1.0 if gap is None else gap for gap in gaps))


def _proofs(rows: list[Row]) -> ReportTable:
    methods = by_method(row for row in rows if row["kind"] == "exact")
    note = (
        f"Solved means proved optimal or infeasible. The mean is geometric, shifted by {SHIFT_SECONDS:g} s, and counts "
        "an unsolved run at its time limit."
    )
    if len({frozenset(run["problem"] for run in runs) for runs in methods.values()}) > 1:
        note += " The methods ran on different problems, so their means cannot be compared."
    header = ("method", "runs", "solved", "only in a box", "failed", "mean time (s)", "most memory added (MB)")
    lines = [
        (
            method,
            f"{len(runs):,}",
            _count(runs, is_solved),
            _count(runs, lambda run: run["status"] == "optimal_in_box"),
            _count(runs, lambda run: run["status"] in FAILURES),
            number(shifted_geometric_mean(run["seconds" if is_solved(run) else "time_limit"] for run in runs)),
            number(max(run["added_memory_mb"] or 0.0 for run in runs)),
        )
        for method, runs in methods.items()
    ]
    return ReportTable("Proofs", note, header, lines)


def _solutions(rows: list[Row]) -> ReportTable:
    note = (
        "A hit is within 0.01%. The gap is to the proven optimum, else to the best known value, and is 100% without a "
        "solution. The primal integral is that gap integrated up to the time limit. Accuracy is the share of planted "
        "primaries found. Figures are means over the runs."
    )
    header = ("method", "hits optimum", "hits best known", "gap", "primal integral (s)", "time (s)", "accuracy")
    lines = [
        (
            method,
            _hit_rate(runs, "optimum"),
            _hit_rate(runs, "best_known"),
            _mean_gap(runs),
            number(_mean(map(_integral, runs))),
            number(_mean(run["seconds"] for run in runs)),
            percent(_mean(run["accuracy"] for run in runs)),
        )
        for method, runs in by_method(rows).items()
    ]
    return ReportTable("Solutions", note, header, lines)


def _integral(run: Row) -> float | None:
    return run["time_limit"] if run["objective"] is None and run["best_known"] is not None else run["primal_integral"]


def _by_family(title: str, note: str, rows: list[Row], cell: Callable[[list[Row]], str]) -> ReportTable:
    families = list(dict.fromkeys(row["family"] for row in rows))
    cells = grouped(rows, lambda row: (row["method"], row["family"]))
    lines = [(method, *(cell(cells.get((method, each), [])) for each in families)) for method in by_method(rows)]
    return ReportTable(title, note, ("method", *families), lines)


def _listing(title: str, header: Sequence[str], lines: list[Sequence[str]], names: int) -> ReportTable:
    note = f"The first {MOST_LISTED:,} of {len(lines):,}; runs.csv has all." if len(lines) > MOST_LISTED else ""
    return ReportTable(title, note, header, lines[:MOST_LISTED], names)


def summary_tables(rows: list[Row]) -> list[ReportTable]:
    gaps = _by_family("Gap by family", "The mean gap, as above.", rows, _mean_gap)
    misses = _by_family(
        "Absolute gap by family, where the optimum is 0",
        "Any miss of an exact fit is a gap of 100%, so this gives the mean objective.",
        [row for row in rows if row["objective"] is not None and _fits_exactly(row)],
        lambda runs: number(_mean(0.0 if hits(run, "optimum") else run["absolute_gap"] for run in runs)),
    )
    return [table for table in (_proofs(rows), _solutions(rows), gaps, misses) if table.rows]


def _fits_exactly(run: Row) -> bool:
    return run["optimum"] is not None and run["optimum"] <= run["exact_fit"]


def failure_table(rows: list[Row]) -> ReportTable:
    lines: list[Sequence[str]] = [
        (problem_label(row), row["method"], str(row["seed"]), row["status"], row["message"])
        for row in rows
        if row["status"] in FAILURES
    ]
    return _listing("Failed runs", ("problem", "method", "seed", "status", "message"), lines, 5)


def run_table(rows: list[Row]) -> ReportTable:
    header = ("problem", "method", "status", "seed", "objective", "bound", "gap to best", "absolute gap", "time (s)")
    lines: list[Sequence[str]] = [
        (
            *(problem_label(row), row["method"], row["status"], str(row["seed"])),
            *(number(row["objective"], 6), number(row["lower_bound"], 6), percent(row["gap_to_best"])),
            *(number(row["absolute_gap"]), number(row["seconds"])),
        )
        for runs in grouped(rows, problem_label).values()
        for row in runs
    ]
    return _listing("Runs", header, lines, 3)


def comparison_table(rows: list[Row]) -> ReportTable:
    """The runs on one problem."""
    truth_known = any(row["accuracy"] is not None for row in rows)
    header = ("method", "status", "objective", "bound", "gap to optimum", "to best", "to bound", "absolute", "time (s)")
    lines = [
        (
            *(row["method"], row["status"], number(row["objective"], 6), number(row["lower_bound"], 6)),
            *(percent(row[f"gap_to_{reference}"]) for reference in ("optimum", "best", "bound")),
            *(number(row["absolute_gap"]), "-" if row["seconds"] is None else f"{row['seconds']:.3f}"),
            *[percent(row["accuracy"])] * truth_known,
        )
        for row in rows
    ]
    if not rows or rows[0]["best_known"] is None:
        note = "No method found a solution."
    elif rows[0]["optimum"] is None:
        best, bound = rows[0]["best_known"], rows[0]["best_bound"]
        note = (
            f"The optimum is not proven: it lies between the best bound, {bound:.8g}, and the best value, {best:.8g}."
        )
    else:
        note = f"The optimum is proven: {rows[0]['optimum']:.8g}."
    if verdicts := {row["consistent"] for row in rows if not row["conflict"]} - {None}:
        note += " A point reproduces every label." if True in verdicts else " No point reproduces every label."
    return ReportTable("Comparison", note, (*header, *["accuracy"] * truth_known), lines, 2)
