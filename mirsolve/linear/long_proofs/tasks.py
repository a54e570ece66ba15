"""What a worker does: it searches some subtrees for a few seconds, and returns the rest."""

from typing import NamedTuple

from mirsolve.base.arrays import Floats
from mirsolve.base.clock import Clock
from mirsolve.base.resources import blas_threads
from mirsolve.data.objective import Answer
from mirsolve.linear.exact.portfolio import Portfolio
from mirsolve.linear.exact.remainder import Remainder, Resumable
from mirsolve.linear.exact.schedule import Turn
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.refit.descent import Solution, evaluate
from mirsolve.linear.run import Run

# A worker aims this far into the gap below its own best, so that the whole run's cutoff ends up lower still.
OWN_GAP_SHARE = 0.25


class Job(NamedTuple):
    """What all tasks of a stage share."""

    design: Presolved
    omits_bags: bool


class ProofTask(NamedTuple):
    turn: Turn
    remainder: Remainder
    beta: Floats
    cutoff: float
    seconds: float
    is_long: bool


class TaskReport(NamedTuple):
    left: Remainder
    seconds: float
    work_left: float
    nodes: int
    better: tuple[Floats, Answer] | None
    met: list[tuple[float, Floats]]


class _TaskRun(Run):
    is_task = True

    def __init__(self, job: Job, task: ProofTask) -> None:
        super().__init__(job.design, Clock(task.seconds))
        self._omits_bags, self._cutoff, self.is_long = job.omits_bags, task.cutoff, task.is_long
        self.offer(evaluate(self.bags, task.beta))

    @property
    def cutoff(self) -> float:
        return 0.0 if self.exact else min(self._cutoff, self.loss * (1 - OWN_GAP_SHARE * self.options.closing_gap))

    def _checked(self, solution: Solution) -> Answer | None:
        return None if self._omits_bags else super()._checked(solution)


def perform(job: Job, task: ProofTask) -> TaskReport:
    with blas_threads():
        run = _TaskRun(job, task)
        first_loss, search = run.loss, Portfolio(run, proof_first=True).search(task.turn)
        assert isinstance(search, Resumable)
        search.resume([task.remainder])
        # However long the setting up takes, it must not be most of the task.
        run.clock = clock = Clock(max(task.seconds, 2 * (setting_up := run.clock.elapsed)))
        while search.advance(0) and not clock.stopped:
            pass
        better = (run.incumbent.beta, run.answer) if run.loss < first_loss else None
        met = [
            (objective / run.loss_unit, beta) for objective, design, beta in run.met.values() if design is job.design
        ]
        return TaskReport(search.remainders()[0], setting_up + clock.elapsed, search.work_left, run.nodes, better, met)
