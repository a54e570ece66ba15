"""The text files of Amar, Dooly, Goldman and Zhang's artificial affinity data.

After `#` captions are dropped they hold: dimensions, bags, then for each bag its size, its rows and its label.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mirsolve.base.errors import InputError
from mirsolve.data.problem import numbered_features
from mirsolve.data.tables import Table
from mirsolve.data.tables.size import check_size
from mirsolve.data.tables.table import matrix_columns
from mirsolve.files.source import Source

Word = tuple[int, str]


def read_lennard_jones(source: Source) -> Table:
    words = ((line, word) for line, text in enumerate(source.lines(), 1) for word in text.partition("#")[0].split())
    _, width = _count(source, words, "the number of dimensions")
    line, bag_count = _count(source, words, "the number of bags")
    check_size(bag_count, width, f"{source.name}, line {line}")
    blocks, labels, sizes, lines = [], [], [], []
    rows = 0
    for bag in range(bag_count):
        line, size = _count(source, words, f"the size of bag {bag}")
        rows += size
        check_size(rows, width, f"{source.name}, line {line}")
        blocks.append(np.array([_number(source, words, f"a value of bag {bag}") for _ in range(size * width)]))
        labels.append(_number(source, words, f"the label of bag {bag}"))
        sizes.append(size)
        lines.append(line)
    if extra := next(words, None):
        raise source.error(extra[0], f"{extra[1][:60]!r} follows the last of {bag_count} bags. Correct the counts.")
    columns = [pd.Series(np.repeat(values, sizes)) for values in (np.arange(bag_count), labels)]
    columns += matrix_columns(np.concatenate(blocks).reshape(-1, width))
    places = pd.Index(np.repeat(lines, sizes), name="line")
    return Table(source.name, ["bag", "label", *numbered_features(width)], columns, places)


def _next(source: Source, words: Iterator[Word], expected: str) -> Word:
    word = next(words, None)
    if word is None:
        raise InputError(f"{source.name} ends before {expected}. Correct the counts, or copy the whole file.")
    return word


def _count(source: Source, words: Iterator[Word], expected: str) -> tuple[int, int]:
    line, word = _next(source, words, expected)
    if not word.isdecimal() or len(word) > 18 or int(word) == 0:
        raise source.error(line, f"expected {expected}, but found {word[:60]!r}. Correct it, or the counts above.")
    return line, int(word)


def _number(source: Source, words: Iterator[Word], expected: str) -> float:
    line, word = _next(source, words, expected)
    try:
        value = float(word)
    except ValueError:
        value = np.nan
    if not np.isfinite(value):
        raise source.error(line, f"expected {expected}, but found {word[:60]!r}. Give a finite number.")
    return value
