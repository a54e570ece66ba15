"""The data files of Stata, SPSS and R."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mirsolve.base.errors import MissingExtraError
from mirsolve.data.tables import Table
from mirsolve.data.tables.size import check_size
from mirsolve.files.layout import Hints, choose_part, holds_names
from mirsolve.files.source import Source, parsing
from mirsolve.files.typed import typed_table


def read_labelled(source: Source, hints: Hints) -> Table:
    """A file of Stata or SPSS, whose codes may have value labels."""
    from pyreadstat import read_dta, read_sav

    kind, read = ("SPSS", read_sav) if source.starts_with(b"$FL") else ("Stata", read_dta)
    with parsing(source, kind):
        _, head = read(io.BytesIO(source.data), metadataonly=True, encoding=hints.encoding)
        check_size(head.number_rows or 0, len(head.column_names) - 3, source.name)
        frame, head = read(io.BytesIO(source.data), encoding=hints.encoding)
    value_labels = {}
    for column, (name, cells) in enumerate(frame.items()):
        labels = head.variable_value_labels.get(name, {})
        # A measurement may have a label for a few of its values, such as 99 for "99 or more".
        if labels and cells.dropna().isin(list(labels)).all():
            distinct = len(set(labels.values())) == len(labels)
            value_labels[column] = {code: text if distinct else f"{code} {text}" for code, text in labels.items()}
    return typed_table(source.name, list(frame), [cells for _, cells in frame.items()], value_labels=value_labels)


def read_r(source: Source, hints: Hints) -> Table:
    try:
        import rdata
    except ImportError as error:
        raise MissingExtraError("The reader of R files", "formats") from error

    constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": _dates("D"), "POSIXct": _dates("s")}
    with parsing(source, "R"), warnings.catch_warnings():
        # rdata warns of each class, such as a tibble's, that it reads as the class below.
        warnings.simplefilter("ignore")
        several = source.starts_with(b"RD")
        parsed = rdata.parser.parse_data(bytes(source.data), extension=".rda" if several else ".rds")
        saved = rdata.conversion.convert(parsed, constructors, default_encoding=hints.encoding or "utf-8")
    objects = saved if isinstance(saved, dict) else {"": saved}
    frames = {str(name): frame for name, frame in objects.items() if isinstance(frame, pd.DataFrame)}
    named = [name for name, frame in frames.items() if holds_names(list(map(str, frame)), hints)]
    frame = frames[
        choose_part(source.name, named if named and not hints.sheet else list(frames), hints.sheet, "data frame")
    ]
    return typed_table(source.name, list(map(str, frame)), [cells for _, cells in frame.items()])


def _dates(unit: str) -> Callable[[Any, Any], Any]:
    return lambda values, _: pd.to_datetime(np.ma.filled(np.ma.asarray(values, float), np.nan), unit=unit).to_numpy()
