"""The largest problem that is read. Readers check declared sizes here before they allocate."""

from mirsolve.base.errors import InputError

MOST_FEATURES = 100_000
# Features are held densely, so this is 8 GB.
MOST_VALUES = 1_000_000_000


def check_size(rows: int, features: int, where: str, remedy: str = "Use fewer rows or features.") -> None:
    if features > MOST_FEATURES or rows * max(features, 1) > MOST_VALUES:
        raise InputError(
            f"{where}: {rows:,} rows of {features:,} features are too many. The limits are {MOST_FEATURES:,} features "
            f"and {MOST_VALUES:,} values in all. {remedy}"
        )
