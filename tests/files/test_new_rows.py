"""Tables without bags, and encoding their rows as a problem's were."""

import pandas as pd
import pytest

from mirsolve import InputError, read, write
from mirsolve.data.tables import feature_matrix
from mirsolve.files import read_table


@pytest.fixture
def problem(save):
    return read(save("bag,label,x,colour\na,1,0.5,red\na,1,2,blue\nb,2,3,green\n", "train.csv"))


def encode(rows, problem):
    return feature_matrix(rows, problem.feature_names, problem.levels).tolist()


def test_columns_are_matched_by_name_and_take_the_saved_levels(save, problem):
    rows = read_table(save("Note;COLOUR;x\nfirst;red;1,5\n;blue;2\n"))
    assert encode(rows, problem) == [[1.5, 0, 0, 1], [2, 1, 0, 0]]


def test_levels_survive_a_problem_saved_as_csv(tmp_path, problem):
    write(problem, tmp_path / "encoded.csv")
    rows = pd.DataFrame({"x": [4], "colour": ["green"]})
    assert encode(rows, read(tmp_path / "encoded.csv")) == [[4, 0, 1, 0]]
    assert encode(read_table(tmp_path / "encoded.csv"), problem) == problem.features.tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,colour\n1,red\n\n2,pink\n", "line 4, column 'colour': 'pink' is not a level"),
        ("x,colour\n1,red\noops,red\n", "line 3, column 'x': 'oops' is not a number"),
        ("x,colour\n1,red\n,red\n", "line 3, column 'x'"),
        ("y,colour\n1,red\n", "needs the column 'x'"),
    ],
)
def test_a_fault_in_a_used_column_names_its_line(save, problem, content, message):
    with pytest.raises(InputError, match=message):
        encode(read_table(save(content)), problem)


def test_ids_in_a_plain_table_keep_their_zeros(save):
    table = read_table(save("code,x\n" + "7,0.5\n" * 200 + "007,1.5\n"))
    assert table.iloc[-2:].values.tolist() == [["7", 0.5], ["007", 1.5]]


def test_a_row_of_nan_is_no_blank_row(save):
    assert list(read_table(save("x,y\n" + "0.5,1.5\n" * 200 + "nan,nan\n,\n2,3\n")).index[-2:]) == [202, 204]


def test_a_problem_is_encoded_by_name_although_it_lacks_a_level(save, problem):
    other = read(save("bag,label,colour,x\nc,0,red,7\nc,0,green,8\n", "test.csv"))
    assert encode(other, problem) == [[7, 0, 0, 1], [8, 0, 1, 0]]
    assert encode(problem, problem) == problem.features.tolist()
    with pytest.raises(InputError, match="'blue' is not a level"):
        encode(problem, other)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".arff"])
def test_a_written_table_keeps_its_levels(problem, tmp_path, suffix):
    write(problem, tmp_path / f"out{suffix}")
    back = read(tmp_path / f"out{suffix}")
    assert back.levels == problem.levels
    assert encode(pd.DataFrame(problem.features), back) == problem.features.tolist()


def test_columns_that_are_not_one_hot_have_no_levels(save):
    assert read(save("bag,label,n=1,n=2,m=1,m=2\na,1,1,1,0.5,0.5\nb,2,0,1,1,0\n")).levels == {}
