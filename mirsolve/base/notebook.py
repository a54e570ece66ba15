"""What a notebook shows for a problem, a result or a model. Users' text stays text."""

from collections.abc import Mapping, Sequence
from html import escape

from mirsolve.base.text import cell_text


def html_summary(
    title: str, facts: Mapping[str, object], header: Sequence[str], rows: Sequence[Sequence[object]], shown: int = 12
) -> str:
    """A title, a line of facts without those that are None, and the first `shown` rows of a table."""
    line = ", ".join(f"{name} {cell_text(value)}" for name, value in facts.items() if value is not None)
    table = f"<table><thead>{_row(header, 'th')}</thead><tbody>{''.join(map(_row, rows[:shown]))}</tbody></table>"
    rest = f"<p>and {len(rows) - shown:,} more</p>" if len(rows) > shown else ""
    # The classes keep MathJax from typesetting a name with dollar signs.
    start = f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(title)}</b>: {escape(line)}</p>'
    return f"{start}{table if rows else ''}{rest}</div>"


def _row(cells: Sequence[object], tag: str = "td") -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell_text(cell))}</{tag}>" for cell in cells) + "</tr>"
