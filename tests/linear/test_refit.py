import numpy as np
import pytest
from oracle import enumerate_optimum
from runs import new_run, plain_bags
from scipy.optimize import linprog, lsq_linear
from tiny import KINDS, tiny_problem

from mirsolve import Problem
from mirsolve.linear.refit.least_absolute import fit_deviations
from mirsolve.linear.refit.least_squares import fit_squares

FITS = {1: fit_deviations, 2: fit_squares}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("loss", ["l2", "l1"])
def test_presolve_refit_and_restore_give_the_exact_fit(kind, loss):
    source = tiny_problem(kind, 0, bags=7)
    problem = Problem.from_bags(source.features[source.offsets[:-1], None], source.labels)
    for settings in ({}, {"intercept": False}, {"coef_bound": 0.2}, {"coef_bound": 0.2, "intercept": False}):
        design = new_run(problem, loss=loss, **settings).design
        beta = np.zeros(design.bags.width)
        bound = FITS[design.bags.power](design.bags, np.arange(problem.n_bags), beta) * design.loss_unit
        coefficients, intercept = design.restore(beta)
        objective = np.mean(np.abs(problem.labels - problem.features @ coefficients - intercept) ** design.bags.power)
        assert [bound, objective] == pytest.approx([enumerate_optimum(problem, loss, **settings)] * 2, 1e-6, 1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_larger_fits_agree_with_scipy(seed):
    random = np.random.default_rng(seed)
    count, width = random.integers(5, 300), random.integers(1, 20)
    features, labels = random.normal(size=(count, width)), random.normal(size=count) * 2
    if seed % 2:
        features, labels = np.round(features / 1.5), np.round(labels)
    limit = [np.inf, 0.1, 0.5][seed % 3]
    identity = np.eye(count)
    cost = np.r_[np.zeros(width), np.ones(2 * count)]
    box = [(-limit, limit)] * width + [(0, None)] * (2 * count)
    expected = {
        1: linprog(cost, A_eq=np.hstack([features, identity, -identity]), b_eq=labels, bounds=box).fun,
        2: 2 * lsq_linear(features, labels, (-limit, limit), tol=1e-14).cost,
    }
    for power, fit in FITS.items():
        bags = plain_bags(features, labels, np.arange(count + 1), power)
        bags = bags._replace(lower=np.full(width, -limit), upper=np.full(width, limit))
        beta = random.normal(size=width)
        bound = fit(bags, np.arange(count), beta)
        assert np.abs(beta).max() <= limit
        assert [bound, (np.abs(labels - features @ beta) ** power).sum()] == pytest.approx(
            [expected[power]] * 2, rel=1e-7, abs=1e-9
        )
