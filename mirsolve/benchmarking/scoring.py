"""Each run against the others on its problem: gaps, primal integrals and conflicts."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import pandas as pd

from mirsolve.base.csv_writer import save_csv
from mirsolve.benchmarking.outcomes import Failure
from mirsolve.benchmarking.store import Row
from mirsolve.data.options import Options
from mirsolve.engine.run import StopReason, relative_gap

# A bound may pass a known solution by this share, or by an exact fit's loss, before it counts as a conflict.
ROUNDING = 1e-6
# An optimum counts as proven, and a solution as hitting it, within this gap, whatever gap the runs were given.
CLOSE = Options.gap
SCORES = (
    *("status", "objective", "lower_bound", "gap", "gap_to_optimum", "gap_to_best", "gap_to_bound", "absolute_gap"),
    *("seconds", "primal_integral", "accuracy", "optimum", "best_known", "best_bound"),
    *("consistent", "stop_reason", "message", "conflict"),
)
COLUMNS = (
    *("instance", "method", "seed", *SCORES, "family", "bags", "rows", "features", "model", "goal", "kind"),
    *("solver", "settings", "time_limit", "threads", "memory_limit", "grace", "peak_memory_mb", "added_memory_mb"),
    *("current", "problem", "run", "solution", "finished", "machine", "versions", "build"),
)
Key = TypeVar("Key", bound=Hashable)


def grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def score(rows: Sequence[Row]) -> list[Row]:
    """Copies of the rows, with every column present."""
    scored = [dict.fromkeys(COLUMNS) | row | {"gap": None} for row in rows]
    # A bound from before an upgrade may be one that the upgrade corrects, so it proves nothing about later runs.
    for runs in grouped(scored, lambda row: (row["problem"], row["build"])).values():
        _score_problem(runs)
    return scored


def _score_problem(runs: list[Row]) -> None:
    for run in runs:
        if run["status"] == Failure.INVALID:
            run["conflict"] = f"{run['method']} (seed {run['seed']}) failed verification. {run['message']}"
        elif run["stop_reason"] == StopReason.CONTRADICTED:
            run["conflict"] = f"{run['method']} (seed {run['seed']}) contradicted its own bound. {run['message']}"
    solved = [run for run in runs if run["objective"] is not None]
    if not solved:
        return
    leader = min(solved, key=lambda run: run["objective"])
    best, planted = leader["objective"], leader["planted_objective"]
    # No loss counts as zero unless a known solution with as much is exact to the precision of the data.
    zero = max(run["exact_fit"] for run in solved)
    known = best if planted is None else min(best, planted)
    witness = f"{leader['method']} found" if known == best else "the planted solution has"
    fitted = [run["method"] for run in solved if run["consistent"]]
    trusted = [0.0]
    for run in runs:
        claimant = f"{run['method']} (seed {run['seed']})"
        if run["status"] == "infeasible":
            run["conflict"] = f"{claimant} says infeasible, but {witness} {known:.10g}."
        elif run["consistent"] is False and fitted:
            run["conflict"] = f"{claimant} says inconsistent, but {fitted[0]} found a point that fits."
        elif (bound := run["lower_bound"] or 0.0) > known * (1 + ROUNDING) + zero:
            claim = (
                f"calls {run['objective']:.10g} optimal"
                if run["status"] == "optimal"
                else f"has the bound {bound:.10g}"
            )
            run["conflict"] = f"{claimant} {claim}, but {witness} {known:.10g}."
        else:
            trusted.append(min(bound, known))
    best_bound = max(trusted)
    optimum = known if known - best_bound <= max(CLOSE * known, zero) else None
    reference = best if optimum is None else optimum
    for run in runs:
        run.update(exact_fit=zero, best_known=best, best_bound=best_bound, optimum=optimum)
    for run in solved:
        objective = run["objective"]
        run.update(
            gap=relative_gap(objective, run["lower_bound"], objective <= zero),
            gap_to_optimum=None if optimum is None else relative_gap(objective, optimum, objective <= zero),
            gap_to_best=relative_gap(objective, best, objective <= zero),
            gap_to_bound=relative_gap(objective, best_bound, objective <= zero),
            absolute_gap=objective - reference,
            primal_integral=_primal_integral(run, reference, zero),
        )


def _primal_integral(run: Row, reference: float, zero: float) -> float:
    """The gap to the reference, integrated up to the time limit. It is 1 until the first solution."""
    horizon = run["time_limit"] if math.isfinite(run["time_limit"]) else run["seconds"]
    area, since, gap = 0.0, 0.0, 1.0
    for seconds, objective, _ in [*run["trace"], (run["seconds"], run["objective"], None)]:
        area += gap * (min(seconds, horizon) - since)
        since, gap = min(seconds, horizon), max(relative_gap(objective, reference, objective <= zero), 0.0)
    return area + gap * (horizon - since)


def hits(run: Row, reference: str) -> bool:
    """Whether the run's objective meets the value in the column `reference`."""
    objective = run["objective"]
    return objective is not None and objective - run[reference] <= max(CLOSE * objective, run["exact_fit"])


def problem_label(row: Row) -> str:
    goal = " ".join(filter(None, [row["model"] != "linear" and row["model"], row["goal"]]))
    return f"{row['instance']} ({goal})" if goal else row["instance"]


def conflicts(rows: Sequence[Row]) -> list[str]:
    """Those among the runs of an outdated build are left to the column `conflict`."""
    builds = {row["build"] for row in rows if row["current"] is not False}
    return [f"{problem_label(row)}: {row['conflict']}" for row in rows if row["conflict"] and row["build"] in builds]


def save_rows(rows: Sequence[Row], columns: Sequence[str], path: Path) -> None:
    save_csv({column: [row[column] for row in rows] for column in columns}, path)


def as_frame(rows: Sequence[Row], columns: Sequence[str]) -> pd.DataFrame:
    numbers = {column: float for column in SCORES[1 : SCORES.index("consistent")] if column in columns}
    return pd.DataFrame(rows, columns=list(columns)).astype(numbers)
