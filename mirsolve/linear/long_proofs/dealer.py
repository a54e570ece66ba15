"""The searches of a stage while others do their work: which subtrees go into the next task, and for how long."""

import math
import threading
import time
from typing import NamedTuple

from mirsolve.linear.exact.remainder import Remainder
from mirsolve.linear.exact.schedule import Turn
from mirsolve.linear.heuristic.stages import Stage
from mirsolve.linear.long_proofs.ledger import Ledger
from mirsolve.linear.long_proofs.tasks import Job, ProofTask, TaskReport
from mirsolve.linear.refit.descent import evaluate
from mirsolve.linear.run import Run

SHORTEST_TASK, LONGEST_TASK = 0.05, 2.0
# A task takes at most this share of the time that its proof has had, and of the time that it seems to need.
TASK_SHARE = 0.25
TURN_SECONDS = 0.01
# Seconds for each thread.
LONG_PROOF = 5.0


class SharedSearch:
    """Stands in the portfolio for a search that workers do. The turns that it gets there decide its share of them."""

    def __init__(self, run: Run, remainders: list[Remainder], lock: threading.RLock) -> None:
        self.ledgers, self.first_loss = list(map(Ledger, remainders)), run.loss
        self.turns = 1
        self._run, self._lock = run, lock
        self.refresh()

    def refresh(self) -> None:
        with self._lock:
            # A portfolio reads `finished` first, and must then find the final bound.
            self.bound = min(max(ledger.bound for ledger in self.ledgers), self._run.cutoff)
            self.finished = all(ledger.finished for ledger in self.ledgers)

    @property
    def work_left(self) -> float:
        with self._lock:
            return min(ledger.seconds_left / ledger.seconds if ledger.seconds else math.inf for ledger in self.ledgers)

    def remainders(self) -> list[Remainder]:
        with self._lock:
            return [ledger.remainder() for ledger in self.ledgers]

    def advance(self, thread: int) -> bool:
        self.turns += 1
        time.sleep(TURN_SECONDS)
        return True


class Receipt(NamedTuple):
    search: SharedSearch
    ledger: Ledger
    ticket: int
    seconds: float


class Dealer:
    def __init__(self, run: Run) -> None:
        self.job = Job(run.design, isinstance(run, Stage) and run.omits_bags)
        self.searches: dict[Turn, SharedSearch] = {}
        self._run, self._lock = run, threading.RLock()
        self._promised: dict[Ledger, float] = {}  # The seconds of the tasks that are out.

    def share(self, turn: Turn, remainders: list[Remainder]) -> SharedSearch:
        with self._lock:
            self.searches[turn] = SharedSearch(self._run, remainders, self._lock)
            return self.searches[turn]

    def deal(self, idle: int, slots: int) -> tuple[Receipt, ProofTask] | None:
        """A task for one of the `idle` threads of the cluster's `slots`; None if no subtree waits."""
        run = self._run
        with self._lock:
            every = [(turn, search, ledger) for turn, search in self.searches.items() for ledger in search.ledgers]
            every = [entry for entry in every if not entry[2].finished]
            every.sort(key=lambda entry: self._given(entry[2]) * len(entry[1].ledgers) / entry[1].turns)
            place = next((place for place, (_, _, ledger) in enumerate(every) if len(ledger)), None)
            if place is None:
                return None
            turn, search, ledger = every[place]
            ticket, remainder = ledger.deal(max(idle, min(slots, 2)))
            seconds = min(TASK_SHARE * min(ledger.seconds, ledger.seconds_left) / slots, LONGEST_TASK)
            # Where others wait for subtrees, they should not wait long.
            seconds = SHORTEST_TASK + (0.0 if place or len(ledger) < idle - 1 else seconds)
            is_long = ledger.seconds > LONG_PROOF / 4 and ledger.seconds + ledger.seconds_left > LONG_PROOF * slots
            self._promised[ledger] = self._promised.get(ledger, 0.0) + seconds
        # An answer that comes after the time limit is lost.
        task = ProofTask(
            turn, remainder, run.incumbent.beta, run.cutoff, min(seconds, run.clock.remaining / 2), is_long
        )
        return Receipt(search, ledger, ticket, seconds), task

    def settle(self, receipt: Receipt, report: TaskReport | None) -> None:
        """Without a report, the task is lost."""
        run = self._run
        if report is not None:
            # The solution comes first, as the subtrees may have been closed at the lower cutoff that it gives.
            if report.better is not None:
                run.offer(evaluate(run.bags, report.better[0]))
                run.accept(report.better[1])
            for loss, beta in report.met:
                run.meet(loss, beta)
        with self._lock:
            self._promised[receipt.ledger] -= receipt.seconds
            if report is None:
                receipt.ledger.take_back(receipt.ticket)
            else:
                receipt.ledger.settle(receipt.ticket, report.left, report.seconds, report.work_left)
        run.count(0 if report is None else report.nodes)

    def refresh(self) -> None:
        for search in list(self.searches.values()):
            search.refresh()

    def _given(self, ledger: Ledger) -> float:
        return ledger.seconds + self._promised.get(ledger, 0.0) + SHORTEST_TASK
