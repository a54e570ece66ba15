"""C4.5 `.data` files as the musk data uses them: bag, instance, features, then the label and a full stop."""

import re
from dataclasses import replace
from pathlib import Path

from mirsolve.data.tables import Table
from mirsolve.files.delimited import read_delimited
from mirsolve.files.layout import Hints
from mirsolve.files.source import Source, as_utf8, load


def read_c45(source: Source, hints: Hints) -> Table:
    """Many plain tables are named .data too. Only full stops or a .names file mark one as C4.5."""
    table = read_delimited(source, hints)
    last = len(table.columns) - 1
    if table.header is not None or last < 3:
        return table
    labels = table.texts(last)
    attributes = _attributes(source)
    if len(attributes) == last:
        table = replace(table, header=[*attributes, "class"])
        starts_with_ids = not any(kind.startswith("continuous") for kind in list(attributes.values())[:2])
    else:
        fractions = any(table.texts(column).str.fullmatch(r"-?\d*\.\d*").any() for column in (0, 1))
        starts_with_ids = bool(labels.str.endswith(".").all()) and not fractions
    return replace(
        table,
        columns=[*table.columns[:last], labels.str.removesuffix(".")],
        defaults={"bag": 0, "instance": 1, "label": last} if starts_with_ids else {},
    )


def _attributes(source: Source) -> dict[str, str]:
    """Each attribute's declaration, by name, from the .names file beside the data."""
    path = Path(source.name.removesuffix(".gz")).with_suffix(".names")
    if not path.is_file() or not path.stat().st_size:
        return {}
    entries = (re.match(r"([^:|]+):([^|]*)", line) for line in as_utf8(load(path)).lines())
    return {entry[1].strip(): entry[2].strip() for entry in entries if entry}
