"""`solve_model` against enumeration of the same problem, restricted in another way."""

import itertools
from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
import pytest
from awkward import awkward_problem
from oracle import assignments, enumerate_optimum
from scipy.optimize import linprog, lsq_linear
from tiny import tiny_problem

from mirsolve import InputError, Problem, build_model, solve_model, verify

BACKENDS = ("highs", "cpsat", "scip")


def solved(problem, model, method="highs"):
    result = solve_model(model, method=method, threads=1)
    assert verify(problem, result) == []
    for constraint in model.component_data_objects(pyo.Constraint):
        if constraint.parent_component().name not in ("above", "below"):
            assert constraint.slack() >= -1e-6
    assert pyo.value(model.loss) == pytest.approx(result.objective)
    return result


def assert_optimal(result, optimum):
    assert result.status == "optimal"
    assert result.objective == pytest.approx(optimum, rel=2e-4, abs=1e-11)
    assert result.lower_bound <= optimum * (1 + 1e-6) + 1e-12


def bounded_squares(problem, lower, upper):
    features = np.column_stack([problem.features, np.ones(problem.n_rows)])
    fits = (
        lsq_linear(features[list(rows)], problem.labels, (lower, upper), method="bvls")
        for rows in assignments(problem, False)
    )
    return min(np.mean(fit.fun**2) for fit in fits)


def with_columns(problem, columns):
    names = tuple(problem.feature_names[k] for k in columns)
    return replace(problem, features=problem.features[:, list(columns)], feature_names=names)


@pytest.mark.parametrize("method", BACKENDS)
def test_signs(method):
    problem = tiny_problem("gaussian", 1, bags=8)
    free = solved(problem, build_model(problem))
    signs = -np.sign(list(free.coefficients.values()))
    model = build_model(problem)
    model.signs = pyo.ConstraintList()
    for sign, coefficient in zip(signs, model.coefficient.values(), strict=True):
        model.signs.add(sign * coefficient >= 0)
    result = solved(problem, model, method)
    lower, upper = [*np.where(signs > 0, 0, -np.inf), -np.inf], [*np.where(signs > 0, np.inf, 0), np.inf]
    assert_optimal(result, bounded_squares(problem, lower, upper))
    assert result.objective > free.objective
    assert (signs * result.coefficients_for(problem) >= 0).all()


@pytest.mark.parametrize(("method", "loss"), [("highs", "l1"), ("highs", "l2"), ("cpsat", "l2"), ("scip", "l1")])
def test_sparsity(method, loss):
    problem = tiny_problem("gaussian", 2)
    model = build_model(problem, loss=loss, coef_bound=5)
    model.used = pyo.Var(model.features, domain=pyo.Binary)
    model.switch = pyo.Constraint(model.features, [-1, 1], rule=lambda m, k, s: s * m.coefficient[k] <= 5 * m.used[k])
    model.few = pyo.Constraint(expr=sum(model.used.values()) <= 1)
    result = solved(problem, model.clone(), method)
    assert_optimal(result, min(enumerate_optimum(with_columns(problem, [k]), loss, coef_bound=5) for k in (0, 1)))


@pytest.mark.parametrize(("loss", "injective"), list(itertools.product(("l1", "l2"), (False, True))))
def test_forbidden_link(loss, injective):
    problem = tiny_problem("gaussian", 3, bags=7, shared=True)
    model = build_model(problem, loss=loss, injective=injective)
    entry = next(entry for entry in solved(problem, model).assignment if entry["runner_up"] is not None)
    model.primary[entry["bag"], entry["instance"]].fix(0)
    bags = np.repeat(problem.bag_ids, problem.sizes)
    kept = (bags != entry["bag"]) | (problem.instance_ids != entry["instance"])
    offsets = np.searchsorted(np.flatnonzero(kept), problem.offsets)
    rest = replace(problem, features=problem.features[kept], instance_ids=problem.instance_ids[kept], offsets=offsets)
    assert_optimal(solved(problem, model), enumerate_optimum(rest, loss, injective))


@pytest.mark.parametrize("kind", ["gaussian", "mixed scales", "large offsets"])
def test_a_constraint_on_two_coefficients_is_in_the_users_units(kind):
    problem = tiny_problem(kind, 4, bags=7)
    ratio = 1e11 if kind == "mixed scales" else 2.0
    model = build_model(problem, loss="l1")
    model.tied = pyo.Constraint(expr=model.coefficient["x1"] == model.coefficient["x2"] / ratio)
    merged = replace(problem, features=problem.features @ [[1.0], [ratio]], feature_names=("x",))
    result = solved(problem, model)
    assert result.objective == pytest.approx(enumerate_optimum(merged, "l1"), rel=2e-4)
    assert result.coefficients["x1"] * ratio == pytest.approx(result.coefficients["x2"])


@pytest.mark.parametrize("forced", [0, 2])
def test_constraints_that_push_the_optimum_far_out_give_no_false_claim(forced):
    problem = tiny_problem("gaussian", 5)
    model = build_model(problem)
    [*model.coefficient.values(), model.intercept][forced].setlb(300)
    result = solved(problem, model)
    optimum = bounded_squares(problem, np.where(np.arange(3) == forced, 300, -np.inf), np.inf)
    assert result.lower_bound <= optimum * (1 + 1e-6)
    if result.status == "optimal_in_box":
        radii = np.array([*(high for _, high in result.box.values()), np.inf])
        optimum = bounded_squares(problem, np.where(np.arange(3) == forced, 300, -radii), radii)
    assert result.status.startswith("optimal")
    assert result.objective == pytest.approx(optimum, rel=2e-4)


def test_redundant_features_keep_their_own_coefficients():
    problem = tiny_problem("equal columns", 0)
    model = build_model(problem)
    model.split = pyo.Constraint(expr=model.coefficient["x1"] - model.coefficient["x2"] == 700)
    result = solved(problem, model)
    assert_optimal(result, enumerate_optimum(problem))
    assert result.coefficients["x1"] - result.coefficients["x2"] == pytest.approx(700)


@pytest.mark.parametrize("method", BACKENDS)
@pytest.mark.parametrize("total", [None, 0.0])
def test_a_categorical_column_keeps_the_proof(method, total):
    plain = tiny_problem("gaussian", 1, bags=9)
    level = (plain.features[:, 1] > 0).astype(float)
    problem = replace(
        plain, features=np.column_stack([plain.features[:, 0], level, 1 - level]), feature_names=tuple("xab")
    )
    free = solved(problem, build_model(problem)).coefficients
    sign = -np.sign(free["a"] - free["b"])
    model = build_model(problem)
    model.order = pyo.Constraint(expr=sign * (model.coefficient["a"] - model.coefficient["b"]) >= 0)
    if total is not None:
        model.centred = pyo.Constraint(expr=model.coefficient["a"] + model.coefficient["b"] == total)
    bounds = {"a": (0, None) if sign > 0 else (None, 0), "b": (0, 0)}
    assert_optimal(solved(problem, model, method), enumerate_optimum(problem, bounds=bounds))


@pytest.mark.parametrize("method", BACKENDS)
@pytest.mark.parametrize("units", [(1e-9, 1e-9), (1e9, 1e9), (1.0, 1e-9)])
def test_a_budget_through_added_variables_gives_one_answer_in_any_units(method, units):
    problem = tiny_problem("gaussian", 2, bags=7)
    scaled = replace(problem, features=problem.features * units)
    model = build_model(scaled, loss="l1")
    model.size = pyo.Var(model.features, domain=pyo.NonNegativeReals)
    model.covers = pyo.Constraint(model.features, [-1, 1], rule=lambda m, k, s: s * m.coefficient[k] <= m.size[k])
    model.budget = pyo.Constraint(expr=sum(model.size.values()) <= 0.3 / max(units))
    result = solve_model(model, method=method, threads=1)
    assert sum(map(abs, result.coefficients.values())) <= 0.3 / max(units) * (1 + 1e-8)

    # The same as an LP for each assignment, over the positive and negative parts of the coefficients and the residuals.
    def least(rows):
        features, ones = scaled.features[list(rows)] / max(units), np.ones((7, 1))
        equations = np.hstack([features, -features, ones, -ones, np.eye(7), -np.eye(7)])
        return linprog([0] * 6 + [1 / 7] * 14, [[1] * 4 + [0] * 16], [0.3], equations, problem.labels).fun

    assert_optimal(result, min(map(least, assignments(problem, False))))


@pytest.mark.parametrize("method", BACKENDS)
@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_a_row_on_the_links_holds_in_any_units(method, unit):
    problem = tiny_problem("gaussian", 3, bags=7)
    model = build_model(problem)
    best = [(entry["bag"], entry["instance"]) for entry in solved(problem, model).assignment]
    model.other = pyo.Constraint(expr=sum(unit * model.primary[link] for link in best) <= 4 * unit)
    result = solve_model(model, method=method, threads=1)
    assert sum(model.primary[link].value for link in best) <= 4
    table = np.column_stack([problem.features, np.ones(problem.n_rows)])
    taken = {row for row, link in enumerate(model.links) if link in best}
    allowed = [list(rows) for rows in assignments(problem, False) if len(taken.intersection(rows)) <= 4]
    assert_optimal(result, min(np.linalg.lstsq(table[rows], problem.labels)[1][0] for rows in allowed) / 7)


def test_the_last_digit_of_a_constant_column_is_not_fitted():
    problem, meant = awkward_problem(0, ["only rounding"], bags=7, size=2)
    result = solved(problem, build_model(problem))
    assert_optimal(result, enumerate_optimum(meant))
    assert abs(result.coefficients["x1"]) < 100


def test_a_freed_intercept_and_widened_bounds_are_honoured():
    problem = tiny_problem("gaussian", 1)
    model = build_model(problem, intercept=False, coef_bound=0.01)
    model.intercept.unfix()
    assert_optimal(solved(problem, model), enumerate_optimum(problem, coef_bound=0.01))
    for coefficient in model.coefficient.values():
        coefficient.bounds = (-50, None)
    assert_optimal(solved(problem, model), enumerate_optimum(problem))


def test_a_forbidden_link_is_not_swapped_for_its_equal():
    bags = [[[0.0], [0.0]], [[1.0]], [[2.0]]]
    problem = Problem.from_bags(bags, [0, 1, 3], instance_ids=[["a", "b"], ["c"], ["d"]])
    model = build_model(problem)
    model.primary["1", "a"].fix(0)
    assert solved(problem, model).assignment[0]["instance"] == "b"


def crossed_sums(model):
    total = sum(model.coefficient.values())
    model.high, model.low = pyo.Constraint(expr=total >= 1), pyo.Constraint(expr=total <= -1)


def crossed_ends(model):
    model.intercept.bounds = (1, 0)


def too_many_links(model):
    model.many = pyo.Constraint(expr=sum(model.primary.values()) >= len(model.bags) + 1)


def small_errors(model):
    model.small = pyo.Constraint(expr=sum(model.error.values()) <= 1e-3)


def small_errors_and_intercept(model):
    small_errors(model)
    model.intercept.bounds = (-5, 5)


@pytest.mark.parametrize("method", BACKENDS)
@pytest.mark.parametrize(
    "change", [crossed_sums, crossed_ends, too_many_links, small_errors, small_errors_and_intercept]
)
def test_conflicting_constraints_are_infeasible(method, change):
    problem = tiny_problem("gaussian", 0)
    model = build_model(problem, coef_bound=10 if "errors" in change.__name__ else None)
    change(model)
    result = solve_model(model, method=method, threads=1)
    assert (result.status, result.objective, result.stop_reason) == ("infeasible", None, "constraints conflict")
    assert "cannot be checked" in verify(problem, result)[0]


def test_errors_that_a_far_model_might_meet_are_not_called_infeasible():
    model = build_model(tiny_problem("gaussian", 0))
    small_errors(model)
    result = solve_model(model, threads=1)
    assert (result.status, result.stop_reason) == ("unknown", "nothing found in box")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.add_component("c", pyo.Constraint(expr=m.intercept**2 <= 1)), "c is not linear"),
        (lambda m: m.add_component("c", pyo.Constraint(expr=m.error["1"] >= m.intercept)), "from above only"),
        (lambda m: m.add_component("c", pyo.SOSConstraint(var=m.error, sos=1)), "SOSConstraint"),
        (lambda m: m.loss.set_value(m.loss.expr + m.intercept), "objective has changed"),
        (lambda m: m.one_primary["1"].deactivate(), "one_primary"),
        (lambda m: setattr(m.intercept, "domain", pyo.Integers), "domain"),
        (lambda m: m.one_primary["1"].set_value(m.one_primary["1"].body <= 1), "is edited"),
        (lambda m: m.above[m.links.first()].set_value(m.error["1"] >= 0), "is edited"),
        (lambda m: m.del_component("coefficient"), "is edited"),
    ],
)
def test_what_cannot_be_honoured_is_refused(change, message):
    model = build_model(tiny_problem("gaussian", 0))
    change(model)
    with pytest.raises(InputError, match=message):
        solve_model(model)


def test_instances_go_by_position_where_ids_do_not_tell_them_apart():
    problem = Problem.from_bags([[[1.0], [2.0]], [[3.0]]], [1, 2], instance_ids=[["a", "a"], ["b"]])
    assert list(build_model(problem).links) == [("1", 1), ("1", 2), ("2", 1)]
