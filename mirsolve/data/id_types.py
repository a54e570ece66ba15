"""Ids are text in a problem. These functions give them back the type that they had in the user's frame."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_OBJECT_TYPES = {"integer": "int64", "floating": "float64", "mixed-integer-float": "float64", "boolean": "bool"}
_ROLE_OF_COLUMN = {"bag": "bag", "instance": "instance", "runner_up": "instance"}


def id_types_of(**ids: Any) -> dict[str, str]:
    """The name of the type of each role's ids, where that is not text."""
    types = {}
    for role, values in ids.items():
        if values is None or all(isinstance(value, str) for value in islice(values, 100)):
            continue
        import pandas as pd

        cells = pd.Series(values)
        dtype = cells.cat.categories.dtype if isinstance(cells.dtype, pd.CategoricalDtype) else cells.dtype
        if dtype.kind in "biufM":
            types[role] = str(dtype)
        elif name := _OBJECT_TYPES.get(pd.api.types.infer_dtype(cells)):
            types[role] = name
    return types


def with_id_types(frame: pd.DataFrame, id_types: Mapping[str, str]) -> pd.DataFrame:
    """An assignment's frame, with `bag`, `instance` and `runner_up` in their first types."""
    import pandas as pd

    typed = {
        column: _typed(frame[column].astype("str"), pd.api.types.pandas_dtype(id_types[role]))
        for column, role in _ROLE_OF_COLUMN.items()
        if role in id_types and column in frame
    }
    return frame.assign(**typed)


def _typed(texts: pd.Series, dtype: Any) -> pd.Series:
    import pandas as pd

    if dtype.kind in "fM":
        return texts.astype(dtype)
    values = [None if pd.isna(text) else text == "True" if dtype.kind == "b" else int(text) for text in texts]
    return pd.Series(pd.array(values) if None in values else values, texts.index, None if None in values else dtype)
