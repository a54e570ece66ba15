"""Finding the table in rows of cells: below any title, with or without a header. For text files and worksheets."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mirsolve.base.errors import InputError, bad_option
from mirsolve.data.tables.numbers import is_number
from mirsolve.data.tables.table import ROLE_MARK, listing, tidy_text
from mirsolve.files.source import empty_error

# A line number and the cells that start on that line.
Record = tuple[int, list[str]]

# The header is looked for in this many rows.
HEAD_ROWS = 100
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Hints:
    """What the user's options say about the layout.

    `names` are the bag and label columns' names in lower case: a row that holds them is the header.
    """

    names: frozenset[str] = frozenset(("bag", "label"))
    header: bool | None = None
    sheet: str | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    orientation: str | None = None

    def __post_init__(self) -> None:
        choices = {"header": (True, False), "decimal": ("point", "comma"), "orientation": ("rows", "columns")}
        for name, allowed in choices.items():
            if getattr(self, name) not in (None, *allowed):
                raise bad_option(name, getattr(self, name), " or ".join(map(repr, allowed)))
        if not isinstance(self.sheet, str | None):
            raise bad_option("sheet", self.sheet, "a name")
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(str(self.separator).lower(), self.separator)
            if not isinstance(separator, str) or not re.fullmatch(r"[\x01-\x7f](?<![\"\r\n])", separator):
                raise bad_option("separator", self.separator, "one ASCII character, 'tab' or 'space'")
            object.__setattr__(self, "separator", separator)
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError):
            raise bad_option("encoding", self.encoding, "an encoding that Python knows, such as cp1250") from None


def choose_part(source: str, parts: Sequence[str], wanted: str | None, noun: str) -> str:
    """The sheet, file or data frame that --sheet names, or else the only one."""
    if not parts:
        raise InputError(f"{source} holds no {noun}. Save the table as one.")
    if wanted is not None:
        matches = [part for part in parts if wanted.lower() in (part.lower(), part.rpartition("/")[2].lower())]
        if not matches:
            raise InputError(f"{source} has no {noun} {wanted!r}. Choose among {listing(parts)}.")
        parts = [wanted] if wanted in matches else matches
    if len(parts) > 1:
        raise InputError(f"{source} has several {noun}s with data. Choose among {listing(parts)} with --sheet.")
    return parts[0]


def trimmed(cells: Sequence[str]) -> list[str]:
    """The cells without surrounding space, and without the empty ones at the end."""
    kept = list(map(str.strip, cells))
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
    # Most rows hold no such text at all, which one search shows.
    text = tidy_text("\t".join(cells)).lower()
    if not all(name in text for name in hints.names):
        return False
    names = {tidy_text(name).lower().removeprefix(ROLE_MARK) for name in header_names(cells)}
    return bool(hints.names) and hints.names <= names


def usual_width(records: Sequence[Record]) -> int:
    widths = Counter(len(trimmed(cells)) for _, cells in records)
    # Rows are more often cut short than too long, and titles are short.
    return max(widths, key=lambda width: (widths[width] * width, width), default=0)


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
