"""`--polish`: local search from the incumbent."""

from mirsolve.run import Run


def polish_incumbent(run: Run) -> None:
    if not run.done:
        run.polish(run.incumbent.weights)
