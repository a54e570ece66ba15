"""Sparse rows in the style of SVMlight: `instance:bag:label index:value ...`."""

from array import array

import numpy as np
import pandas as pd

from mirsolve.data.tables import Table
from mirsolve.data.tables.size import check_size
from mirsolve.data.tables.table import matrix_columns
from mirsolve.files.source import Source


def read_sparse(source: Source) -> Table:
    heads, counts = [], []
    lines: list[int] = []
    indices, values = array("q"), array("d")
    largest = 0
    for line, text in enumerate(source.lines(), 1):
        words = text.partition("#")[0].split()
        if not words:
            continue
        head = words[0].split(":")
        if len(head) != 3:
            raise source.error(line, f"the row starts with {words[0][:60]!r}. Start it with instance:bag:label.")
        pairs = _pairs(source, line, words[1:])
        largest = max(largest, max(pairs, default=0))
        check_size(len(lines) + 1, largest, f"{source.name}, line {line}", "Number the features from 1, without gaps.")
        heads.append(head)
        lines.append(line)
        counts.append(len(pairs))
        indices.extend(pairs)
        values.extend(pairs.values())

    first = min(1, min(indices, default=1))
    features = np.zeros((len(lines), largest + 1 - first), order="F")
    features[np.repeat(np.arange(len(lines)), counts), np.array(indices) - first] = values
    names = ["instance", "bag", "label", *(f"x{index}" for index in range(first, largest + 1))]
    columns = [pd.Series(cells, dtype="str") for cells in zip(*heads, strict=True)]
    return Table(source.name, names, columns + matrix_columns(features), pd.Index(lines, name="line"), sparse=True)


def _pairs(source: Source, line: int, words: list[str]) -> dict[int, float]:
    pairs = {}
    for word in words:
        index, _, value = word.partition(":")
        try:
            number, pair = int(index), float(value)
        except ValueError:
            number = -1
        if number < 0 or "_" in word:
            raise source.error(line, f"{word[:60]!r} is not index:value. Write pairs such as 3:0.25.")
        if number in pairs:
            raise source.error(line, f"feature {number} appears twice. Keep one of its values.")
        pairs[number] = pair
    return pairs
