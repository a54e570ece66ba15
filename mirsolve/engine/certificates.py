"""Handing a problem and a certificate to the checker."""

import hashlib
from pathlib import Path

import numpy as np

from mirsolve.base.errors import InputError
from mirsolve.data.objective import Objective
from mirsolve.data.problem import OPEN, Problem
from mirsolve.engine.checker.archive import DamagedError, UnprovedError, read
from mirsolve.engine.checker.check import proved_bound
from mirsolve.engine.checker.statement import Statement


def statement_of(problem: Problem, objective: Objective) -> Statement:
    if objective.injective and problem.instance_ids is None:
        problem.instance_codes()  # Refuses, with the remedy.
    return Statement(
        features=problem.features,
        offsets=problem.offsets,
        labels=problem.labels,
        weights=np.ones(problem.n_bags) if problem.weights is None else problem.weights,
        costs=np.zeros(problem.n_rows) if problem.costs is None else problem.costs,
        known=np.full(problem.n_rows, OPEN) if problem.known is None else problem.known,
        instances=problem.instance_names().tolist() if objective.injective else None,
        power=objective.power,
        intercept=bool(objective.intercept),
        ridge=float(objective.ridge),
        unmatched_cost=objective.unmatched_cost,
        names=problem.feature_names,
        coef_bound=objective.coef_bound,
        bounds=objective.bounds,
        base=objective.base,
    )


def digest_of(problem: Problem, objective: Objective) -> str:
    """It tells a certificate of another problem from a false one. No proof rests on it."""
    statement, digest = statement_of(problem, objective), hashlib.sha256()
    unmatched_cost = -1.0 if statement.unmatched_cost is None else statement.unmatched_cost
    options = [statement.power, objective.injective, statement.intercept, statement.ridge, unmatched_cost]
    for values in (*statement[:6], *objective.coefficient_bounds(problem), options):
        digest.update((np.ascontiguousarray(values, "<f8") + 0.0).tobytes())
    return digest.hexdigest()


def bound_faults(problem: Problem, objective: Objective, lower_bound: float, path: str | Path) -> list[str]:
    """Why the certificate does not prove the bound; an empty list if it does."""
    remedy = "Give a file written by `mirsolve solve --certificate`."
    try:
        certificate = read(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. {remedy}") from error
    except DamagedError as error:
        raise InputError(f"{path} is damaged, or is not a certificate: {error}. {remedy}") from error
    if certificate.digest != digest_of(problem, objective):
        return ["The certificate is of other data, of rows in another order, or of another objective."]
    try:
        proved = proved_bound(statement_of(problem, objective), certificate)
    except UnprovedError as error:
        return [f"The certificate proves no bound: {error}."]
    if not lower_bound <= proved:
        return [
            f"The certificate proves a bound of {proved:.15g}, but the result states {lower_bound:.15g}. "
            "Use the result that was written with this certificate."
        ]
    return []
