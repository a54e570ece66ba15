"""Weka's ARFF. In the relational form a row is a bag: its id, its instances in one quoted cell, and its labels.

SciPy's reader fails on string ids and on accents, and liac-arff has no relational attributes.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa

from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table
from mirsolve.data.tables.table import ROLE_MARK, tidy_text
from mirsolve.files.layout import Record
from mirsolve.files.long_form import check_names
from mirsolve.files.source import Source
from mirsolve.files.typed import with_declarations

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_CELL = re.compile(rf"""[ ]*+({_QUOTED}|[^,\t'"%][^,\t%]*+|)[ ]*+(\t*,\t*|\t+|%.*|$)""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_ESCAPED = str.maketrans({"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t", "%": "\\%"})


@dataclass
class _Attribute:
    name: str
    kind: str
    members: list["_Attribute"] = field(default_factory=list)

    def levels(self) -> list[str]:
        return [_unquote(level.strip()) for level in re.findall(rf"\s*({_QUOTED}|[^,]+)", self.kind.strip("{} \t"))]


def read_arff(source: Source) -> Table:
    stripped = enumerate(map(str.strip, source.lines()), 1)
    lines = ((line, text) for line, text in stripped if text and not text.startswith("%"))
    attributes = _attributes(source, lines)
    relations = [place for place, attribute in enumerate(attributes) if attribute.members]
    if len(relations) > 1:
        raise InputError(f"{source.name} has {len(relations)} relational attributes. Keep the one that holds the bags.")
    flat = [member for attribute in attributes for member in attribute.members or [attribute]]
    defaults: dict[str, object] = {}
    weights: dict[int, str] = {}
    records: Iterator[Record] = (
        (line, _cells(source, line, _without_weight(text, line, weights), len(attributes))) for line, text in lines
    )
    if relations:
        place, width = relations[0], len(attributes[relations[0]].members)
        records = _instances(source, records, place, width)
        outer = [column for column in range(len(flat)) if not place <= column < place + width]
        if place > 0:
            defaults["bag"] = outer.pop(0)
        defaults |= {"label": outer[0]} if len(outer) == 1 else {"labels": outer}
    places, columns = _columns(records, len(flat))
    names = [member.name for member in flat]
    if relations and "bag" not in defaults and "bag" not in map(str.lower, names):
        defaults["bag"] = len(names)
        names, columns = [*names, "bag"], [*columns, pd.Series(pd.factorize(places)[0] + 1)]
    if weights:
        defaults["weight"] = len(names)
        names, columns = (
            [*names, f"{ROLE_MARK}weight"],
            [*columns, pd.Series(places.map(weights).fillna("1"), dtype="str")],
        )
    defaults["ignore"] = range(len(flat), len(names))
    kinds = [member.kind.lower() for member in flat]
    dates = {column: "it is declared a date" for column, kind in enumerate(kinds) if kind.startswith("date")}
    table = Table(source.name, names, columns, places, decimal="point", defaults=defaults, doubts=dates)
    levels = {column: flat[column].levels() for column, kind in enumerate(kinds) if kind.startswith("{")}
    texts = [column for column, kind in enumerate(kinds) if kind.startswith("string")]
    return with_declarations(table, {**levels, **dict.fromkeys(texts)})


def write_arff(problem: Problem, path: Path) -> None:
    check_names(problem)
    if unheld := [role for role in problem.extra_columns if role != "weight"]:
        raise InputError(f"ARFF cannot hold the {unheld[0]} column. Write .csv, .parquet, .json or .npz.")
    weights = [""] * problem.n_bags if problem.weights is None else [f",{{{w!r}}}" for w in problem.weights.tolist()]
    ids = problem.instance_ids
    with open(path, "w", encoding="utf-8", newline="\n") as stream:
        stream.write(f"@relation mirsolve\n\n@attribute bag {{{','.join(map(_quote, problem.bag_ids))}}}\n")
        stream.write("@attribute instances relational\n" + ("" if ids is None else "  @attribute instance string\n"))
        stream.writelines(f"  @attribute {_quote(name)} numeric\n" for name in problem.feature_names)
        stream.write("@end instances\n@attribute label numeric\n\n@data\n")
        for bag, label, weight, start, end in zip(
            problem.bag_ids, problem.labels.tolist(), weights, problem.offsets[:-1], problem.offsets[1:], strict=True
        ):
            rows = [",".join(map(repr, row)) for row in problem.features[start:end].tolist()]
            if ids is not None:
                rows = [f"{_quote(name)},{row}" for name, row in zip(ids[start:end], rows, strict=True)]
            instances = _quote("\n".join(rows), always=True)
            stream.write(f"{_quote(bag)},{instances},{label!r}{weight}\n")


def _attributes(source: Source, lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    current = attributes
    for line, text in lines:
        keyword = text.split()[0].lower()
        if keyword == "@data":
            if current is not attributes:
                raise source.error(line, f"the relational attribute is still open. Add: @end {attributes[-1].name}")
            return attributes
        if keyword == "@end":
            current = attributes
        elif match := _ATTRIBUTE.match(text):
            current.append(_Attribute(_unquote(match[1]), re.sub(r"(?<=\})\s*%.*", "", match[2])))
            if match[2].lower().startswith("relational"):
                if current is not attributes:
                    raise source.error(line, "one relational attribute is inside another. Keep one level of bags.")
                current = current[-1].members
        elif keyword != "@relation":
            raise source.error(line, f"found {text[:60]!r}. Expected @attribute NAME TYPE, @end or @data.")
    raise InputError(f"{source.name} has no @data line. Add it, then one row for each bag.")


def _instances(source: Source, bags: Iterator[Record], place: int, width: int) -> Iterator[Record]:
    first_lines: dict[str, int] = {}
    for line, cells in bags:
        if place > 0 and cells[0] and (first := first_lines.setdefault(tidy_text(cells[0]), line)) != line:
            raise source.error(line, f"bag {cells[0]!r} is on line {first} too. Give each row an id of its own.")
        rows = [row for row in cells[place].split("\n") if row.strip()]
        for row in rows or [",".join("?" * width)]:
            yield line, [*cells[:place], *_cells(source, line, row, width, "an instance"), *cells[place + 1 :]]


def _without_weight(text: str, line: int, weights: dict[int, str]) -> str:
    """Weka ends a row with its weight in braces, unless that is 1."""
    start = text.rfind("{")
    if start > 0 and (found := re.fullmatch(r"\{\s*([-+.\w]+)\s*\}\s*(%[^'\"]*)?", text[start:])):
        weights[line] = found[1]
        return text[:start].rstrip().removesuffix(",")
    return text


def _columns(records: Iterator[Record], width: int) -> tuple[pd.Index, list[pd.Series]]:
    """The line numbers and the columns, gathered in batches so that few cells are Python objects at once."""
    lines: list[int] = []
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(records, 4096)):
        lines += [line for line, _ in batch]
        for column, texts in zip(chunks, zip(*(cells for _, cells in batch), strict=True), strict=True):
            column.append(pa.array(texts, pa.large_string()))
    columns = [pd.Series(pa.chunked_array(column, pa.large_string()), dtype="str") for column in chunks]
    return pd.Index(lines, name="line"), columns


def _cells(source: Source, line: int, text: str, width: int, what: str = "the row") -> list[str]:
    if text.startswith("{"):
        raise source.error(line, "sparse ARFF rows are not read. Convert them with Weka's SparseToNonSparse filter.")
    if not re.search(r"""['"%\t?]""", text):
        cells = text.split(",")
    else:
        cells, position = [], 0
        while True:
            match = _CELL.match(text, position)
            if not match:
                raise source.error(line, f"a quote is out of place at {text[position:][:30]!r}. Close or remove it.")
            cells.append("" if match[1].strip() == "?" else _unquote(match[1]))
            position = match.end()
            if not match[2] or match[2].startswith("%"):
                break
    if len(cells) != width:
        raise source.error(
            line, f"{what} has {len(cells)} values for {width} attributes. Give one each, or ? for none."
        )
    return cells


def _unquote(text: str) -> str:
    if text[:1] not in ("'", '"'):
        return text
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1])


def _quote(text: str, always: bool = False) -> str:
    return text if not always and re.fullmatch(r"[\w.+-]+", text, re.ASCII) else f"'{text.translate(_ESCAPED)}'"
