"""`--within`: what all solutions near the optimum have in common."""

import math
from typing import Any, NamedTuple

import numpy as np

from mirsolve.data.objective import LinearModel
from mirsolve.engine.run import relative_gap
from mirsolve.linear.run import Run
from mirsolve.linear.uniqueness.certainty import Certainty
from mirsolve.linear.uniqueness.questions import Level
from mirsolve.linear.uniqueness.ranges import prove_ranges


class Description(NamedTuple):
    fields: dict[str, Any]  # Of a Result.
    certain: list[bool | None]
    models: list[LinearModel]  # Of some of the solutions.
    message: str | None


def describe_within(run: Run, share: float) -> Description:
    fields: dict[str, Any] = {"within": float(share)}
    if relative_gap(run.answer.objective, run.bound * run.loss_unit, run.answer.exact) > run.options.closing_gap:
        refusal = "--within needs the optimum to be proved first, so there are no ranges."
        return Description(fields, [None] * run.design.problem.n_bags, [], refusal)
    run.estimate_by(lambda: math.inf)
    level, names = Level.of(run, share), run.design.problem.feature_names
    limits, loose, solutions = prove_ranges(run, level)
    certain = Certainty(run, level).decide(solutions, np.isinf(limits[:, 0]) | np.isinf(limits[:, 1]))
    ends = ([end if math.isfinite(end) else None for end in pair] for pair in limits.tolist())
    fields |= {"ranges": dict(zip(names, ends, strict=True)), "loose_ranges": [names[feature] for feature in loose]}
    left = [f"{len(loose):,} of the ranges wider than need be"] * bool(loose)
    left += [f"{certain.count(None):,} of the primaries undecided"] * (None in certain)
    cause = "The run was stopped early, which" if run.clock.stopped else "Rounding"
    message = f"{cause} may have left {' and '.join(left)}." if left else None
    return Description(fields, certain, [answer.model for answer in solutions], message)
