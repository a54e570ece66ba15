"""The back ends and the Pyomo model on every term of the objective and on awkward columns, against enumeration."""

import numpy as np
import pyomo.environ as pyo
import pytest
from awkward import FEATURE_KINDS, LABEL_KINDS, awkward_problem, random_terms
from oracle import enumerate_optimum

import mirsolve

BACKENDS = ("highs", "cpsat", "scip")
TERMS = ("cost", "weight", "known", "unmatched", "ridge", "bounds")


def case(seed, kinds, label_kind="plain", terms=None, bags=7):
    """A problem, the keywords of its objective, and its optimum."""
    loss, injective = ("l2", "l1")[seed % 2 and terms != ["ridge"]], bool(seed // 2 % 2)
    problem, meant = awkward_problem(seed, kinds, label_kind, bags=bags, size=2, shared=injective)
    problem, keywords = random_terms(problem, np.random.default_rng(seed), loss, terms)
    keywords |= {"loss": loss, "injective": injective}
    exact = problem if keywords.get("ridge") or keywords.get("bounds") else replace_features(problem, meant)
    return problem, keywords, enumerate_optimum(exact, **keywords)


def replace_features(problem, meant):
    return mirsolve.Problem(
        **vars(problem) | {"features": meant.features, "feature_names": meant.feature_names, "truth": None}
    )


def solved(problem, keywords, method, pyomo, **limits):
    if not pyomo:
        return mirsolve.solve(problem, method=method, threads=1, **keywords, **limits)
    model = mirsolve.build_model(problem, guess_box=True, **keywords)
    result = mirsolve.solve_model(model, method=method, threads=1, **limits)
    assert pyo.value(model.loss) == pytest.approx(result.objective, rel=1e-9)
    return result


@pytest.fixture(autouse=True)
def poor_start(monkeypatch):
    for module in ("mip.methods", "mip.user_model", "heuristic.stages"):
        monkeypatch.setattr(f"mirsolve.linear.{module}.find_start", lambda run: run.incumbent)


@pytest.mark.parametrize("pyomo", [False, True])
@pytest.mark.parametrize("terms", [*([term] for term in TERMS), TERMS], ids="+".join)
def test_each_term_equals_enumeration(terms, pyomo):
    for seed in range(4):
        problem, keywords, optimum = case(seed, ["gaussian"], terms=terms)
        result = solved(problem, keywords, BACKENDS[(seed + pyomo) % 3], pyomo)
        assert (result.status, mirsolve.verify(problem, result)) == ("optimal", [])
        assert result.objective == pytest.approx(optimum, rel=1e-4)
        assert result.lower_bound <= optimum * (1 + 1e-9)


@pytest.mark.parametrize("pyomo", [False, True])
@pytest.mark.parametrize("loss", ["l1", "l2"])
def test_a_model_whose_coefficients_are_all_fixed_is_proved(loss, pyomo):
    problem = awkward_problem(0, ["gaussian"], bags=6, size=2).problem
    for intercept in (True, False):
        keywords = {"loss": loss, "bounds": {"x1": (0.5, 0.5)}, "intercept": intercept}
        result = solved(problem, keywords, "highs", pyomo)
        assert (result.status, result.objective) == ("optimal", pytest.approx(enumerate_optimum(problem, **keywords)))


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(FEATURE_KINDS)))
def test_no_false_claim_on_awkward_columns(seed, kind):
    problem, keywords, optimum = case(seed, [kind], LABEL_KINDS[seed % 6], bags=6)
    result = solved(problem, keywords, BACKENDS[seed % 3], pyomo=seed % 5 == 0, time_limit=2)
    assert mirsolve.verify(problem, result) == []
    assert result.lower_bound <= optimum * (1 + 1e-7)
    assert result.status != "optimal" or result.objective <= optimum * (1 + 2e-4)
