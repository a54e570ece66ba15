"""Tables as text for people. Users' text stays text, and wide characters keep the columns straight."""

from collections.abc import Sequence

from tabulate import tabulate


def text_table(rows: Sequence[Sequence[object]], names: int = 1) -> str:
    """Columns of text, the first `names` flush left. None is a dash, and a float has six digits."""
    cells = [[cell_text(value) for value in row] for row in rows]
    sides = ["left"] * names + ["right"] * (len(cells[0]) - names) if cells else []
    return tabulate(cells, tablefmt="plain", colalign=sides, disable_numparse=True, preserve_whitespace=True)


def abridged(header: Sequence[str], rows: Sequence[Sequence[object]], shown: int, kind: str, names: int) -> str:
    """The header, the first `shown` rows, and a count of the others."""
    rest = f"\n... and {len(rows) - shown:,} more {kind}: use --json or -o for all." if len(rows) > shown else ""
    return text_table([header, *rows[:shown]], names) + rest


def cell_text(value: object) -> str:
    """Control characters, which a terminal would obey, are shown escaped."""
    text = "-" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)
