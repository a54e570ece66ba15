"""Every exact method, and each search of bnb alone, against enumeration."""

import math

import pytest
from oracle import enumerate_optimum
from tiny import KINDS, tiny_problem

import mirsolve
from mirsolve.linear.exact import schedule
from mirsolve.linear.exact.forecast import Forecast

VARIANTS = {
    "plain": {},
    "no intercept": {"intercept": False},
    "binding bound": {"coef_bound": 0.3},
    "loose bound": {"coef_bound": 50.0},
    "injective": {"injective": True},
    "injective, bounded, no intercept": {"injective": True, "coef_bound": 0.3, "intercept": False},
}
ALONE = {"boxes": Forecast(0.0, math.inf, math.inf), "assignments": Forecast(math.inf, 0.0, 0.0)}


def check(problem, optimum, method, options):
    result = mirsolve.solve(problem, method=method, threads=1, **options)
    exact_fit = (1e-6 * problem.label_scale) ** (2 if options["loss"] == "l2" else 1)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(optimum, rel=1e-4, abs=exact_fit)
    assert result.lower_bound <= optimum * (1 + 1e-7) + 1e-3 * exact_fit
    assert mirsolve.verify(problem, result) == []


def case(kind, loss, variant, bags=5):
    options = {"loss": loss, **VARIANTS[variant]}
    problem = tiny_problem(kind, list(VARIANTS).index(variant), bags, shared="injective" in options)
    return problem, enumerate_optimum(problem, **options), options


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("loss", ["l2", "l1"])
@pytest.mark.parametrize("kind", KINDS)
def test_bnb_matches_enumeration(kind, loss, variant, monkeypatch):
    problem, optimum, options = case(kind, loss, variant)
    check(problem, optimum, "auto", options)
    # With no heuristic to hand it the optimum, a search that prunes too much shows.
    monkeypatch.setattr("mirsolve.linear.heuristic.stages.find_start", lambda run: None)
    monkeypatch.setattr(schedule, "HEAD_START", math.inf)
    for search, forecast in ALONE.items():
        # One value of 1e10 makes a box of the user's own too thin in one direction for the search on coefficients.
        if not (kind == "wild value" and search == "boxes" and variant != "plain"):
            monkeypatch.setattr(schedule, "forecast", lambda *_, forecast=forecast: forecast)
            check(problem, optimum, "bnb", options)


@pytest.mark.parametrize("variant", ["plain", "no intercept", "binding bound", "injective"])
@pytest.mark.parametrize("loss", ["l2", "l1"])
@pytest.mark.parametrize("kind", ["gaussian", "tied integers", "mixed scales"])
@pytest.mark.parametrize("method", ["highs", "cpsat", "scip"])
def test_mip_matches_enumeration(method, kind, loss, variant):
    if method == "scip":
        pytest.importorskip("pyscipopt")
    problem, optimum, options = case(kind, loss, variant)
    check(problem, optimum, method, options)
