"""Finding the table in rows of cells: below any title, with or without a header. For text files and worksheets."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import pandas as pd
import pyarrow as pa

from mirsolve.base.errors import InputError
from mirsolve.data.tables.numbers import is_number
from mirsolve.data.tables.table import tidy_text
from mirsolve.files.source import empty_error

# A line number and the cells that start on that line.
Record = tuple[int, list[str]]

# The header is looked for in this many rows.
HEAD_ROWS = 100


@dataclass(frozen=True)
class Hints:
    """What the user's options say about the layout.

    `names` are the bag and label columns' names in lower case: a row that holds them is the header.
    """

    names: frozenset[str] = frozenset(("bag", "label"))
    header: bool | None = None
    sheet: str | None = None


def trimmed(cells: Sequence[str]) -> list[str]:
    """The cells without surrounding space, and without the empty ones at the end."""
    kept = [cell.strip() for cell in cells]
    while kept and not kept[-1]:
        kept.pop()
    return kept


def is_remark(cells: Sequence[str]) -> bool:
    """Whether a row is blank, or a comment. A bag may be called #1, so a comment has no other cell."""
    if not cells:
        return True
    first = cells[0].strip()
    return (not first or first.startswith("#")) and not any(map(str.strip, cells[1:]))


def header_names(cells: Sequence[str], spaced: bool = False) -> list[str]:
    """A header's names, without the comment sign that numpy.savetxt puts before them."""
    names = trimmed(cells)
    if spaced and names[:1] == ["#"]:
        return names[1:]
    return [names[0].removeprefix("# "), *names[1:]] if names else names


def holds_names(cells: Sequence[str], hints: Hints) -> bool:
    return bool(hints.names) and hints.names <= {tidy_text(name).lower() for name in header_names(cells)}


def usual_width(records: Sequence[Record]) -> int:
    widths = Counter(len(trimmed(cells)) for _, cells in records)
    # Rows are more often cut short than too long, and titles are short.
    return max(widths, key=lambda width: (widths[width] * width, width), default=0)


def text_columns(records: Iterator[Record], width: int) -> tuple[list[int], list[pd.Series]]:
    """The line numbers and the columns, gathered in batches so that few cells are Python objects at once."""
    lines: list[int] = []
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(records, 4096)):
        lines += [line for line, _ in batch]
        for column, texts in zip_longest(chunks, zip_longest(*(cells for _, cells in batch))):
            column.append(pa.array(texts or [None] * len(batch), pa.large_string()))
    return lines, [pd.Series(pa.chunked_array(column, pa.large_string()), dtype="str") for column in chunks]


def too_long(place: str, cells: Sequence[str], width: int) -> InputError:
    return InputError(
        f"{place}: the row has {len(cells)} cells but the table has {width} columns; the last is "
        f"{cells[-1][:60]!r}. Remove the extra cell, name its column, or quote text that holds the separator."
    )


def locate(source: str, head: Sequence[Record], hints: Hints) -> tuple[Record | None, int]:
    """The header, if there is one, and the number of rows of `head` that come before the data."""
    if not head:
        raise empty_error(source)
    width = usual_width(head)
    rows = [trimmed(cells) for _, cells in head]
    if hints.header is not False:
        named = [place for place, cells in enumerate(rows) if holds_names(cells, hints)]
        if named:
            # A title may mention the names too, but is seldom as wide as the table.
            place = min(named, key=lambda place: abs(len(header_names(rows[place], spaced=True)) - width))
            return head[place], place + 1

    wide = [place for place, cells in enumerate(rows) if not _is_title(cells, width)] or [0]
    if hints.header is not None:
        return (head[wide[0]], wide[0] + 1) if hints.header else (None, wide[0])
    start = next((place for place in wide if any(map(_is_value, rows[place]))), len(rows))
    if above := [place for place in wide if place < start]:
        place = next((place for place in above if len(rows[place]) == width), above[-1])
        return head[place], place + 1
    first = [cell for cell in rows[start] if cell]
    if len(first) > 2 and first == [str(number) for number in range(len(first))]:
        raise InputError(
            f"{source}, line {head[start][0]}: 0, 1, 2, ... may be data, or the column numbers that pandas writes. "
            "Say which with --header or --no-header."
        )
    if _names_among_numbers(rows[start:]):
        return head[start], start + 1
    return None, start


def _is_title(cells: Sequence[str], width: int) -> bool:
    filled = [cell for cell in cells if cell]
    if all(map(_is_value, filled)):
        return False
    if re.match(r"#(\s|$)|[|%]", filled[0]) and any(map(_is_value, filled)):
        return True
    return len(filled) <= width / 2 and len(cells) < width if width > 1 else len(filled) > 1


def _is_value(cell: str) -> bool:
    return cell in ("NA", "NaN", "nan", "?") or is_number(cell)


def _names_among_numbers(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row is a header although some names are numbers, as in: sample, yield, 400, 410."""
    if len(rows) < 2:
        return False
    over_numbers = [
        name
        for column, name in enumerate(rows[0])
        if name and not _is_value(name) and all(column < len(row) and is_number(row[column]) for row in rows[1:])
    ]
    # A single word above numbers may as well be a stray in the first row of data.
    return len(over_numbers) > 1
