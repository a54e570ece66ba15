"""The big-M model in Pyomo, in the user's units."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import LinearExpression

from mirsolve.base.arrays import Floats, Ints, bag_of_rows, positions_in_bags
from mirsolve.base.products import shifted_rows
from mirsolve.data.objective import UNMATCHED, Objective, bag_shares, residuals_of
from mirsolve.data.problem import Problem
from mirsolve.engine.milp.program import RowSet
from mirsolve.linear.exact.coefficients.enclosure import Box
from mirsolve.linear.heuristic.start import find_start
from mirsolve.linear.mip.boxes import (
    bounded_radii,
    box_of,
    enclose,
    generous_loss,
    guessed_radii,
    is_whole,
    on_axes,
    typical_changes,
    within,
)
from mirsolve.linear.mip.formulation import big_ms, error_rows, one_bag_rows, one_primary_rows
from mirsolve.linear.presolve.candidates import Candidates
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.run import Run

OWN_VARIABLES = ("primary", "unmatched", "error", "coefficient", "intercept")
OWN_CONSTRAINTS = ("one_primary", "one_bag", "above", "below")
Link = tuple[str, str | int]


class Origin(NamedTuple):
    """What a Pyomo model was built from, and its parts as they were built."""

    problem: Problem
    objective: Objective
    candidates: Candidates  # Every link that is allowed, even one that no optimum needs: a constraint may force it.
    variables: list[pyo.Var]  # A choice for each candidate, the errors, the coefficients and the intercept.
    parts: list[Any]


def own_parts(model: pyo.ConcreteModel) -> list[Any]:
    """The model's own variables, and the expressions of its own active rows. An edit replaces one of them."""
    families = {name: getattr(model, name, {}) for name in (*OWN_VARIABLES, *OWN_CONSTRAINTS)}
    variables = [variable for name in OWN_VARIABLES for variable in families[name].values()]
    return variables + [row.expr for name in OWN_CONSTRAINTS for row in families[name].values() if row.active]


def mean_loss(origin: Origin) -> Any:
    problem, objective, rows = origin.problem, origin.objective, origin.candidates.rows
    shares, choices, others = bag_shares(problem), origin.variables[: len(rows)], origin.variables[len(rows) : -1]
    costs = np.where(
        rows == UNMATCHED, objective.unmatched_cost or 0.0, 0.0 if problem.costs is None else problem.costs[rows]
    )
    costs *= shares[bag_of_rows(origin.candidates.offsets(problem))]
    terms = [*(error**objective.power for error in others[: len(shares)]), *(each**2 for each in others[len(shares) :])]
    factors = [*shares.tolist(), *[objective.ridge] * problem.n_features, *costs.tolist()]
    return pyo.quicksum(factor * term for factor, term in zip(factors, [*terms, *choices], strict=True) if factor)


def pyomo_model(run: Run, standardised: bool = False) -> pyo.ConcreteModel:
    """With `standardised`, the rows see shifted and scaled features, through variables tied to the coefficients."""
    problem, objective = run.design.problem, run.design.objective
    links, open_bags = _links(problem, objective), objective.allowed(problem)[1]
    rows = np.array(list(links.values()), np.int64)
    candidates = Candidates.of(problem, rows, open_bags, problem.instance_codes() if objective.injective else rows[:0])
    offsets, matched = candidates.offsets(problem), candidates.rows != UNMATCHED
    axes, sides = on_axes(run.design), np.zeros((2, len(matched)))
    sides[:, matched], proved = _big_ms(run, axes, rows)

    model = pyo.ConcreteModel("mirsolve")
    model.big_m_proved, model.largest_m = proved, float(sides.max())
    model.bags = pyo.Set(initialize=problem.bag_ids.tolist())
    model.features = pyo.Set(initialize=list(problem.feature_names))
    model.links = pyo.Set(initialize=list(links), dimen=2)
    model.primary = pyo.Var(model.links, domain=pyo.Binary)
    model.unmatched = pyo.Var(problem.bag_ids[open_bags].tolist(), domain=pyo.Binary)
    model.error = pyo.Var(model.bags, domain=pyo.NonNegativeReals)
    ends = np.column_stack(objective.coefficient_bounds(problem)).tolist()
    model.coefficient = pyo.Var(model.features, bounds=dict(zip(problem.feature_names, map(tuple, ends), strict=True)))
    model.intercept = pyo.Var()
    if not objective.intercept:
        model.intercept.fix(0.0)
    primaries, no_matches = iter(model.primary.values()), iter(model.unmatched.values())
    choices = [next(primaries if is_link else no_matches) for is_link in matched]
    variables = [*choices, *model.error.values(), *model.coefficient.values(), model.intercept]
    model.origin = Origin(problem, objective, candidates, variables, parts=[])
    model.loss = pyo.Objective(expr=mean_loss(model.origin))

    labels = np.repeat(problem.labels, np.diff(offsets))
    features = shifted_rows(problem.features[candidates.rows], axes.basis.centre * standardised)
    if standardised:
        factors = np.append(1 / typical_changes(axes), 1.0)
        labels, features = labels - axes.frame.origin.intercept, features * factors
        variables = variables[: -len(factors)] + _add_standardised(model, axes, factors[:-1])
    shared = one_bag_rows(candidates.instances)
    names = [problem.instance_names()[candidates.rows[columns[0]]] for columns, *_ in shared.each()]
    _add_rows(model, "one_primary", model.bags, one_primary_rows(offsets), variables)
    _add_rows(model, "one_bag", names, shared, variables)
    for name, sign, side in zip(("above", "below"), (1, -1), sides, strict=True):
        family = error_rows(offsets, sign * labels, sign * features, side)
        _add_rows(model, name, model.links, family.select(np.flatnonzero(matched)), variables)
    model.origin.parts.extend(own_parts(model))
    return model


def _links(problem: Problem, objective: Objective) -> dict[Link, int]:
    """The row of each allowed link. An instance goes by its id, or by its position where ids do not suffice."""
    rows = np.flatnonzero(objective.allowed(problem)[0])
    bags = problem.bag_ids[bag_of_rows(problem.offsets)[rows]].tolist()
    if problem.instance_ids is not None:
        links: dict[Link, int] = {}
        named = zip(bags, problem.instance_ids[rows], strict=True)
        firsts = [links.setdefault(link, row) for link, row in zip(named, rows.tolist(), strict=True)]
        columns = (column for column in (problem.features, problem.costs) if column is not None)
        if all(np.array_equal(column[firsts], column[rows]) for column in columns):
            return links
    positions = positions_in_bags(problem.offsets)[rows] + 1
    return dict(zip(zip(bags, positions.tolist(), strict=True), rows.tolist(), strict=True))


def _big_ms(run: Run, axes: Presolved, rows: Ints) -> tuple[Floats, bool]:
    """The Ms of these rows in the labels' units, and whether they are proved to keep the optimum.

    They also cover a guessed box, which leaves room for added constraints to move the optimum.
    """
    problem = axes.problem
    labels, features = np.repeat(problem.labels, problem.sizes)[rows], problem.features[rows]

    def over(design: Presolved, box: Box) -> Floats:
        residuals, terms = residuals_of(labels, features, design.restore(box.middle))
        slopes = shifted_rows(features, design.basis.centre) @ design.basis.matrix * design.frame.label_unit
        return big_ms(residuals, np.abs(slopes) @ box.half + math.ulp(1.0) * terms)

    find_start(run)
    radii = guessed_radii(axes, run.answer.model.coefficients)
    enclosure = None if run.proved or is_whole(axes, radii) else enclose(run)
    radii = radii if enclosure or run.proved else bounded_radii(axes, run.answer.model.coefficients)
    bounded = within(axes, radii)
    sides = over(bounded, box_of(bounded, generous_loss(run)))
    if enclosure is None:
        return sides, run.proved or is_whole(axes, radii)
    return np.maximum(sides, over(run.design, enclosure.box)), True


def _add_standardised(model: pyo.ConcreteModel, axes: Presolved, factors: Floats) -> list[pyo.Var]:
    """Add each feature's `effect` for a typical change, and the `level` of the typical row's prediction."""
    model.effect, model.level = pyo.Var(model.features), pyo.Var()
    model.largest_factor = float(max(factors.max(), 1 / factors.min()))
    model.effect_of = pyo.Constraint(model.features)
    for name, factor in zip(model.features, factors.tolist(), strict=True):
        # Solvers ignore tiny factors, so the smaller of the two is 1.
        model.effect_of[name] = max(factor, 1) * model.effect[name] == max(1 / factor, 1) * model.coefficient[name]
    shifts = zip((axes.basis.centre * factors).tolist(), model.effect.values(), strict=True)
    typical = model.intercept + pyo.quicksum(shift * effect for shift, effect in shifts)
    model.level_of = pyo.Constraint(expr=model.level == typical - axes.frame.origin.intercept)
    return [*model.effect.values(), model.level]


def _add_rows(model: pyo.Block, name: str, index: Iterable[Any], rows: RowSet, variables: Sequence[pyo.Var]) -> None:
    family = pyo.Constraint(index)
    model.add_component(name, family)
    for key, (columns, factors, lower, upper) in zip(index, rows.each(), strict=True):
        body = LinearExpression(linear_coefs=factors.tolist(), linear_vars=[variables[k] for k in columns.tolist()])
        family[key] = (body, lower) if lower == upper else (lower, body, upper)
