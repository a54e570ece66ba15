"""A result as text for people."""

from collections.abc import Iterable, Sequence
from typing import Any

from mirsolve.base.text import abridged, text_table
from mirsolve.engine.result import Result

SHOWN_COEFFICIENTS = 40
SHOWN_BAGS = 12
SHOWN_ALTERNATIVES = 3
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
    if result.ranges is not None:
        certain = sum(entry["certain"] is True for entry in result.assignment)
        everywhere = f"in all solutions within {100 * (result.within or 0):g}% of the optimum"
        facts.append(("certain", f"{certain:,} of {len(result.assignment):,} bags have the same primary {everywhere}"))
    if result.nodes:
        facts.append(("nodes", f"{result.nodes:,}"))
    facts.append(("time", f"{result.seconds:.3f} s ({result.method})"))
    parts = [text_table(facts, names=2)]
    if result.message:
        parts.append(result.message)
    if result.alternatives:
        parts.append(_not_unique(result))
    if result.coefficients is not None:
        parts.append(_coefficients(result, result.coefficients))
        header = ("bag", "primary", "prediction", "residual", "runner-up", "margin", "certain")
        entries, count = result.first_entries(SHOWN_BAGS)
        rows = [[*_in_words(entry).values()] for entry in entries]
        parts.append(abridged(header[: len(rows[0])], rows + [[]] * (count - len(rows)), SHOWN_BAGS, "bags", 2))
    return "\n\n".join(parts)


def _in_words(entry: dict[str, Any]) -> dict[str, Any]:
    words = {"margin": "tie"} if entry["margin"] == 0 else {}
    if "certain" in entry:
        words["certain"] = {True: "yes", False: "no", None: "undecided"}[entry["certain"]]
    return entry | words


def _not_unique(result: Result) -> str:
    count = len(result.alternatives)
    models = "Another model, which differs materially, does" if count == 1 else f"{count} other models do"
    rest = f" The first {SHOWN_ALTERNATIVES} are shown: use --json or -o for all." * (count > SHOWN_ALTERNATIVES)
    objectives = ", ".join(f"{other['objective']:.8g}" for other in result.alternatives[:SHOWN_ALTERNATIVES])
    return f"The answer is not unique. {models} about as well (objective {objectives}).{rest}"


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

    def add(titles: list[str], for_intercept: Sequence[object], for_features: Iterable[Sequence[object]]) -> None:
        header.extend(titles)
        cells = [*[for_intercept] * result.fit_intercept, *for_features]
        terms[:] = [[*term, *more] for term, more in zip(terms, cells, strict=True)]

    if result.ranges is not None:
        ranges = (["no limit" if end is None else end for end in result.ranges[name]] for name in coefficients)
        add(["range from", "to"], [None, None], ranges)
    if result.box is not None:
        add(["box from", "to"], [None, None], (result.box[name] for name in coefficients))
    for number, other in enumerate(result.alternatives[:SHOWN_ALTERNATIVES], 1):
        add([f"alternative {number}"], [other["intercept"]], ([other["coefficients"][name]] for name in coefficients))
    return abridged(header, terms, SHOWN_COEFFICIENTS, "coefficients", 1)
