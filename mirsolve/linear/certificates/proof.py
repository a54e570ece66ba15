"""What the two certifying searches share: a tree that grows, a cutoff that falls, and the finished proof."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.linear.certificates.coordinates import CertifiedCoordinates

# Columns of a tree's nodes.
ACTION, LINK, EXTRA = range(3)
# One tree may take this much of the 512 MiB that the checker will unpack.
MOST_BYTES = 2**28


class TooLargeError(Exception):
    """The proof has outgrown the format."""


@dataclass(eq=False)
class Proof:
    """That the rows of `coordinates` have no solution with a weighted sum of losses below `bound`."""

    search: str
    coordinates: CertifiedCoordinates
    bound: float
    attained: float  # The least such sum that the search met.
    nodes: np.ndarray
    hints: np.ndarray
    multipliers: Floats
    rests_on: dict[int, "Proof"] = field(default_factory=dict)  # Leaves, with the proofs on fewer rows that close them.

    @property
    def size(self) -> int:
        """In bytes, with each proof that it rests on."""
        own = self.nodes.nbytes + self.hints.nbytes + self.multipliers.nbytes + 4 * len(self.coordinates.chosen)
        return own + sum(proof.size for proof in set(self.rests_on.values()))


class Search(ABC):
    """It aims at `goal`, and stays a share `slack` below any loss that it finds to be attained."""

    def __init__(
        self, coordinates: CertifiedCoordinates, goal: float, slack: float, clock: Clock, hint_width: int
    ) -> None:
        self.coordinates, self.slack, self.clock = coordinates, slack, clock
        self.cutoff, self.attained = goal / coordinates.loss_unit, math.inf
        self.nodes, self.hints = np.zeros((256, 3), np.int32), np.zeros((256, hint_width), np.float32)
        self.note(coordinates.attained(np.zeros(coordinates.axes - 1), clock))

    @abstractmethod
    def steps(self) -> Iterator[None]:
        """Search until the cutoff is proved, and yield every few milliseconds."""

    @abstractmethod
    def proof(self) -> Proof:
        """Once `steps` has ended."""

    @property
    def bound(self) -> float:
        return self.cutoff * self.coordinates.loss_unit

    def note(self, loss: float) -> None:
        self.attained = min(self.attained, loss)
        self.cutoff = min(self.cutoff, loss * (1 - self.slack))

    def make_room(self, used: int, wanted: int) -> None:
        self.nodes, self.hints = (with_room(table, used + wanted) for table in (self.nodes, self.hints))
        if used * (self.nodes[0].nbytes + self.hints[0].nbytes) > MOST_BYTES:
            raise TooLargeError

    def _proof(self, search: str, used: int, multipliers: Floats) -> Proof:
        attained = self.attained * self.coordinates.loss_unit
        nodes, hints = self.nodes[:used].copy(), self.hints[:used].copy()
        return Proof(search, self.coordinates, self.bound, attained, nodes, hints, multipliers)


def with_room(table: np.ndarray, length: int) -> np.ndarray:
    if len(table) >= length:
        return table
    larger = np.zeros((length * 3 // 2, *table.shape[1:]), table.dtype)
    larger[: len(table)] = table
    return larger
