from dataclasses import replace

import numpy as np

import mirsolve
from mirsolve.cli import caution as module
from mirsolve.cli.caution import caution


def said(problem, **options):
    result = mirsolve.solve(problem, method="pir", restarts=10, **options)
    return " ".join((caution(problem, result) or "").split())


def planted(**changes):
    return mirsolve.generate("planted", **{"bags": 600, "size": 4, "features": 2} | changes)


def test_inflated_slopes_are_shown_beside_those_of_fit():
    problem = planted(noise=1)
    text = said(problem)
    assert "report those of `mirsolve fit`" in text
    assert all(f"{value:.6g}" in text for value in mirsolve.fit(problem).coefficients.values())
    assert "shuffled" not in text
    assert "fit" not in said(problem, coef_bound=0.1)


def test_a_large_problem_is_judged_on_a_sample(monkeypatch):
    monkeypatch.setattr(module, "SHARE", 0.005)
    assert "on a sample of" in said(planted(bags=3000, noise=1.5, size=6))
    assert said(planted(bags=3000, noise=0.01)) == ""


def test_a_sound_solution_gets_no_caution():
    assert said(planted(noise=0.05)) == said(planted(noise=0)) == ""


def test_labels_that_any_model_fits_are_named(monkeypatch):
    monkeypatch.setattr(module, "SHARE", 0.5)
    problem = planted(bags=40, features=12)
    assert "do not determine" in said(replace(problem, labels=np.random.default_rng(0).normal(size=40)))
