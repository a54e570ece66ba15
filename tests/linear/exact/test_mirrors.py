"""Mirror images in clusterwise regression: found where the lines are alike, and nowhere else."""

from dataclasses import replace

import numpy as np
import pytest
from oracle import enumerate_optimum
from runs import new_run

import mirsolve
from mirsolve.linear.exact.primaries.mirrors import find_lines
from mirsolve.linear.exact.primaries.search import PrimarySearch


def lines_problem(variant, points=7, lines=2, seed=0):
    """The problem, and the keywords of `solve`."""
    problem = mirsolve.generate("clusterwise", points=points, lines=lines, features=1, noise=0.3, seed=seed)
    random, rows, keywords = np.random.default_rng(seed), problem.features.copy(), {}
    match variant:
        case "rows and columns in any order":
            order = np.argsort(np.repeat(np.arange(points), lines) + random.random(len(rows)))
            rows = rows[order][:, random.permutation(2 * lines)]
        case "base level":
            rows = np.delete(rows, 1, axis=1)
        case "interactions":
            rows = np.column_stack([rows[:, ::2].sum(axis=1), rows[:, 2:]])
        case "shared slope":
            rows = np.column_stack([rows[:, 1::2], rows[:, ::2].sum(axis=1)])
        case "weights and ridge":
            problem, keywords = replace(problem, weights=random.random(points)), {"ridge": 0.01}
        case "unmatched":
            keywords = {"unmatched_cost": 0.02}
        case "absolute loss":
            keywords = {"loss": "l1"}
        case "last digit":
            rows[0, 0] = np.nextafter(rows[0, 0], 9.0)
        case "base level without intercept":
            rows, keywords = np.delete(rows, 1, axis=1), {"intercept": False}
        case "base level under a ridge":
            rows, keywords = np.delete(rows, 1, axis=1), {"ridge": 0.1}
        case "one flat line":
            rows = rows[:, 1:]
        case "costs":
            problem = replace(problem, costs=np.tile(np.arange(lines) / 10, points))
        case "known link":
            problem = replace(problem, known=np.where(np.arange(len(rows)) == 1, 1, -1))
        case "bound":
            keywords = {"bounds": {"x1": (0.0, 0.1)}}
    names = tuple(f"x{k + 1}" for k in range(rows.shape[1]))
    return replace(problem, features=np.ascontiguousarray(rows), feature_names=names, truth=None), keywords


ALIKE = (
    *("plain", "rows and columns in any order", "base level", "interactions", "shared slope", "weights and ridge"),
    *("unmatched", "absolute loss"),
)
UNLIKE = (
    *("last digit", "base level without intercept", "base level under a ridge", "one flat line", "costs"),
    *("known link", "bound"),
)


def finished_search(run):
    search = PrimarySearch(run)
    while not search.finished:
        search.advance(0)
    return search


@pytest.mark.parametrize("variant", ALIKE + UNLIKE)
def test_lines_are_alike_only_if_they_are_exactly_so(variant):
    for lines in (2, 3, 4):
        problem, keywords = lines_problem(variant, lines=lines)
        assert len(set(find_lines(new_run(problem, **keywords))) - {0}) == lines * (variant in ALIKE)


@pytest.mark.parametrize("variant", ALIKE + UNLIKE)
def test_the_search_proves_the_optimum_of_enumeration(variant):
    problem, keywords = lines_problem(variant, points=5 if variant == "absolute loss" else 6, seed=1)
    run, optimum = new_run(problem, **keywords), enumerate_optimum(problem, **keywords)
    assert optimum * (1 - 1e-4) <= finished_search(run).bound * run.loss_unit <= optimum


@pytest.mark.parametrize("lines", [3, 4])
def test_one_image_gives_the_same_optimum_with_a_fraction_of_the_nodes(lines):
    alike, unlike = (new_run(lines_problem(variant, 24, lines)[0]) for variant in ("plain", "last digit"))
    assert finished_search(alike).bound == pytest.approx(finished_search(unlike).bound, rel=2e-4)
    assert 3 * alike.nodes < unlike.nodes
