"""The settings of wtd-Assign. This module imports nothing heavy, so that the command line can list them."""

from dataclasses import asdict, dataclass

from mirsolve.base.checks import require_number


@dataclass(frozen=True)
class Penalties:
    """The factors on the four terms of equation 17. The bag loss is of labels scaled to unit variance."""

    entropy_weight: float = 2.0
    sum_weight: float = 2.0
    overlap_weight: float = 2.0
    bag_weight: float = 1.0

    def __post_init__(self) -> None:
        require_number(0, 1e6, **asdict(self))
