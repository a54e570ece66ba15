"""Tables as HTML, Markdown and LaTeX, in which users' names stay text."""

import re
from collections.abc import Callable

from tabulate import tabulate

from mirsolve.benchmarking.report.summaries import ReportTable

_LATEX = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these two would be read as part of the \\ before them.
    "[": "{[}",
    "*": "{*}",
}


def printable(text: str) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in text)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable(text))


def latex_text(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def as_html(table: ReportTable) -> str:
    return _grid(table, printable, "html")


def as_markdown(table: ReportTable) -> str:
    return "\n\n".join(filter(None, [f"## {table.title}", table.note, _grid(table, markdown_text, "pipe")])) + "\n"


def as_latex(table: ReportTable) -> str:
    caption = latex_text(f"{table.title}. {table.note}".strip())
    parts = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", _grid(table, latex_text, "latex_raw")]
    return "\n".join([*parts, "\\end{table}\n"])


def _grid(table: ReportTable, escape: Callable[[str], str], style: str) -> str:
    header, *rows = (list(map(escape, cells)) for cells in (table.header, *table.rows))
    sides = ["left"] * table.names + ["right"] * (len(header) - table.names)
    return tabulate(rows, header, style, colalign=sides if rows else None, disable_numparse=True)
