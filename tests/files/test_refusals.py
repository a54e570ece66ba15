"""Bad input exits with 2, naming the file, the line and the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest

from mirsolve import InputError, Problem, read

START = "bag,label,x\na,1,0.5\na,1,2\n"


def with_column(cells, bag_size=2):
    rows = (f"b{row // bag_size},{row // bag_size},{row / 4},{cell}\n" for row, cell in enumerate(cells))
    return "bag,label,x,extra\n" + "".join(rows)


FAULTS = {
    "empty file": ("", "is empty"),
    "blank file": ("\n ,,\n", "is empty"),
    "header alone": ("bag,label,x\n", "no rows of data"),
    "header alone, between spaces": ("bag label x", "no rows of data"),
    "no label column": ("bag,y,x\na,1,2\n", "line 1: there is no label column", "'bag', 'y', 'x'", "--label"),
    "no header": ("1,1,2\n2,2,3\n", "There is no header", "--bag and --label"),
    "no feature": ("bag,label\na,1\n", "line 1: no column is left to be a feature"),
    "repeated name": ("bag,label,x,x\na,1,2,3\n", "line 1: columns 3 and 4 are both named 'x'"),
    "repeated name in another case": ("bag,label,Label,x\na,1,2,3\n", "line 1", "'label' and 'Label'"),
    "repeated header": (START + START, "line 4", "the header is repeated"),
    "two labels": (START + "b,2,1\na,3.50,1\n", "line 5", "bag 'a' has the label '3.50' here and '1' on line 2"),
    "no label in a bag": (START + "b,,1\n", "line 4", "bag 'b' has no label"),
    "NaN for one label": (START + "a,NaN,1\n", "line 4, column 'label': 'NaN' is no value"),
    "word for a label": (START + "b,high,1\n", "line 4, column 'label': 'high' is not a number"),
    "infinite label": (START + "b,-inf,1\n", "line 4, column 'label': '-inf' is infinite"),
    "no bag id": (START + ",1,3\n", "line 4, column 'bag': the cell is empty"),
    "1.2.3": (START + "b,2,1.2.3\n", "line 4, column 'x': '1.2.3' is not a number"),
    "stray word": (START + "b,2,oops\n", "line 4, column 'x': 'oops' is not a number"),
    "stray word first": ("bag,label,x\na,1,oops\nb,2,0\nc,2,0\n", "line 2, column 'x': 'oops'"),
    "stray word far down": (START + "b,2,0.5\n" * 500 + "b,2,oops\n", "line 504, column 'x': 'oops'"),
    "dates": ("bag,label,x\na,1,2020-01-02\nb,2,2020-01-03\n", "line 2, column 'x'", "--categorical x"),
    "empty cell": (START + "b,2,\n", "line 4, column 'x': the cell is empty", "--drop-incomplete"),
    "NaN": (START + "b,2,NaN\n", "line 4, column 'x': 'NaN' is no value"),
    "a row of NaN": ("label,bag,x\n1.5,a,0.5\nNaN,,NaN\n", "line 3, column 'bag'"),
    "infinite cell": (START + "b,2,inf\n", "line 4, column 'x': 'inf' is infinite"),
    "overflow": (START + "b,2,1e999\n", "line 4, column 'x': '1e999' is infinite"),
    "huge cell": (START + "b,2,-1e200\n", "line 4, column 'x': '-1e200' is beyond 1e+100"),
    "long row": (START + "b,2,3,4\n", "line 4: the row has 4 cells but the table has 3 columns"),
    "every row long": ("bag,label,x\n1,1,2,5\n2,2,3,5\n", "line 2: the row has 4 cells"),
    "short row": (START + "b,2\n", "line 4, column 'x': the row has too few cells"),
    "short row between spaces": ("bag label x y\na 1 2 3\nb 2 4\n", "line 3", "write NA there"),
    "open quote": (START + '"b,2,3\nc,2,3\n', "line 4: a quote is never closed"),
    "open quote without a last line break": (START + 'b,2,"3', "line 4: a quote is never closed"),
    "open quote after a closed one": (START + '"b\nb",2,3\nc,2,"\n', "line 6: a quote is never closed"),
    "open quote at the end": (START + 'b,2,"3\n', "line 4: a quote is never closed"),
    "lines count titles and blanks": ("Title\n\n" + START + "\n,,\nb,2,\n", "line 8, column 'x'"),
    "lines count breaks in cells": (START + '"b\nc",2,3\nd,2,\n', "line 6, column 'x'"),
    "both decimal marks": ("bag;label;x\na;1;0,5\nb;2;0.25\n", "line 3", "decimal point", "'0,5' on line 2"),
    "total row": (START + "b,2,3\nTotal,4,5.5\n", "line 5", "adds up the rows above"),
    "ids": (with_column(f"m{row}" for row in range(6)), "column 'extra'", "--ignore extra", "--instance extra"),
    "free text": (with_column(f"seen on visit {word}" for word in "abcdefghijab"), "id or free text"),
    "names of the bags": (with_column([f"m{row // 5}" for row in range(30)], 5), "each bag has a value of its own"),
    "names of recurring instances": (
        "bag,label,who,x,y\n" + "".join(f"{row // 3},1,p{row % 10},{row % 10},{row % 5}\n" for row in range(60)),
        "column 'who'",
        "--instance who",
    ),
    "numeric ids": ("bag,label,sample_id,x\na,1,17,2\nb,2,18,3\n", "column 'sample_id'", "--ignore sample_id"),
    "levels that differ in case": (with_column(["red", "red", "Red", "blue"]), "line 4", "'Red' and 'red'"),
    "levels that differ by a stop": (with_column(["red", "red", "red.", "blue"]), "line 4", "'red.' and 'red'"),
    "a level named like a column": ("bag,label,c,c=r\na,1,r,1\nb,1,g,1\n", "'c=r' names both"),
    "not text": (bytes(range(256)), "neither text"),
    "damaged gzip": (gzip.compress(START.encode())[:-9], "damaged gzip"),
    "damaged Parquet": (pd.DataFrame({"x": [1]}).to_parquet()[:-9], "not a valid Parquet file"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_named(save, refused, fault):
    content, *parts = FAULTS[fault]
    refused(save(content), *parts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--features", "y"], "--features names 'y', but there is no such column"),
        (["--label", "9"], "Columns are numbered from 1 to 3"),
        (["--bag", "x", "--label", "x"], "cannot be both the bag and the label"),
        (["--no-header", "--bag", "1", "--label", "2"], "add --header"),
    ],
)
def test_wrong_options_are_named(save, refused, options, message):
    refused(save(START), message, options=options)


def test_a_missing_file_or_a_folder_is_named(tmp_path, refused):
    refused(tmp_path / "absent.csv", "No such file")
    refused(tmp_path, "Cannot read")


def test_the_remedies_for_an_id_column_work(save):
    path = save(with_column(f"m{row}" for row in range(6)))
    assert read(path, ignore="extra").feature_names == ("x",)
    assert list(read(path, instance="extra").instance_ids) == [f"m{row}" for row in range(6)]
    assert read(path, categorical="extra").n_features == 7


def test_incomplete_rows_are_dropped_on_request(save):
    problem = read(save("bag,label,x\na,1,\na,,2\nb,2,NA\nc,,4\nd,5,6\n,5,7\n"), drop_incomplete=True)
    assert list(problem.bag_ids) == ["a", "d"]
    assert (problem.labels.tolist(), problem.features.tolist()) == ([1, 5], [[2], [6]])


def test_injectivity_needs_ids_with_one_vector_each(save):
    with pytest.raises(InputError, match=r"--instance.*--same-features"):
        read(save(START)).instance_codes()
    assert read(save(START + "b,2,0.5\n"), same_features=True).instance_codes().tolist() == [0, 1, 0]
    with pytest.raises(InputError, match="Instance 'i' has one feature vector in bag 'a' and another in bag 'b'"):
        read(save("bag,instance,label,x\na,i,1,2\nb,i,2,3\n")).instance_codes()


@pytest.mark.parametrize(
    ("bags", "labels", "message"),
    [
        ([], [], "no bags"),
        ([[[1]], [[np.nan]]], [1, 2], "Bag '2' has x1 = nan"),
        ([[[1]]], [np.inf], "Bag '1' has the label inf"),
        ([[[1]], [[1, 2]]], [1, 2], r"Bag 2 has shape \(1, 2\)"),
        ([[[1]], np.empty((0, 1))], [1, 2], "Bag '2' is empty"),
        ([[[1]]], [1, 2], "one label and one id a bag"),
    ],
)
def test_bad_arrays_are_refused(bags, labels, message):
    with pytest.raises(InputError, match=message):
        Problem.from_bags(bags, labels)


def test_a_fault_in_a_frame_is_placed_by_its_index():
    with pytest.raises(InputError, match="index 8, column 'x'"):
        Problem.from_frame(pd.DataFrame({"bag": [1, 2], "label": [1, 2], "x": [1, None]}, index=[7, 8]))
