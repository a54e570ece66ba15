"""The one CSV writer. A spreadsheet opens what it writes in the right encoding, and runs no cell as a formula."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mirsolve.base.saving import whole_file

_BLOCK_CELLS = 1 << 20
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
# A signed number starts like a formula, but is harmless and should stay a number.
_SIGNED_NUMBER = r"^[+-][\d.,]+([eE][+-]?\d+)?$"
# Text that starts with apostrophes before such a sign is marked too, so that unmarking is exact.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


def save_csv(table: Any, path: str | Path, separator: str = ",") -> None:
    """Write a DataFrame, or a dict of columns, whole or not at all. A suffix such as .gz compresses it."""
    compression = _CODECS.get(Path(path).suffix.lower())
    with whole_file(path) as scratch, pa.output_stream(scratch, compression=compression) as stream:
        for block in csv_blocks(table, separator, mark=True):
            stream.write(block)


def csv_blocks(table: Any, separator: str = ",", mark: bool = False) -> Iterator[bytes]:
    """The table in UTF-8. With `mark`, text beyond ASCII gets the byte-order mark that Excel needs."""
    names = [f"'{name}" if FORMULA.match(name) else name for name in map(str, table)]
    columns = [_cells(column) for _, column in table.items()]
    texts = [column for column in columns if not isinstance(column, pd.Series)]
    if mark and not ("".join(names).isascii() and all(_none_match(cells, r"[^\x00-\x7f]") for cells in texts)):
        yield codecs.BOM_UTF8
    header = io.StringIO()
    csv.writer(header, delimiter=separator).writerow(names)
    yield (header.getvalue().removesuffix("\r\n") + "\n").encode()
    quoting = (
        "none" if all(_none_match(cells, f'[,;\\t"\\r\\n\\x{ord(separator):02x}]') for cells in texts) else "needed"
    )
    style = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
    step = max(1, _BLOCK_CELLS // len(names))
    for start in range(0, len(columns[0]), step):
        block = io.BytesIO()
        pyarrow.csv.write_csv(pa.table([cells[start : start + step] for cells in columns], names=names), block, style)
        yield block.getvalue()


def from_text_cell(cell: str) -> str:
    """Take off the apostrophe that kept the cell from being run as a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def _cells(column: Any) -> Any:
    """Numbers as a Series, which copies nothing. All else as Arrow text."""
    cells = pd.Series(column, copy=False)
    if cells.dtype.kind in "iuf":
        return cells
    texts = pa.array(cells.astype("str"))
    marked = pc.replace_substring_regex(texts, f"^({FORMULA.pattern})", r"'\1")
    return pc.if_else(pc.match_substring_regex(texts, _SIGNED_NUMBER), texts, marked)


def _none_match(texts: Any, pattern: str) -> bool:
    return not pc.any(pc.match_substring_regex(texts, pattern)).as_py()
