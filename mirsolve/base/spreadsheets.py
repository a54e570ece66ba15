"""Keeping users' text from being run as a formula when a CSV file is opened in a spreadsheet."""

import re

# Text that starts with apostrophes before such a sign is marked too, so that unmarking is exact.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


def as_text_cell(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def from_text_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
