"""What every family promises."""

import numpy as np
import pytest

from mirsolve import InputError, generate
from mirsolve.base.arrays import bag_of_rows

LINEAR = [
    ("planted", {"bags": 900, "noise": 0}),
    ("planted", {"bags": 900, "noise": 0, "overlap": 0.5}),
    ("planted", {"bags": 900, "noise": 0, "pool": 1000}),
    ("blocks", {"blocks": 300, "size": 4, "labels": 3, "noise": 0}),
    ("dictatorship", {"bags": 900, "dimension": 20, "rescale": 0.1}),
    ("label-cover", {"bags": 900, "rescale": 0.1}),
    ("3sat", {"clauses": 900, "satisfiable": True}),
]
RECIPES = [*LINEAR, ("synthetic", {"bags": 900, "size": 3, "temperature": 20, "held_out": 1})]


@pytest.mark.parametrize(("family", "parameters"), [*LINEAR, ("clusterwise", {"noise": 0})])
def test_the_planted_model_fits_its_primaries_exactly(family, parameters):
    problem = generate(family, **parameters)
    truth = problem.truth
    assert problem.features[truth.primaries] @ truth.coefficients + truth.intercept == pytest.approx(problem.labels)


@pytest.mark.parametrize(("family", "parameters"), RECIPES)
def test_the_seed_fixes_the_problem(family, parameters):
    first, again, other = (generate(family, seed=seed, **parameters) for seed in (1, 1, 2))
    assert np.array_equal(first.features, again.features)
    assert np.array_equal(first.labels, again.labels)
    assert not np.array_equal(first.features, other.features)


@pytest.mark.parametrize(("family", "parameters"), RECIPES)
def test_primaries_are_injective_and_no_position_reveals_them(family, parameters):
    problem = generate(family, **parameters)
    codes, bags, primaries = problem.instance_codes(), bag_of_rows(problem.offsets), problem.truth.primaries
    assert (bags[primaries] == np.arange(problem.n_bags)).all()
    assert len(set(codes[primaries])) == problem.n_bags
    assert len(set(zip(bags, codes, strict=True))) == problem.n_rows
    places = np.bincount(primaries - problem.offsets[:-1])
    assert places / problem.n_bags == pytest.approx(1 / problem.sizes.max(), abs=0.06)


@pytest.mark.parametrize(
    ("family", "parameters", "message"),
    [
        ("plantd", {}, "Choose from: planted, blocks"),
        ("planted", {"bgas": 3}, "Choose from: bags, size"),
        ("planted", {"bags": 0}, "whole number of 1 or more"),
        ("planted", {"bags": 2.5}, "whole number"),
        ("planted", {"bags": "3"}, "whole number"),
        ("planted", {"bags": True}, "whole number"),
        ("planted", {"seed": -1}, "--seed"),
        ("planted", {"noise": float("nan")}, "--noise"),
        ("planted", {"overlap": 25}, "from 0 to 1"),
        ("planted", {"min_size": 4}, "--min-size"),
        ("planted", {"pool": 99}, "at least 100"),
        ("planted", {"pool": 200, "overlap": 0.1}, "Give one"),
        ("planted", {"size": 1, "overlap": 0.5}, "Lower --overlap"),
        ("planted", {"bags": np.int64(2**62), "size": np.int64(4)}, "limits"),
        ("planted", {"features": 10**12}, "limits"),
        ("planted", {"bags": 10**8, "features": 1}, "fewer bags"),
        ("blocks", {"size": 3, "labels": 4}, "--labels"),
        ("blocks", {"blocks": 1, "size": 10**6}, "limit"),
        ("clusterwise", {"lines": 10**6}, "limit"),
        ("synthetic", {"size": 3, "overlap": 0.1}, "--temperature"),
        ("synthetic", {"overlap": 0.1, "temperature": 3}, "Give one"),
        ("synthetic", {"bags": 10**6, "overlap": 0.1}, "fewer bags"),
        ("synthetic", {"held_out": 10**9}, "limits"),
        ("grouped", {}, "--table"),
        ("dictatorship", {"dimension": 1000}, "--bags"),
        ("dictatorship", {"bags": 10**10}, "limits"),
        ("label-cover", {"vertices": 10**9}, "2,000"),
        ("label-cover", {"vertices": 5}, "either even"),
        ("label-cover", {"edge_labels": 7}, "--edge-labels"),
        ("3sat", {"variables": 10**400}, "5,000"),
        ("3sat", {"clauses": 10**10}, "limits"),
        ("3sat", {"satisfiable": "no"}, "true or false"),
        ("3sat", {"cnf": 3}, "name of a file"),
    ],
)
def test_bad_recipes_are_refused_with_the_remedy(family, parameters, message):
    with pytest.raises(InputError, match=message):
        generate(family, **parameters)
