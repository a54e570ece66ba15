"""From a result to its certificate, and to the result that the certificate bears out."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mirsolve.base.clock import Clock
from mirsolve.data.objective import LinearModel
from mirsolve.data.options import Options
from mirsolve.data.problem import Problem
from mirsolve.engine.certificates import digest_of
from mirsolve.engine.result import Result
from mirsolve.engine.run import GAP_SHARE, Status, StopReason, relative_gap
from mirsolve.linear.certificates.coordinates import MOST_COLUMNS
from mirsolve.linear.certificates.proof import Proof
from mirsolve.linear.certificates.prover import Prover, prove_groups
from mirsolve.linear.certificates.rows import Rows
from mirsolve.linear.certificates.writing import write_certificate

# Of the time left, the share for a proof on all bags: if the method finished its own, and if not. Groups get the rest.
WHOLE_SHARE, DOUBTFUL_SHARE = 0.85, 0.4
# Seconds for groups after Ctrl-C, or where the time limit has passed.
GRACE = 0.3


class Obstacle(NamedTuple):
    """Why a certificate falls short."""

    stop_reason: StopReason
    text: str


INTERRUPTED = Obstacle(StopReason.INTERRUPT, "the run was interrupted.")
OUT_OF_TIME = Obstacle(StopReason.TIME_LIMIT, "time ran out while certifying. Raise --time-limit.")
TOO_WIDE = Obstacle(StopReason.PRECISION, f"a certificate takes at most {MOST_COLUMNS} free coefficients.")
TOO_LARGE = Obstacle(StopReason.PRECISION, "the whole proof is too large for a certificate.")
OUT_OF_RANGE = Obstacle(StopReason.PRECISION, "the data span more orders of magnitude than the checker takes.")
ROUNDING = Obstacle(StopReason.PRECISION, "the checker's allowance for rounding leaves no more. Raise --gap.")
LAST_DIGITS = Obstacle(
    StopReason.PRECISION,
    "in exact arithmetic some solution does better, with huge coefficients that fit the last digits of the data. "
    "If other columns reproduce one up to rounding, leave it out with --ignore.",
)


def certified(problem: Problem, result: Result, path: str | Path, clock: Clock) -> Result:
    """Write a proof of the result's bound, or of the best that can be certified. The result then states that one."""
    proofs, outcome = _certify(problem, result, clock)
    write_certificate(path, digest_of(problem, result.minimised), proofs)
    stop_reason = StopReason.INTERRUPT.value if clock.interrupted else outcome.stop_reason
    trace = [entry | {"lower_bound": min(entry["lower_bound"], outcome.lower_bound)} for entry in result.trace]
    return replace(outcome, stop_reason=stop_reason, seconds=clock.elapsed, trace=trace)


def _certify(problem: Problem, result: Result, clock: Clock) -> tuple[list[Proof], Result]:
    if result.objective is None or not result.lower_bound:
        return [], result
    # An exact fit is optimal with no bound at all.
    if result.gap == 0 and not (unbounded := replace(result, lower_bound=0.0)).faults(problem):
        return [], unbounded
    closing_gap = Options(gap=result.gap_limit).closing_gap
    goal = min(result.lower_bound, result.objective * (1 - GAP_SHARE * closing_gap))
    with np.errstate(all="ignore"):
        proofs, bound, obstacle = _prove(problem, result, goal, GAP_SHARE * min(closing_gap, 0.5), clock)
    bound = min(bound, result.objective)
    gap, optimal = relative_gap(result.objective, bound, False), result.status == Status.OPTIMAL
    outcome = replace(result, lower_bound=bound, gap=gap)
    if gap <= closing_gap or (not optimal and bound >= goal * (1 - closing_gap)):
        return proofs, outcome
    claim = "the solution optimal" if optimal else f"a bound of {result.lower_bound:.8g}"
    message = f"The method proved {claim}, but only the bound {bound:.8g} is certified: {obstacle.text}"
    outcome = replace(outcome, message=" ".join(filter(None, [result.message, message])))
    if optimal:
        outcome = replace(outcome, status=Status.FEASIBLE, stop_reason=obstacle.stop_reason.value)
    return proofs, outcome


def _prove(
    problem: Problem, result: Result, goal: float, slack: float, clock: Clock
) -> tuple[list[Proof], float, Obstacle]:
    """Proofs on disjoint groups, the bound that they add up to, and the reason should that miss the goal."""
    objective, spread = result.minimised, (result.objective or 0.0) ** (1 / result.minimised.power)
    lower, upper = objective.coefficient_bounds(problem)
    if (lower < upper).sum() + objective.intercept > MOST_COLUMNS:
        return [], 0.0, TOO_WIDE
    model = LinearModel(result.coefficients_for(problem), result.intercept or 0.0)
    rows = Rows.of(problem, objective, model, max(problem.label_scale, spread))
    share, goal = WHOLE_SHARE if result.status == Status.OPTIMAL else DOUBTFUL_SHARE, goal * rows.total_weight
    prover = Prover(rows, slack, clock.part(share * clock.remaining))
    whole = prover.run(np.arange(len(rows.bags)), goal)

    causes = {
        INTERRUPTED: clock.interrupted,
        OUT_OF_TIME: prover.clock.stopped or prover.too_slow,
        TOO_LARGE: prover.outgrown,
        OUT_OF_RANGE: prover.out_of_range,
        LAST_DIGITS: prover.attained < goal,
        ROUNDING: True,
    }
    proofs = [whole] if whole else []
    if whole is None or (prover.clock.stopped and whole.bound < goal * (1 - slack)):
        proofs = max(proofs, prove_groups(rows, clock if clock.remaining > GRACE else Clock(GRACE)), key=_total)
    # The checker divides exactly.
    return proofs, _total(proofs) / rows.total_weight * (1 - 1e-14), max(causes, key=causes.__getitem__)


def _total(proofs: list[Proof]) -> float:
    return math.fsum(proof.bound for proof in proofs)
