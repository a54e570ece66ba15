"""No false claim, and no giving up, on columns as real tables have them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from awkward import FEATURE_KINDS, awkward_problem
from oracle import enumerate_optimum
from runs import new_run
from sweep import examine

import mirsolve
from mirsolve.engine.run import ContradictedBoundWarning, StopReason
from mirsolve.linear.conclusion import conclude

CLAIMS = Path(__file__).with_name("claims")


def planted_loss(problem, power=2):
    truth = problem.truth
    return np.mean(
        np.abs(problem.labels - problem.features[truth.primaries] @ truth.coefficients - truth.intercept) ** power
    )


@pytest.mark.parametrize("terms", [False, True])
@pytest.mark.parametrize("seed", range(2000, 2060))
def test_no_bound_exceeds_a_known_loss(seed, terms):
    assert examine(seed, terms, seconds=0.3, seconds_alone=0.03).faults == []


def test_a_bound_on_a_column_with_wild_values_cuts_off_no_optimum():
    finding = examine(50604, terms=True, seconds_alone=1.0)
    assert (finding.enumerated, finding.faults) == (True, [])


@pytest.mark.parametrize("loss", ["l2", "l1"])
@pytest.mark.parametrize("kind", FEATURE_KINDS)
def test_each_kind_of_column_is_proved(kind, loss):
    problem = awkward_problem(3, [kind], bags=30).problem
    result = mirsolve.solve(problem, loss=loss)
    assert result.status == "optimal"
    assert result.objective <= planted_loss(problem, 2 if loss == "l2" else 1) * (1 + 1e-4)


@pytest.mark.parametrize(
    ("name", "keywords", "at_most"),
    [
        ("last-digit", {}, 1e-25),
        ("last-digit", {"method": "highs"}, 1e-25),
        ("tiny-values", {}, 1e-25),
        ("balance", {}, 0.0025),
        ("decay", {}, 0.00329),
        ("arrival-times", {}, 0.0114),
        ("arrival-times", {"gap": 1e-9}, 0.0114),
        ("years-cubed", {"coef_bound": 1e6}, 2486.4),
        ("missing-code", {"injective": True}, 0.13168),
    ],
)
def test_tables_that_once_gave_false_or_no_proofs(name, keywords, at_most):
    problem = mirsolve.read(CLAIMS / f"{name}.csv")
    result = mirsolve.solve(problem, **keywords)
    assert (result.status, mirsolve.verify(problem, result)) == ("optimal", [])
    assert result.objective <= at_most


def test_fill_values_drop_no_column():
    problem = mirsolve.read(CLAIMS / "fill-values.csv")
    assert new_run(problem).bags.width == problem.n_features + 1
    assert mirsolve.solve(problem, time_limit=0.2).lower_bound <= 0.014


@pytest.mark.parametrize(
    ("kind", "dropped"),
    [("computed total", 1), ("only rounding", 1), ("levels", 1), ("constant total", 0), ("balance", 0)],
)
@pytest.mark.parametrize("bags", [10, 30_000])
def test_a_column_is_dropped_only_if_every_row_agrees(kind, dropped, bags):
    problem = awkward_problem(1, [kind, "timestamps"], bags=bags).problem
    assert new_run(problem).bags.width == problem.n_features + 1 - dropped
    spoilt = problem.features.copy()
    spoilt[-1, 0] += 1e-9
    assert new_run(replace(problem, features=spoilt)).bags.width == problem.n_features + 1


def test_a_huge_coefficient_on_tiny_values_hides_no_fit_of_the_large_ones():
    problem = awkward_problem(9, ["tiny values", "gaussian"], "faint noise", bags=12, shared=True).problem
    result = mirsolve.solve(problem, injective=True, threads=1)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(enumerate_optimum(problem, injective=True), rel=1e-4, abs=0)


def test_a_strong_feature_makes_no_fit_exact():
    problem = awkward_problem(0, ["strong feature", "arrival times"], bags=200).problem
    result = mirsolve.solve(problem, method="search")
    assert result.objective < 1e-12 * problem.labels.var()
    assert (result.status, result.gap) == ("feasible", 1.0)


def test_nearly_equal_columns_are_named():
    problem = mirsolve.generate("planted", bags=40, size=2, features=2, noise=0.1, seed=0)
    inches = [float(f"{value / 2.54:.10g}") for value in problem.features[:, 0]]
    features = np.column_stack([problem.features, inches])
    result = mirsolve.solve(replace(problem, features=features, feature_names=("cm", "age", "inches"), truth=None))
    assert result.status == "optimal"
    assert "'cm', 'inches' nearly reproduce each other" in result.message


def test_a_contradicted_bound_is_reported():
    run = new_run(mirsolve.generate("planted", seed=0))
    run.raise_bound(run.incumbent.loss * (1 + 1e-6))
    with pytest.warns(ContradictedBoundWarning):
        result = conclude(run, "bnb", StopReason.PRECISION)
    assert (result.status, result.stop_reason, result.lower_bound) == ("feasible", "bound contradicted", 0.0)


def test_a_giant_bag_costs_the_proof_few_boxes():
    small = mirsolve.generate("planted", bags=300, size=2, features=3, noise=0.1, seed=0)
    bags = [*np.split(small.features, small.offsets[1:-1]), np.random.default_rng(0).normal(size=(50_000, 3))]
    problem = mirsolve.Problem.from_bags(bags, np.append(small.labels, 0.3))
    result = mirsolve.solve(problem)
    assert (result.status, mirsolve.verify(problem, result)) == ("optimal", [])
    assert result.objective * 301 == pytest.approx(mirsolve.solve(small).objective * 300, rel=2e-4)


@pytest.mark.parametrize("injective", [False, True])
def test_the_order_of_rows_decides_no_tie(injective):
    for number in (1, 2):
        entry = mirsolve.solve(mirsolve.read(CLAIMS / f"tie-order-{number}.csv"), injective=injective).assignment[-1]
        assert (entry["instance"], entry["runner_up"], entry["margin"]) == ("p", "q", 0.0)
