"""Which certifying searches run, on which rows, and for how long."""

from collections.abc import Generator, Iterator

import numpy as np

from mirsolve.base.arrays import Ints
from mirsolve.base.clock import Clock
from mirsolve.linear.certificates.balls import Balls
from mirsolve.linear.certificates.box_search import CertifyingBoxSearch
from mirsolve.linear.certificates.coordinates import CertifiedCoordinates, OutOfRangeError
from mirsolve.linear.certificates.primary_search import CertifyingPrimarySearch
from mirsolve.linear.certificates.proof import MOST_BYTES, Proof, Search, TooLargeError
from mirsolve.linear.certificates.rows import Rows

# The search on primaries gets as much time as that on coefficients at this many open bags for each axis squared.
EVEN_BAGS = 4.0
MOST_OPEN_BAGS = 2000
# Finding coordinates cannot be interrupted. It gets through about this many rows times columns squared.
WORK_A_SECOND = 1e7
# Groups start with this many bags for each coefficient, and their bounds stay this share below their optima.
FIRST_GROUP, GROUP_SLACK = 2, 0.01
# Each group is a part of the certificate, whose header is limited. Further bags count as 0.
MOST_GROUPS = 2048


class Prover:
    """Goals and bounds are weighted sums of losses."""

    def __init__(self, rows: Rows, slack: float, clock: Clock) -> None:
        self.rows, self.slack, self.clock = rows, slack, clock
        # Whether a search was given up: for its size, for the range of its numbers, or for lack of time to set it up.
        self.outgrown = self.out_of_range = self.too_slow = False
        self.attained = np.inf  # The least loss that a search met while it kept to all bounds.

    def run(self, chosen: Ints, goal: float) -> Proof | None:
        """The best proof on these rows that is finished when the clock stops."""
        race = self._race(chosen, goal)
        try:
            while True:
                next(race)
        except StopIteration as end:
            return end.value

    def _race(self, chosen: Ints, goal: float) -> Generator[None, None, Proof | None]:
        """The searches take turns, until one reaches the goal or shows that none can."""
        best: Proof | None = None
        shares = dict(self._searches(chosen, goal))
        steps, spent = {search: search.steps() for search in shares}, dict.fromkeys(shares, 0.0)
        bounded = len(self.rows.bounded_columns) > 0
        while spent and not self.clock.stopped:
            search, start = min(spent, key=spent.__getitem__), self.clock.elapsed
            try:
                next(steps[search])
            except TooLargeError:
                self.outgrown = True
                del spent[search]
            except StopIteration:
                del spent[search]
                proof = search.proof()
                if proof.size > 1.5 * MOST_BYTES:
                    self.outgrown = True
                    continue
                best = proof if proof.bound > (best.bound if best else 0.0) else best
                # A search that ignores a bound may have met a solution that breaks it.
                trusted = not bounded or search is list(shares)[-1]
                self.attained = min(self.attained, proof.attained if trusted else np.inf)
                reachable = proof.attained * (1 - self.slack) if trusted else goal
                if proof.bound >= min(goal, reachable) * (1 - self.slack / 16):
                    break
            else:
                spent[search] += (self.clock.elapsed - start) / shares[search]
                yield
        return best

    def _searches(self, chosen: Ints, goal: float) -> Iterator[tuple[Search, float]]:
        """Each with its share of the time. The last enforces every bound."""
        rows, limits = self.rows, (goal, self.slack, self.clock)
        binding, bounded = rows.binding_columns, rows.bounded_columns
        self.too_slow |= (slow := len(chosen) * rows.table.shape[1] ** 2 > WORK_A_SECOND * (self.clock.remaining + 0.1))
        if slow or self.clock.stopped:
            return
        try:
            free = CertifiedCoordinates(rows, chosen, bounded[:0])
            open_bags = int((np.diff(free.offsets) > 1).sum())
            if open_bags <= MOST_OPEN_BAGS:
                share = min((EVEN_BAGS * free.axes**2 / max(open_bags, 1)) ** 2, 4.0) / (3 - rows.power) ** 2
                yield (
                    CertifyingPrimarySearch(free, *limits),
                    share * (0.05 if len(binding) or Balls.suit(free) else 1.0),
                )
            for enforced in [binding] * (len(binding) < len(bounded)) + [bounded]:
                coordinates = CertifiedCoordinates(rows, chosen, enforced) if len(enforced) else free
                yield CertifyingBoxSearch(coordinates, *limits, self._race), 1.0
        except (OutOfRangeError, OverflowError):
            self.out_of_range = True


def prove_groups(rows: Rows, clock: Clock) -> list[Proof]:
    """Proofs on disjoint groups of bags, whose bounds add up. Groups are merged in pairs while the clock runs."""
    starts = np.flatnonzero(np.diff(rows.bags, prepend=-1))
    bags = np.split(np.arange(len(rows.bags)), starts[1:])
    # The singletons need no search, so they form one group.
    open_bags = [bag for bag in bags if len(bag) > 1]
    count = max(len(open_bags) // (FIRST_GROUP * rows.table.shape[1]), 1)
    groups = [group for first in range(min(count, MOST_GROUPS)) if (group := open_bags[first::count])]
    groups += [singletons] if (singletons := [bag for bag in bags if len(bag) == 1]) else []
    queue: list[tuple[Ints, list[Proof]]] = [(np.concatenate(group), []) for group in groups]
    done: list[tuple[Ints, list[Proof]]] = []
    prover = Prover(rows, GROUP_SLACK, clock)
    while queue and not clock.stopped:
        chosen, proofs = queue.pop()
        if (proof := prover.run(chosen, np.inf)) is not None and proof.bound > sum(other.bound for other in proofs):
            others = sum(other.size for _, held in queue + done for other in held)
            proofs = [proof] if others + proof.size < 1.5 * MOST_BYTES else proofs
        done.append((chosen, proofs))
        if not queue and len(done) > 1:
            pairs, done = zip(done[::2], done[1::2], strict=False), done[len(done) // 2 * 2 :]
            queue = [(np.union1d(first[0], second[0]), first[1] + second[1]) for first, second in pairs]
    return [proof for _, proofs in queue + done for proof in proofs]
