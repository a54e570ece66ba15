"""Saying aloud what reading leaves out, or has had to assume."""

import logging
from collections.abc import Mapping
from typing import Any

from mirsolve.data.tables.table import listing

# Python prints a warning on standard error unless the program has set up logging.
LOG = logging.getLogger("mirsolve.reading")


def describe_left_out(left_out: Mapping[str, Any]) -> list[str]:
    """A phrase for the rows and bags, and one for the columns of each reason."""
    phrases = []
    if rows := left_out.get("rows"):
        bags = left_out.get("bags", [])
        whole = f", and with {'them' if rows > 1 else 'it'} {_counted(len(bags), 'bag')}: {listing(bags, 5)}"
        phrases.append(_counted(rows, "incomplete row") + (whole if bags else ""))
    columns = left_out.get("columns", {})
    for reason in dict.fromkeys(columns.values()):
        names = [name for name in columns if columns[name] == reason]
        phrases.append(f"{_counted(len(names), 'column')} ({reason}): {listing(names)}")
    return phrases


def announce(source: str, left_out: Mapping[str, Any]) -> None:
    if left_out:
        remedy = " To use such a column, name the features with --features." if "columns" in left_out else ""
        LOG.warning("%s: left out %s.%s", source, "; ".join(describe_left_out(left_out)), remedy)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
