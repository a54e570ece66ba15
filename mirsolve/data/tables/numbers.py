"""Numbers as people and spreadsheets spell them. One with two readings is refused unless the table settles it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import product
from numbers import Number
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mirsolve.base.arrays import Flags, Floats
from mirsolve.data.tables.table import Table, is_text

_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_MARKS = {"point": ".", "comma": ","}


def _spelling(mark: str, group: str) -> str:
    # Indian grouping puts two digits in all groups but the last.
    whole = (
        rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+|[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}})"
    )
    return rf"[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"


_SPELLINGS = {"point": _spelling(".", ","), "comma": _spelling(",", ".")}
_NUMBER = f"(?:{_SPELLINGS['point']}|{_SPELLINGS['comma']})"
MISSING = r"(?i:|na|n/a|n\.a\.|[+-]?nan|null|none|<na>|#n/a|\\n|#null!|\?|-+|\.[a-z]?|\x{2013}|\x{2014})"
_INFINITE = re.compile(r"[+-]?(inf(inity)?|∞)", re.IGNORECASE)
_UNIT = re.compile("[%$€£¥₹]")
_SPACED = re.compile(r"[+-]?[1-9][0-9]{0,2}([\s'\u2019][0-9]{3})+([.,][0-9]*)?")
# Mistyped numbers, quantities with units, dates and times: as levels of a category they would be a silent misread.
_NUMERIC_LOOK = (
    r"(?:[~=≈±] ?)?[-+]?[0-9.,'/ ]*[0-9][0-9.,'/ ]*(?:[eE][+-]?[0-9]*| [^0-9 ]{1,6}|[kKMmcµn]?[gmlLs]|[kKh]|°.?)?"
    r"|[-+]?[0-9]*[.,][0-9]+.{1,6}|[0-9]+-[0-9A-Za-z]+-[0-9]+.*|.*[0-9]:[0-9][0-9].*|#[A-Z/0]+[!?]|.* [12][0-9]{3}"
)
# Among numbers, <5 is a censored measurement. Among other such bands it is a level.
_BOUND = r"(?:[<>]=?|[≤≥]) ?[-+]?[0-9.,]+.{0,7}"
_ADVICE = "Correct it, or remove the row."
_SAMPLE = 32
_TO_FLOATS = pc.CastOptions(pa.float64())


class Plain(NamedTuple):
    mark: str
    values: Floats


def is_number(text: str) -> bool:
    return bool(re.fullmatch(_NUMBER, text) or re.fullmatch(_NUMBER, _respell(text.strip())))


def plain_numbers(texts: pd.Series) -> Plain | None:
    """The values of a column that is spelt as programs spell numbers, with one decimal mark and no other sign."""
    cells = _arrow_text(texts)
    for mark, padded in product(_MARKS, (False, True)):
        with suppress(pa.ArrowInvalid):
            # A cast that fails is slow, so the first cells go ahead.
            _cast(cells[:_SAMPLE], mark, padded)
            return Plain(mark, _cast(cells, mark, padded))
    return None


def holds_numbers(texts: pd.Series) -> bool:
    """Whether a column of text is meant as numbers, so that any word in it is a stray."""
    counts = texts.value_counts(sort=False)
    values = counts.index.to_series()
    present = ~values.str.fullmatch(MISSING).to_numpy(dtype=bool)
    numeric = values.str.fullmatch(f"{_NUMBER}|{_NUMERIC_LOOK}").to_numpy(dtype=bool, copy=True)
    # A sample decides for a column with very many different words.
    for place in np.flatnonzero(present & ~numeric)[:2000]:
        numeric[place] = is_number(values.iloc[place])
    if values.str.fullmatch(_NUMBER).any():
        numeric |= values.str.fullmatch(_BOUND).to_numpy(dtype=bool)
    words = present & ~numeric
    return bool(counts[numeric].sum() >= counts[words].sum() or numeric.sum() >= words.sum())


def read_numbers(
    table: Table, columns: Iterable[int], plain: Mapping[int, Plain], advice: Mapping[int, str]
) -> dict[int, Floats]:
    """Read columns of text together, since one may show which decimal mark the others use. Missing cells give NaN."""
    spelt = {column: _Spelt(table, column, advice[column]) for column in columns if column not in plain}
    commas = any(mark == "comma" for mark, _ in plain.values())
    commas |= any(numbers.texts.str.contains(",", regex=False).any() for numbers in spelt.values())
    marks = set()
    # Near decimal commas even a plain 1.234 may mean more than a thousand.
    for column, (mark, _) in plain.items() if commas or table.decimal in ("comma", "either") else ():
        cells = table.columns[column]
        if table.decimal in (None, "either", mark) and any(_proves(mark, cell) for cell in cells.array[:_SAMPLE]):
            marks.add(mark)
        elif cells.str.contains(_MARKS[mark], regex=False).any():
            spelt[column] = _Spelt(table, column, _ADVICE)
    marks |= {mark for numbers in spelt.values() for mark in numbers.proofs}
    grouped = any(numbers.shows_grouping() for numbers in spelt.values() if marks)
    values = {column: numbers.values(marks, grouped) for column, numbers in sorted(spelt.items())}
    return {column: numbers.values for column, numbers in plain.items()} | values


def _proves(mark: str, cell: object) -> bool:
    """0,5 and 1.25 each have one reading, but 1,234 has two."""
    return [other for other, form in _SPELLINGS.items() if re.fullmatch(form, str(cell).strip())] == [mark]


class _Spelt:
    """One column: which cells can be read with a decimal point, and which with a decimal comma."""

    def __init__(self, table: Table, column: int, advice: str) -> None:
        # A cell that the source has typed as a number is never parsed again. A 1 holds its place.
        cells = table.columns[column]
        self.typed = {} if is_text(cells) else {row: cell for row, cell in enumerate(cells) if _is_typed(cell)}
        texts = table.texts(column).copy()
        if self.typed:
            texts.iloc[list(self.typed)] = "1"
        self.table, self.column, self.texts = table, column, texts
        self.fits = self._match()
        self.missing = np.zeros(len(texts), dtype=bool)
        odd = ~(self.fits["point"] | self.fits["comma"])
        if odd.any():
            self.missing[odd] = texts[odd].str.fullmatch(MISSING)
            self._respell(odd & ~self.missing, advice)
        # The first row that can be read in one way only, for each way.
        only = {"point": self.fits["point"] & ~self.fits["comma"], "comma": self.fits["comma"] & ~self.fits["point"]}
        self.proofs = {mark: int(rows.argmax()) for mark, rows in only.items() if rows.any()}

    def shows_grouping(self) -> bool:
        return bool(self.texts.str.contains("[.,].*[.,]").any())

    def values(self, marks: set[str], grouped: bool) -> Floats:
        mark = self.table.decimal if self.table.decimal in _MARKS else self._evident_mark(marks, grouped)
        wrong = ~self.fits[mark] & ~self.missing
        if wrong.any():
            row = int(wrong.argmax())
            raise self._error(row, f"is not a number with a decimal {mark}. Correct it, or change --decimal.")
        group = "," if mark == "point" else "."
        ungrouped = self.texts.mask(self.missing).str.replace(group, "", regex=False)
        values = _cast(_arrow_text(ungrouped), mark).copy()
        values[list(self.typed)] = list(self.typed.values())
        return values

    def _evident_mark(self, marks: set[str], grouped: bool) -> str:
        if len(self.proofs) == 2:
            (earlier, first), (later, row) = sorted(self.proofs.items(), key=lambda proof: proof[1])
            raise self._error(
                row,
                f"has a decimal {later}, but {self.table.cell(first, self.column)} on {self.table.place(first)} has "
                f"a decimal {earlier}. Use one of them throughout.",
            )
        evidence = set(self.proofs or marks)
        known = len(evidence) == 1
        mark = evidence.pop() if known else "point"
        if known and grouped:
            return mark
        # Only 1,234 and 1.234 are left to settle. Whole numbers with commas are usual beside decimal points,
        # except in a format that is made for decimal commas.
        if known and mark == "point" and not self.table.decimal and not self.texts.str.contains(".", regex=False).any():
            return mark
        doubtful = "[.,]" if not known and (marks or self.table.decimal) else "," if mark == "point" else "[.]"
        unsure = self.texts.str.contains(doubtful).to_numpy(dtype=bool) & ~self.missing
        if unsure.any():
            raise self._error(
                int(unsure.argmax()),
                "may have a decimal mark or a thousands separator. Say which mark the decimals have, with "
                "--decimal point or --decimal comma.",
            )
        return mark

    def _match(self) -> dict[str, Flags]:
        return {mark: self.texts.str.fullmatch(form).to_numpy(dtype=bool) for mark, form in _SPELLINGS.items()}

    def _respell(self, odd: Flags, advice: str) -> None:
        respelt, units = {}, {}
        for row, text in self.texts[odd].drop_duplicates().items():
            if _INFINITE.fullmatch(text):
                raise self._error(row, f"is infinite. {_ADVICE}")
            if not is_number(text):
                raise self._error(row, f"is not a number. {advice}")
            respelt[text] = _respell(text)
            units.update(dict.fromkeys(_UNIT.findall(text), row))
        if "%" in units:
            bare = ~self.texts.str.contains("%", regex=False) & self.texts.str.contains("[1-9]")
            if bare.any():
                raise self._error(int(bare.argmax()), "has no % sign, but other cells have. Use it in all or none.")
        if len(units) > 1:
            raise self._error(max(units.values()), f"mixes the units {' and '.join(units)}. Use one throughout.")
        if respelt:
            self.texts = self.texts.mask(odd, self.texts[odd].map(respelt))
            self.fits = self._match()

    def _error(self, row: int, fault: str) -> Exception:
        return self.table.error(row, self.column, f"{self.table.cell(row, self.column)} {fault}")


def _is_typed(cell: object) -> bool:
    return isinstance(cell, Number) and not isinstance(cell, complex) and abs(cell) < 2**1023  # type: ignore[arg-type]


def _respell(text: str) -> str:
    """Undo a spreadsheet's formatting: currency, percentages, spaced thousands, other minus signs, truth values."""
    if text.lower() in ("true", "false"):
        return str(int(text.lower() == "true"))
    text = unicodedata.normalize("NFKC", text) if re.search("[\uff10-\uff19]", text) else text
    text = text.removeprefix("'").replace("\u2212", "-").replace("\u2013", "-")
    percent = text.endswith("%")
    text = text[:-1] if percent else re.sub(r"\s*[$€£¥₹]\s*", "", text, count=1)
    text = re.sub(r"^\((.*)\)$", r"-\1", text.strip())
    text = re.sub(r"(?<=[0-9.])[dD](?=[+-][0-9]+$)", "e", text)
    if _SPACED.fullmatch(text):
        text = re.sub(r"[\s'\u2019]", "", text)
    return f"{text}e-2" if percent else text


def _arrow_text(texts: pd.Series) -> pa.ChunkedArray:
    cells = pa.array(texts.array)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _cast(cells: pa.ChunkedArray, mark: str, padded: bool = False) -> Floats:
    """Arrow rounds correctly, so that what we write comes back to the last bit; pandas.to_numeric does not."""
    cells = pc.ascii_trim_whitespace(cells) if padded else cells
    if mark == "comma":
        cells = pa.chunked_array(map(_with_marks_swapped, cells.chunks), cells.type)
    return pc.call_function("cast", [cells], _TO_FLOATS).to_numpy()


def _with_marks_swapped(chunk: pa.Array) -> pa.Array:
    """Swapping them in the chunk's bytes is many times faster than replacing them cell by cell."""
    *layout, characters = chunk.buffers()
    swapped = pa.py_buffer(characters.to_pybytes().translate(bytes.maketrans(b".,", b",.")))
    return pa.Array.from_buffers(chunk.type, len(chunk), [*layout, swapped], offset=chunk.offset)
