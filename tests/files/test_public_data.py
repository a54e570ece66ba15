"""The field's own files, as they are distributed."""

import numpy as np
import pytest

from mirsolve import read
from mirsolve.files import read_table


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("bags/thrombin.mat", {"bag": 1, "label": 9}, (40, 1128, 7)),
        ("bags/ted_comments.derived.svm", {}, (1200, 3814, 957)),
        ("bags/mutagenesis3_atoms.arff", {}, (188, 1618, 10)),
        ("bags/miml_birds_random_20test.arff", {"label": "PAWR"}, (52, 434, 38)),
        ("lennard-jones/LJ-16.30.2", {}, (60, 245, 30)),
        ("satlib/uuf50-02.cnf", {}, (1 + 50 + 218, 1 + 100 + 3 * 218, 50)),
    ],
)
def test_each_file_has_its_published_size(shared, name, options, shape):
    problem = read(shared / "data" / name, **options)
    assert (problem.n_bags, problem.n_rows, problem.n_features) == shape


def test_the_raw_musk_files_agree(shared):
    folder = shared / "data/bags"
    first = read(folder / "musk1.arff")
    assert (first.n_bags, first.n_rows, first.n_features) == (92, 476, 166)
    for other in (read(folder / "musk1.data"), read(folder / "musk1.csv", label=1, bag=2)):
        for field in ("offsets", "labels", "features"):
            np.testing.assert_array_equal(getattr(other, field), getattr(first, field))


def test_the_normalised_musk_files_agree_to_rounding(shared):
    text, matlab = (read(shared / "data/bags" / name) for name in ("musk1norm.svm", "musk1norm_matlab.mat"))
    np.testing.assert_array_equal(text.offsets, matlab.offsets)
    np.testing.assert_array_equal(text.labels, matlab.labels)
    np.testing.assert_allclose(text.features, matlab.features, atol=1e-5)


def test_several_label_columns_need_a_choice(shared, refused):
    refused(shared / "data/bags/miml_birds_random_20test.arff", "several label columns", "'PAWR'", "--label")


@pytest.mark.parametrize(
    ("name", "shape", "blanks"),
    [
        ("california_housing.csv", (20640, 9), 207),
        ("concrete.csv", (1030, 9), 0),
        ("airfoil_self_noise.dat", (1503, 6), 0),
    ],
)
def test_plain_tables_are_read_as_numbers(shared, name, shape, blanks):
    numbers = read_table(shared / "data/tables" / name).select_dtypes(float)
    assert (numbers.shape, numbers.isna().to_numpy().sum()) == (shape, blanks)
