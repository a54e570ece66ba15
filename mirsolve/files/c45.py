"""C4.5 `.data` files as the musk data uses them: bag, instance, features, then the label and a full stop."""

import re
from dataclasses import replace

from mirsolve.data.tables import Table
from mirsolve.files.delimited import read_delimited
from mirsolve.files.layout import Hints
from mirsolve.files.source import Source, as_utf8, load
from mirsolve.files.typed import with_declarations


def read_c45(source: Source, hints: Hints) -> Table:
    """Many plain tables are named .data too. Only full stops or a .names file mark one as C4.5."""
    table = read_delimited(source, hints)
    last = len(table.columns) - 1
    if table.header is not None or last < 3:
        return table
    labels = table.texts(last)
    table = replace(table, columns=[*table.columns[:last], labels.str.removesuffix(".")])
    attributes = _attributes(source, hints)
    ids = {"bag": 0, "instance": 1, "label": last}
    if len(attributes) != last:
        fractions = any(table.texts(column).str.fullmatch(r"-?\d*\.\d*").any() for column in (0, 1))
        return replace(table, defaults=ids if labels.str.endswith(".").all() and not fractions else {})
    kinds = list(attributes.values())
    starts_with_ids = not any(kind.startswith("continuous") for kind in kinds[:2])
    table = replace(
        table,
        header=[*attributes, "class"],
        defaults=ids if starts_with_ids else {},
        left_out={column: "declared ignore" for column, kind in enumerate(kinds) if kind in ("ignore", "label")},
        doubts={
            column: f"it is declared a {kind}" for column, kind in enumerate(kinds) if re.match("date$|time", kind)
        },
    )
    levels = {
        column: [level.strip() for level in kind.split(",")] if "," in kind else None
        for column, kind in enumerate(kinds)
        if "," in kind or kind.startswith("discrete")
    }
    return with_declarations(table, levels)


def _attributes(source: Source, hints: Hints) -> dict[str, str]:
    """Each attribute's declaration, by name, from the .names file beside the data."""
    path = source.unpacked_name.with_suffix(".names")
    if not path.is_file() or not path.stat().st_size:
        return {}
    text = re.sub(r"\|.*", "", "".join(as_utf8(load(path), hints.encoding).lines()))
    # A list of values goes on in the next line after a comma.
    entries = re.findall(r"(?m)^([^:\r\n]+):((?:,\s*|[^\r\n])*)", text)
    return {name.strip(): kind.strip().removesuffix(".").strip() for name, kind in entries}
