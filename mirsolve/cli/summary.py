"""A result as text for people."""

from collections.abc import Sequence

from mirsolve.engine.result import Result

SHOWN_COEFFICIENTS = 40
SHOWN_BAGS = 12
LOSS_NAMES = {"l2": "mean squared error", "l1": "mean absolute error"}


def table(rows: Sequence[Sequence[object]], names: int = 1) -> str:
    """Columns of text, the first `names` flush left. Control characters in users' text are shown escaped."""
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(widths[k]) if k < names else cell.rjust(widths[k]) for k, cell in enumerate(row)).rstrip()
        for row in cells
    )


def _cell(value: object) -> str:
    text = "-" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)


def summary(result: Result) -> str:
    facts = [("status", f"{result.status} ({result.stop_reason})")]
    if result.objective is not None:
        facts += [
            ("objective", f"{result.objective:.8g} ({LOSS_NAMES[result.loss]})"),
            ("lower bound", f"{result.lower_bound:.8g}"),
            ("gap", f"{result.gap:.3%}"),
        ]
    if result.box_bound is not None:
        facts.append(("bound in box", f"{result.box_bound:.8g} (a better model may lie outside the box below)"))
    facts.append(("time", f"{result.seconds:.3f} s ({result.method})"))
    parts = [table(facts, names=2)]
    if result.message:
        parts.append(result.message)
    if result.coefficients is not None:
        parts.append(_coefficients(result, result.coefficients))
        header = ("bag", "primary", "prediction", "residual", "runner-up", "margin")
        parts.append(abridged(header, [tuple(entry.values()) for entry in result.assignment], SHOWN_BAGS, "bags", 2))
    return "\n\n".join(parts)


def _coefficients(result: Result, coefficients: dict[str, float]) -> str:
    header = ["feature", "coefficient"]
    terms: list[Sequence[object]] = [*[("(intercept)", result.intercept)] * result.fit_intercept, *coefficients.items()]
    if result.box is not None:
        header += ["box from", "to"]
        ranges = [[None, None]] * result.fit_intercept + [result.box[name] for name in coefficients]
        terms = [[*term, *ends] for term, ends in zip(terms, ranges, strict=True)]
    return abridged(header, terms, SHOWN_COEFFICIENTS, "coefficients", 1)


def abridged(header: Sequence[str], rows: Sequence[Sequence[object]], shown: int, kind: str, names: int) -> str:
    rest = f"\n... and {len(rows) - shown:,} more {kind}: use --json or -o for all." if len(rows) > shown else ""
    return table([header, *rows[:shown]], names) + rest
