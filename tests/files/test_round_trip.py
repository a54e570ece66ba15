"""What is written comes back to the last bit."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from mirsolve import InputError, Problem, generate, read, write
from mirsolve.data.problem import Truth

SUFFIXES = [".csv", ".csv.gz", ".tsv", ".parquet", ".arff", ".json", ".npz"]
NAMES = [
    *["007", "7", "7.0", "1.10", "NA", "nan", "?", "Zoë, née B", "北京", "a b", "a;b", "a\tb", "a|b", "two\nlines"],
    *["#1", "# c", "%", "it's", "'q'", '"q"', '5" disk', "back\\slash", "{x}", "=1+1", "'=1", "-3", "@data", "1,5"],
]


def random_problem(seed):
    rng = np.random.default_rng(seed)
    sizes, width = rng.integers(1, 4, size=rng.integers(1, 6)), rng.integers(1, 5)

    def numbers(*shape):
        values = rng.normal(size=shape)
        kinds = [values, values.round(3), (9 * values).round(), values * 10.0 ** rng.integers(-300, 90, size=shape)]
        return kinds[rng.integers(len(kinds))]

    pool = numbers(4, width)
    return Problem.from_bags(
        [pool[rng.integers(4, size=size)] for size in sizes],
        numbers(len(sizes)),
        feature_names=rng.choice(NAMES, width, replace=False),
        bag_ids=rng.choice(NAMES, len(sizes), replace=False),
        instance_ids=[rng.choice(NAMES, size) for size in sizes] if seed % 2 else None,
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_random_problems_come_back(tmp_path, assert_same, suffix):
    for seed in range(40):
        problem = random_problem(seed)
        write(problem, tmp_path / f"{seed}{suffix}")
        assert_same(read(tmp_path / f"{seed}{suffix}"), problem)


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_our_formats_keep_levels_and_truth(save, tmp_path, suffix):
    problem = read(save("bag,label,colour\na,1,red\na,1,blue\nb,2,red\n"))
    write(replace(problem, truth=Truth(np.array([1, 2]), np.array([0.1, 2]), -0.5)), tmp_path / f"out{suffix}")
    back = read(tmp_path / f"out{suffix}")
    assert back.levels == read(tmp_path / f"out{suffix}", label="label").levels == {"colour": ("blue", "red")}
    assert (back.truth.primaries.tolist(), back.truth.coefficients.tolist()) == ([1, 2], [0.1, 2])
    assert back.truth.intercept == -0.5


def test_the_binary_format_stores_a_shared_instance_once(tmp_path):
    write(generate("planted", bags=20, size=10, pool=25, features=4), tmp_path / "pool.npz")
    with np.load(tmp_path / "pool.npz") as archive:
        assert (len(archive["vectors"]), len(archive["rows"])) == (25, 200)


def test_convert_passes_through_every_format(run, tmp_path, assert_same):
    problem = random_problem(3)
    paths = [tmp_path / f"step{suffix}" for suffix in SUFFIXES]
    write(problem, paths[0])
    for source, target in pairwise(paths):
        assert run("convert", source, target).exit_code == 0
    assert_same(read(paths[-1]), problem)


def test_text_is_no_formula_in_a_spreadsheet(tmp_path):
    write(Problem.from_bags([[[-1]]], [2], bag_ids=["=1+1"], feature_names=["@x"]), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "bag,label,'@x\n'=1+1,2,-1\n"


@pytest.mark.parametrize("name", ["Label", " x", "", "e\u0301"])
def test_names_that_a_table_would_change_are_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"write \.json or \.npz"):
        write(Problem.from_bags([[[1]]], [2], feature_names=[name]), tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())
