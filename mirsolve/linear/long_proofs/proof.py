"""The portfolio, stopped now and then to be saved, and with its exact searches on a cluster if there is one."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from mirsolve.base.clock import Clock
from mirsolve.base.errors import InputError
from mirsolve.base.saving import check_output
from mirsolve.data.objective import LinearModel, Objective
from mirsolve.data.problem import Problem
from mirsolve.engine.run import StopReason
from mirsolve.linear.exact.portfolio import Portfolio
from mirsolve.linear.exact.remainder import Remainder, Resumable
from mirsolve.linear.exact.schedule import Turn
from mirsolve.linear.heuristic.stages import in_stages
from mirsolve.linear.long_proofs.checkpoint import Checkpoint, Searches, Subject
from mirsolve.linear.long_proofs.cluster import Cluster
from mirsolve.linear.long_proofs.dealer import LONG_PROOF, Dealer, SharedSearch
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.presolve.recipe import Recipe
from mirsolve.linear.run import Run

LOG = logging.getLogger("mirsolve.solving")
# Saves are this many times as far apart as one takes, within these limits in seconds.
SAVE_SPACING, SOONEST_SAVE, LATEST_SAVE = 100.0, 1.0, 20.0
# A search runs here for at most this long before the cluster takes it over.
LOCAL_SECONDS = 0.25
# A shared search begins again, round the incumbent, once the loss has fallen to this share.
RESTART_BELOW = 0.7
# A saved cutoff serves if it lies no farther into the gap than this.
USABLE_GAP_SHARE = 0.99


@contextmanager
def long_proof(
    problem: Problem, objective: Objective, checkpoint: str | Path | None, scheduler: str | None
) -> Iterator["LongProof"]:
    """Refuses a wrong checkpoint or cluster before any work is done."""
    proof = LongProof(Subject.of(problem, objective), checkpoint)
    if scheduler is None:
        yield proof
        return
    from mirsolve.base.dask_client import connect

    with connect(scheduler) as client:
        proof.cluster = Cluster(client)
        yield proof


class LongProof:
    def __init__(self, subject: Subject, path: str | Path | None) -> None:
        self.cluster: Cluster | None = None
        self._subject, self._path = subject, path
        if path is not None:
            check_output(path)
        self._saved = None if path is None else Checkpoint.load(path, subject)
        self._searches: Searches | None = None
        self._resumed_design: Presolved | None = None
        self._until_save, self._saving_fails = Clock(SOONEST_SAVE), False

    def prove(self, run: Run, proof_first: bool) -> StopReason:
        if self._saved is not None:
            self._restore(run, self._saved)
        try:
            in_stages(run, lambda stage: self._work(stage, proof_first), self._resumed_design)
        finally:
            self._save(run)
        return StopReason.PRECISION

    def _restore(self, run: Run, saved: Checkpoint) -> None:
        model = LinearModel(saved.coefficients, saved.intercept)
        run.continue_from(model)
        run.accept(run.design.objective.evaluate(run.design.problem, model, saved.primaries))
        bound = saved.lower_bound / run.loss_unit
        run.raise_bound(bound if bound * run.loss_unit >= saved.lower_bound else math.nextafter(bound, math.inf))
        run.earlier_seconds = saved.seconds
        # Should this machine round the incumbent's loss up, the cutoff must not rise above that of the closed subtrees.
        cutoff = saved.cutoff / run.loss_unit * (1 - 1e-13)
        if run.exact or cutoff >= run.loss * (1 - USABLE_GAP_SHARE * run.options.closing_gap):
            run.highest_cutoff, self._searches = cutoff, saved.searches
            self._resumed_design = None if saved.searches is None else saved.searches.recipe.build(run.design)
        else:
            LOG.warning(
                "The checkpoint was made with a larger --gap. Its solution and bound stay; its search is redone."
            )

    def _work(self, stage: Run, proof_first: bool) -> None:
        portfolio, dealer = Portfolio(stage, proof_first or self.cluster is not None), Dealer(stage)
        if self._searches is not None and stage.design is self._resumed_design:
            stage.is_long = stage.root.earlier_seconds > LONG_PROOF / 2
            for turn in Turn:
                portfolio.schedule.spent[turn] = self._searches.spent.get(turn.name, 0.0)
                if turn.name in self._searches.remainders:
                    _resume(portfolio, turn, self._searches.remainders[turn.name])
        with nullcontext() if self.cluster is None else self.cluster.serving(dealer):
            while not (stage.done or portfolio.schedule.exhausted):
                portfolio.run(LOCAL_SECONDS if self.cluster or self._path is None else self._until_save.remaining)
                if self.cluster is not None:
                    self._share(self.cluster, stage, portfolio, dealer)
                if self._until_save.stopped and not stage.done:
                    self._save(stage, portfolio)
        self._keep_searches(stage, portfolio)

    def _share(self, cluster: Cluster, stage: Run, portfolio: Portfolio, dealer: Dealer) -> None:
        if cluster.failure is not None:
            LOG.warning("The cluster failed, so the proof goes on here alone: %r", cluster.failure)
            self.cluster = None
            for turn, shared in dealer.searches.items():
                _resume(portfolio, turn, shared.remainders())
            return
        for turn, search in list(portfolio.searches.items()):
            if isinstance(search, SharedSearch) and stage.loss < RESTART_BELOW * search.first_loss:
                del portfolio.searches[turn]
                search = portfolio.search(turn)
            if isinstance(search, Resumable):
                portfolio.searches[turn] = dealer.share(turn, search.remainders())

    def _keep_searches(self, stage: Run, portfolio: Portfolio) -> None:
        if self._path is not None:
            searches = portfolio.searches.items()
            left = {turn.name: s.remainders() for turn, s in searches if isinstance(s, Resumable | SharedSearch)}
            spent = {turn.name: seconds for turn, seconds in portfolio.schedule.spent.items()}
            self._searches = Searches(Recipe.of(stage.design), left, spent)

    def _save(self, stage: Run, portfolio: Portfolio | None = None) -> None:
        if self._path is None:
            return
        run, saving = stage.root, Clock(0.0)
        if portfolio is not None:
            self._keep_searches(stage, portfolio)
        # The incumbent and the cutoff are read after the searches, which may rest on them.
        cutoff, answer = run.cutoff * run.loss_unit, run.answer
        bound, seconds = run.bound * run.loss_unit, run.earlier_seconds + run.clock.elapsed
        searches = None if run.proved else self._searches
        try:
            state = Checkpoint(self._subject, *answer.model, answer.primaries, bound, cutoff, seconds, searches)
            state.save(self._path)
            self._saving_fails = False
        except InputError as error:
            if not self._saving_fails:
                LOG.warning("%s The proof goes on, and the last checkpoint stays as it is.", error)
            self._saving_fails = True
        self._until_save = Clock(min(max(SAVE_SPACING * saving.elapsed, SOONEST_SAVE), LATEST_SAVE))


def _resume(portfolio: Portfolio, turn: Turn, remainders: list[Remainder]) -> None:
    portfolio.searches.pop(turn, None)
    search = portfolio.search(turn)
    assert isinstance(search, Resumable)
    search.resume(remainders)
