"""Numbers as people and spreadsheets spell them. One with two readings is refused unless the table settles it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from mirsolve.base.arrays import Flags, Floats
from mirsolve.data.tables.table import Table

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
MISSING = r"(?i:|na|n/a|n\.a\.|[+-]?nan|null|none|<na>|#n/a|\\n|\?|-+|\.|\x{2013}|\x{2014})"
_INFINITE = re.compile(r"[+-]?(inf(inity)?|∞)", re.IGNORECASE)
_UNIT = re.compile("[%$€£¥₹]")
_SPACED = re.compile(r"[+-]?[1-9][0-9]{0,2}([\s'\u2019][0-9]{3})+([.,][0-9]*)?")
# Mistyped numbers, quantities with units, dates and times: as levels of a category they would be a silent misread.
_NUMERIC_LOOK = (
    r"(?:[<>~=≤≥≈±] ?)?[-+]?[0-9.,'/ ]*[0-9][0-9.,'/ ]*(?:[eE][+-]?[0-9]*| [^0-9 ]{1,6}|[kKMmcµn]?[gmlLs]|[kKh]|°.?)?"
    r"|[-+]?[0-9]*[.,][0-9]+.{1,6}|[0-9]+-[0-9A-Za-z]+-[0-9]+.*|.*[0-9]:[0-9][0-9].*|#[A-Z/0]+[!?]|.* [12][0-9]{3}"
)
_ADVICE = "Correct it, or remove the row."


def is_number(text: str) -> bool:
    return re.fullmatch(_NUMBER, _respell(text.strip())) is not None


def shown_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these numbers prove: 0,5 and 1.25 each have one reading, but 1,234 has two."""
    fits = ([mark for mark, form in _SPELLINGS.items() if re.fullmatch(form, cell)] for cell in cells)
    return {marks[0] for marks in fits if len(marks) == 1}


def plain_numbers(cells: pd.Series) -> Floats | None:
    """The column's values, if it is numeric already or all its text is spelt as programs spell numbers."""
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(dtype=np.float64, na_value=np.nan)
    if not isinstance(cells.dtype, pd.StringDtype):
        return None
    try:
        # A cast that fails is slow, so the first cells go ahead.
        _cast(cells.iloc[:16])
        return _cast(cells)
    except pa.ArrowInvalid:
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
    words = present & ~numeric
    return bool(counts[numeric].sum() >= counts[words].sum() or numeric.sum() >= words.sum())


def spelt_numbers(
    table: Table, texts: Mapping[int, pd.Series], advice: Mapping[int, str], known: str | None
) -> dict[int, Floats]:
    """Read columns of text together, since one may show which decimal mark the others use. Missing cells give NaN.

    `known` is a mark that the table's other columns have shown.
    """
    columns = {column: _Spelt(table, column, cells, advice.get(column, _ADVICE)) for column, cells in texts.items()}
    marks = {mark for spelt in columns.values() for mark in spelt.proofs}
    if known:
        marks.add(known)
    grouped = any(spelt.shows_grouping() for spelt in columns.values() if marks)
    return {column: spelt.values(marks, grouped) for column, spelt in columns.items()}


class _Spelt:
    """One column: which cells can be read with a decimal point, and which with a decimal comma."""

    def __init__(self, table: Table, column: int, texts: pd.Series, advice: str) -> None:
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
        texts = self.texts.mask(self.missing, "nan").str.replace(group, "", regex=False)
        return _cast(texts.str.replace(",", ".", regex=False))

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


def _cast(texts: pd.Series) -> Floats:
    # Arrow rounds correctly, so that what we write comes back to the last bit; pandas.to_numeric does not.
    return pa.array(texts).cast(pa.float64()).to_numpy(zero_copy_only=False)
