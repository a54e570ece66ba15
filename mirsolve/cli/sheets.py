"""Writing a DataFrame as CSV that a spreadsheet will not run."""

import pandas as pd

from mirsolve.base.saving import whole_file
from mirsolve.base.spreadsheets import as_text_cell

# A signed number starts like a formula, but is harmless and should stay a number.
_NUMBER = r"[+-][\d.,]+([eE][+-]?\d+)?"


def csv_text(frame: pd.DataFrame) -> str:
    safe = frame.rename(columns=as_text_cell)
    for name in safe.select_dtypes(["str", "object"]):
        cells = safe[name].astype("str")
        suspect = ~cells.str.match("[0-9A-Za-z]") & ~cells.str.fullmatch(_NUMBER)
        safe[name] = cells.mask(suspect, cells[suspect].map(as_text_cell)) if suspect.any() else cells
    return str(safe.to_csv(index=False, lineterminator="\n"))


def save_csv(frame: pd.DataFrame, path: str) -> None:
    text = csv_text(frame)
    with whole_file(path) as scratch:
        # Excel needs the byte-order mark to read anything beyond ASCII.
        scratch.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
