"""From a trained model to each link's probability and each bag's primary, for `fit` and `MIRRegressor` alike."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mirsolve.base.arrays import Floats, Ints, cheapest_rows
from mirsolve.data.objective import UNMATCHED
from mirsolve.data.problem import Problem
from mirsolve.engine.assignment import assign
from mirsolve.engine.primaries import describe_assignment
from mirsolve.learning.em import Expectation
from mirsolve.learning.links.bags import LinkedBags
from mirsolve.learning.links.posterior import Beliefs
from mirsolve.learning.preparation import Prepared
from mirsolve.learning.scaling import FARTHEST


class Links(NamedTuple):
    """In the problem's order."""

    probabilities: Floats  # For each row.
    unmatched: Floats  # For each bag, the probability that it has no primary.
    primaries: Ints  # For each bag, a row or UNMATCHED.

    def unmatched_share(self, problem: Problem) -> float:
        return float(np.average(self.unmatched, weights=problem.weights))


def conclude(
    prepared: Prepared, bags: LinkedBags, predictions: Floats, beliefs: Beliefs, claims: Floats | Ints | None = None
) -> Links:
    """`predictions` are standard, for the rows of `bags`. `claims` are a method's own shares by row, or its rows."""
    problem, predictions = prepared.problem, predictions.clip(-FARTHEST, FARTHEST)
    if not prepared.optional.any():
        bags = replace(bags, optional=bags.optional & False)
    expectation = Expectation(bags, beliefs)
    found = favour = expectation.posterior.probabilities(expectation.pooled(predictions))
    if bags.pooling:
        shortfalls = bags.by_row(bags.pooling * expectation.pooled(predictions)) - bags.pooling * predictions
        found = (shortfalls == 0) * bags.by_row(found / bags.sums(1.0 * (shortfalls == 0)))
        favour = bags.by_row(favour) / (1 + shortfalls)
    elif claims is not None:
        kept = None if claims.dtype.kind == "f" else np.isin(np.arange(len(found)), claims)
        favour = claims.astype(np.float64) if kept is None else found + 2.0 * kept
    probabilities, favours = np.zeros((2, problem.n_rows))
    probabilities[prepared.rows], favours[prepared.rows] = found, favour
    unmatched = (1 - np.add.reduceat(probabilities, problem.offsets[:-1])).clip(0) * prepared.optional
    return Links(probabilities, unmatched, _favourites(prepared, favours, unmatched))


def _favourites(prepared: Prepared, favours: Floats, unmatched: Floats) -> Ints:
    """The assignment with the most favour. No match is one more row, with an instance of its own."""
    problem, instances = prepared.problem, prepared.instances
    ends, count = problem.offsets[1:], problem.n_bags
    rows = np.insert(np.arange(problem.n_rows), ends, UNMATCHED)
    usable = np.insert(prepared.allowed, ends, prepared.optional)
    offsets = np.append(0, usable.cumsum())[problem.offsets + np.arange(count + 1)]
    if len(instances):
        instances = np.insert(instances, ends, instances.max() + 1 + np.arange(count))[usable]
    return rows[usable][assign(-np.insert(favours, ends, unmatched)[usable], offsets, instances)]


def describe(problem: Problem, predictions: Floats, links: Links) -> list[dict[str, Any]]:
    """A result's entries, with the probabilities. The runner-up of an unmatched bag is its likeliest instance."""
    lacking = links.primaries == UNMATCHED
    shown = np.where(lacking, cheapest_rows(-links.probabilities, problem.offsets), links.primaries)
    entries, names = describe_assignment(problem, predictions, shown), problem.instance_names().tolist()
    rounded, offsets = links.probabilities.round(9).tolist(), problem.offsets.tolist()
    columns = entries, offsets, offsets[1:], shown.tolist(), links.unmatched.round(9).tolist(), lacking.tolist()
    for entry, start, end, row, unmatched, lacks in zip(*columns, strict=False):
        entry["probability"], entry["unmatched_probability"] = unmatched if lacks else rounded[row], unmatched
        entry["instances"], entry["probabilities"] = names[start:end], rounded[start:end]
        if lacks:
            entry |= {"runner_up": entry["instance"]} | dict.fromkeys(("instance", "prediction", "residual", "margin"))
    return entries
