"""The methods `auto` and `bnb`. They differ only where a proof seems out of reach."""

from mirsolve.exact.race import Race
from mirsolve.run import Run, StopReason


def auto(run: Run) -> StopReason:
    Race(run, proof_first=False).hold()
    return StopReason.PRECISION


def bnb(run: Run) -> StopReason:
    Race(run, proof_first=True).hold()
    return StopReason.PRECISION
