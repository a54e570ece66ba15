"""Weka's ARFF. In the relational form a row is a bag: its id, its instances in one quoted cell, and its labels.

SciPy's reader fails on string ids and on accents, and liac-arff has no relational attributes.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.data.tables import Table
from mirsolve.files.layout import Record, text_columns
from mirsolve.files.long_form import check_names
from mirsolve.files.source import Source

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

    @property
    def is_category(self) -> bool:
        return self.kind.startswith("{") and not set(re.findall(r"[^\s,{}'\"]+", self.kind)) <= {"0", "1"}


def read_arff(source: Source) -> Table:
    stripped = enumerate(map(str.strip, source.lines()), 1)
    lines = ((line, text) for line, text in stripped if text and not text.startswith("%"))
    attributes = _attributes(source, lines)
    relations = [place for place, attribute in enumerate(attributes) if attribute.members]
    if len(relations) > 1:
        raise InputError(f"{source.name} has {len(relations)} relational attributes. Keep the one that holds the bags.")
    flat = [member for attribute in attributes for member in attribute.members or [attribute]]
    defaults: dict[str, object] = {"categorical": [place for place, member in enumerate(flat) if member.is_category]}
    records: Iterator[Record] = ((line, _cells(source, line, text, len(attributes))) for line, text in lines)
    if relations:
        place, width = relations[0], len(attributes[relations[0]].members)
        records = _instances(source, records, place, width)
        outer = [column for column in range(len(flat)) if not place <= column < place + width]
        if place > 0:
            defaults["bag"] = outer.pop(0)
        defaults |= {"label": outer[0]} if len(outer) == 1 else {"ignore": outer}
    places, columns = text_columns(records, len(flat))
    names = [member.name for member in flat]
    return Table(source.name, names, columns, pd.Index(places, name="line"), decimal="point", defaults=defaults)


def write_arff(problem: Problem, path: Path) -> None:
    check_names(problem)
    ids = problem.instance_ids
    with open(path, "w", encoding="utf-8", newline="\n") as stream:
        stream.write(f"@relation mirsolve\n\n@attribute bag {{{','.join(map(_quote, problem.bag_ids))}}}\n")
        stream.write("@attribute instances relational\n" + ("" if ids is None else "  @attribute instance string\n"))
        stream.writelines(f"  @attribute {_quote(name)} numeric\n" for name in problem.feature_names)
        stream.write("@end instances\n@attribute label numeric\n\n@data\n")
        for bag, label, start, end in zip(
            problem.bag_ids, problem.labels.tolist(), problem.offsets[:-1], problem.offsets[1:], strict=True
        ):
            rows = [",".join(map(repr, row)) for row in problem.features[start:end].tolist()]
            if ids is not None:
                rows = [f"{_quote(name)},{row}" for name, row in zip(ids[start:end], rows, strict=True)]
            instances = _quote("\n".join(rows), always=True)
            stream.write(f"{_quote(bag)},{instances},{label!r}\n")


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
            current.append(_Attribute(_unquote(match[1]), match[2]))
            if match[2].lower().startswith("relational"):
                if current is not attributes:
                    raise source.error(line, "one relational attribute is inside another. Keep one level of bags.")
                current = current[-1].members
        elif keyword != "@relation":
            raise source.error(line, f"found {text[:60]!r}. Expected @attribute NAME TYPE, @end or @data.")
    raise InputError(f"{source.name} has no @data line. Add it, then one row for each bag.")


def _instances(source: Source, bags: Iterator[Record], place: int, width: int) -> Iterator[Record]:
    for line, cells in bags:
        rows = [row for row in cells[place].split("\n") if row.strip()]
        for row in rows or [",".join("?" * width)]:
            yield line, [*cells[:place], *_cells(source, line, row, width, "an instance"), *cells[place + 1 :]]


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
