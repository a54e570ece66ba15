"""Boolean formulas in DIMACS CNF."""

import re
from pathlib import Path

from mirsolve.base.errors import InputError, errors_at
from mirsolve.data.problem import Problem
from mirsolve.data.reductions import Reduction
from mirsolve.data.tables.size import check_size
from mirsolve.files.source import Source, as_utf8, load

_HEADER = re.compile(r"p\s+cnf\s+([0-9]{1,30})\s+([0-9]{1,30})", re.IGNORECASE)
_LITERAL = re.compile(r"[+-]?[0-9]{1,30}")


def read_clauses(path: str | Path) -> tuple[int, list[list[int]]]:
    """The number of variables, and the clauses as lists of signed variable numbers from 1."""
    return parse_clauses(as_utf8(load(path)))


def read_formula(source: Source, reduction: Reduction) -> Problem:
    formula = parse_clauses(source)
    with errors_at(source.name):
        return reduction(*formula)


def parse_clauses(source: Source) -> tuple[int, list[list[int]]]:
    header_line = variables = declared = 0
    clauses: list[list[int]] = [[]]
    for line, text in enumerate(map(str.strip, source.lines()), 1):
        if text.startswith("%"):
            # SATLIB's files end with a % and then a 0, which is no clause.
            break
        if not text or text[0] in "cC":
            continue
        if not header_line:
            header = _HEADER.fullmatch(text)
            if not header:
                raise source.error(line, f"found {text[:60]!r}. Start the formula with: p cnf VARIABLES CLAUSES")
            header_line, variables, declared = line, int(header[1]), int(header[2])
            check_size(2 * variables + declared, variables, f"{source.name}, line {line}", "Use a smaller formula.")
            continue
        for word in text.split():
            if not _LITERAL.fullmatch(word) or abs(int(word)) > variables:
                raise source.error(line, f"{word[:60]!r} is no literal. Use whole numbers up to {variables} in size.")
            if int(word):
                clauses[-1].append(int(word))
            else:
                clauses.append([])
    if not header_line:
        raise InputError(f"{source.name} holds no formula. Start it with: p cnf VARIABLES CLAUSES")
    if not clauses[-1]:
        clauses.pop()
    if len(clauses) != declared:
        raise source.error(
            header_line,
            f"the header declares {declared:,} clauses, but {len(clauses):,} follow. End each clause with 0, and "
            "correct the count.",
        )
    return variables, clauses
