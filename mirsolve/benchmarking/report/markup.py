"""Tables as Markdown and LaTeX, in which users' names stay text."""

import re
from collections.abc import Sequence

from mirsolve.benchmarking.report.summaries import Table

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


def as_markdown(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(markdown_text, cells))} |"

    rule = line(["---"] * table.names + ["---:"] * (len(table.header) - table.names))
    grid = "\n".join([line(table.header), rule, *map(line, table.rows)])
    return "\n\n".join(filter(None, [f"## {table.title}", table.note, grid])) + "\n"


def as_latex(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(latex_text, cells)) + r" \\"

    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{latex_text(f'{table.title}. {table.note}'.strip())}}}",
            rf"\begin{{tabular}}{{{'l' * table.names}{'r' * (len(table.header) - table.names)}}}",
            r"\hline",
            line(table.header),
            r"\hline",
            *map(line, table.rows),
            r"\hline",
            r"\end{tabular}",
            "\\end{table}\n",
        ]
    )
