"""A result as text for people."""

from collections.abc import Sequence

from mirsolve.base.text import abridged, text_table
from mirsolve.engine.result import Result

SHOWN_COEFFICIENTS = 40
SHOWN_BAGS = 12
LOSS_NAMES = {"l2": "mean squared error", "l1": "mean absolute error"}


def summary(result: Result) -> str:
    facts = [("status", f"{result.status} ({result.stop_reason})")]
    if result.objective is not None:
        facts += [
            ("objective", f"{result.objective:.8g} ({_objective_name(result)})"),
            ("lower bound", f"{result.lower_bound:.8g}"),
            ("gap", f"{result.gap:.3%}"),
        ]
    if result.unmatched_cost is not None and result.objective is not None:
        unmatched = sum(entry["instance"] is None for entry in result.assignment)
        facts.append(("unmatched", f"{unmatched:,} of {len(result.assignment):,} bags"))
    if result.box_bound is not None:
        facts.append(("bound in box", f"{result.box_bound:.8g} (a better model may lie outside the box below)"))
    facts.append(("time", f"{result.seconds:.3f} s ({result.method})"))
    parts = [text_table(facts, names=2)]
    if result.message:
        parts.append(result.message)
    if result.coefficients is not None:
        parts.append(_coefficients(result, result.coefficients))
        header = ("bag", "primary", "prediction", "residual", "runner-up", "margin")
        entries, count = result.first_entries(SHOWN_BAGS)
        rows = [[*(entry | {"margin": "tie"} if entry["margin"] == 0 else entry).values()] for entry in entries]
        parts.append(abridged(header, rows + [[]] * (count - len(rows)), SHOWN_BAGS, "bags", 2))
    return "\n\n".join(parts)


def _objective_name(result: Result) -> str:
    terms = {
        "weighted " * ("weight" in result.columns) + LOSS_NAMES[result.loss]: True,
        "costs": "cost" in result.columns,
        f"{result.unmatched_cost or 0:g} for no match": result.unmatched_cost is not None,
        f"ridge {result.ridge:g}": result.ridge > 0,
    }
    return " + ".join(name for name in terms if terms[name])


def _coefficients(result: Result, coefficients: dict[str, float]) -> str:
    header = ["feature", "coefficient"]
    terms: list[Sequence[object]] = [*[("(intercept)", result.intercept)] * result.fit_intercept, *coefficients.items()]
    if result.box is not None:
        header += ["box from", "to"]
        ranges = [[None, None]] * result.fit_intercept + [result.box[name] for name in coefficients]
        terms = [[*term, *ends] for term, ends in zip(terms, ranges, strict=True)]
    return abridged(header, terms, SHOWN_COEFFICIENTS, "coefficients", 1)
