"""The big-M model in Pyomo, in the user's units."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import LinearExpression

from mirsolve.base.arrays import Floats, Ints, bag_of_rows, positions_in_bags
from mirsolve.base.products import shifted_rows
from mirsolve.data.objective import Objective
from mirsolve.data.problem import Problem
from mirsolve.engine.milp.program import Rows
from mirsolve.linear.heuristic.start import find_start
from mirsolve.linear.mip.boxes import axis_design, box_of, choose_radii, enclose, generous_loss, guessed_radii
from mirsolve.linear.mip.formulation import Box, big_ms, error_rows, one_bag_rows, one_primary_rows
from mirsolve.linear.presolve.compile import Presolved
from mirsolve.linear.run import Run

OWN_CONSTRAINTS = ("one_primary", "one_bag", "above", "below")


class Origin(NamedTuple):
    """What a model was built from. `rows` holds the problem's row behind each `primary` variable."""

    problem: Problem
    objective: Objective
    rows: Ints

    def axes(self, design: Presolved) -> Presolved:
        instances = self.problem.instance_codes()[self.rows] if self.objective.injective else np.empty(0, np.int64)
        return axis_design(design, self.rows, instances)


def own_variables(model: pyo.ConcreteModel) -> list[pyo.Var]:
    """The variables in the order of the formulation's columns."""
    return [*model.primary.values(), *model.error.values(), *model.coefficient.values(), model.intercept]


def mean_loss(model: pyo.ConcreteModel) -> Any:
    return sum(error**model.origin.objective.power / len(model.error) for error in model.error.values())


def pyomo_model(run: Run) -> pyo.ConcreteModel:
    problem, objective = run.design.problem, run.design.objective
    links = _links(problem)
    origin = Origin(problem, objective, np.array(list(links.values()), np.int64))
    axes = origin.axes(run.design)
    sides, proved = _big_ms(run, axes)

    model = pyo.ConcreteModel("mirsolve")
    model.origin, model.big_m_proved = origin, proved
    model.bags = pyo.Set(initialize=problem.bag_ids.tolist())
    model.features = pyo.Set(initialize=list(problem.feature_names))
    model.links = pyo.Set(initialize=list(links), dimen=2)
    model.primary = pyo.Var(model.links, domain=pyo.Binary)
    model.error = pyo.Var(model.bags, domain=pyo.NonNegativeReals)
    limit = math.inf if objective.coef_bound is None else objective.coef_bound
    model.coefficient = pyo.Var(model.features, bounds=(-limit, limit))
    model.intercept = pyo.Var()
    if not objective.intercept:
        model.intercept.fix(0.0)
    model.loss = pyo.Objective(expr=mean_loss(model))

    offsets, variables = axes.bags.offsets, own_variables(model)
    labels = np.repeat(problem.labels, np.diff(offsets))
    features = np.column_stack([problem.features[origin.rows], np.ones(len(labels))])
    shared = one_bag_rows(axes.bags)
    instances = [variables[columns[0]].index()[1] for columns, *_ in shared.each()]
    _add_rows(model, "one_primary", model.bags, one_primary_rows(axes.bags), variables)
    _add_rows(model, "one_bag", instances, shared, variables)
    _add_rows(model, "above", model.links, error_rows(offsets, labels, features, sides[0]), variables)
    _add_rows(model, "below", model.links, error_rows(offsets, -labels, -features, sides[1]), variables)
    return model


def _links(problem: Problem) -> dict[tuple[str, str | int], int]:
    """The row of each bag and instance. An instance goes by its id, or by its position where ids do not suffice."""
    owners = bag_of_rows(problem.offsets)
    bags = problem.bag_ids[owners].tolist()
    if problem.instance_ids is not None:
        links: dict[tuple[str, str | int], int] = {}
        firsts = [links.setdefault(link, row) for row, link in enumerate(zip(bags, problem.instance_ids, strict=True))]
        if np.array_equal(problem.features[firsts], problem.features):
            return links
    positions = positions_in_bags(problem.offsets) + 1
    return {link: row for row, link in enumerate(zip(bags, positions.tolist(), strict=True))}


def _big_ms(run: Run, axes: Presolved) -> tuple[Floats, bool]:
    """The Ms in the labels' units, and whether they are proved to keep the optimum.

    They also cover a guessed box, which leaves room for added constraints to move the optimum.
    """
    find_start(run)
    design, enclosure = run.design, enclose(run)
    if enclosure is None:
        radii, outside_bound = choose_radii(run, axes, design.restore(run.incumbent.beta)[0])
        sides, proved = big_ms(axes.bags, box_of(axes, radii, generous_loss(run))), outside_bound > 0 or run.proved
    else:
        whitened = axes.bags._replace(
            features=shifted_rows(design.problem.features[axes.rows], design.basis.centre) @ design.basis.matrix
        )
        guessed = big_ms(axes.bags, box_of(axes, guessed_radii(axes), generous_loss(run)))
        sides, proved = np.maximum(big_ms(whitened, Box(enclosure.lower, enclosure.upper)), guessed), True
    return sides * axes.frame.label_unit, bool(proved)


def _add_rows(model: pyo.Block, name: str, index: Iterable[Any], rows: Rows, variables: Sequence[pyo.Var]) -> None:
    family = pyo.Constraint(index)
    model.add_component(name, family)
    for key, (columns, factors, lower, upper) in zip(index, rows.each(), strict=True):
        body = LinearExpression(linear_coefs=factors.tolist(), linear_vars=[variables[k] for k in columns.tolist()])
        family[key] = (body, lower) if lower == upper else (lower, body, upper)
