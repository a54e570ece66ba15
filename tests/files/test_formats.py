"""The field's formats and our own: what each holds, and how each refuses a fault or a huge declared size."""

import gzip
import io
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from mirsolve import InputError, read
from mirsolve.files import source
from mirsolve.files.dimacs import read_clauses

FEATURES = [[0.5, 0], [0, -2], [3, 4]]
ARFF = """% two molecules
@RELATION assay
@attribute molecule string
@attribute shapes relational
  @attribute x1 numeric
  @attribute 'x2' real
@end shapes
@attribute activity {0,1}
@data
1,"0.5,0\\n0,-2",1
'2', '3,4', 0  % the second
"""
SPARSE = "# two molecules\n1:1:1 1:0.5\n2:1:1 2:-2\n3:2:0 1:3 2:4\n"
LENNARD_JONES = "# Number of Dimensions\n2\n# Number of Examples\n2\n# size\n2\n0.5\n0\n0\n-2\n# label\n1\n1\n3\n4\n0\n"
C45 = "1,a,0.5,0,1.\n1,b,0,-2,1.\n2,c,3,4,0.\n"
JSON = json.dumps(
    {
        "format": "mirsolve-problem",
        "format_version": 1,
        "feature_names": ["x1", "x2"],
        "bags": [
            {"id": "1", "label": 1, "instances": FEATURES[:2]},
            {"id": "2", "label": 0, "instances": FEATURES[2:]},
        ],
    }
)


def matlab(**variables):
    stream = io.BytesIO()
    scipy.io.savemat(stream, variables)
    return stream.getvalue()


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def workbook(old, new):
    stream = io.BytesIO()
    pd.DataFrame({"bag": ["a"], "label": [1], "x": [2]}).to_excel(stream, index=False)
    with zipfile.ZipFile(stream) as archive:
        return zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


def feather_with_wrong_offset():
    stream = io.BytesIO()
    pd.DataFrame({"bag": ["abc", "de"], "label": [1, 2], "x": [2, 3]}).to_feather(stream, compression="uncompressed")
    return stream.getvalue().replace(np.int64([0, 3, 5]).tobytes(), np.int64([0, 1 << 40, 5]).tobytes())


def matlab_with_wrong_index():
    content = matlab(data=scipy.sparse.csc_array(([1.0, 2.0], ([5, 7], [0, 0])), shape=(9, 3)))
    return content.replace(np.int32([5, 7]).tobytes(), np.int32([5, 1 << 30]).tobytes())


def arrays(**named):
    stream = io.BytesIO()
    np.savez(stream, **named)
    return stream.getvalue()


SAMPLES = {
    "data.arff": ARFF,
    "data.svm": SPARSE,
    "LJ-2.2.1": LENNARD_JONES,
    "data.data": C45,
    "data.json": JSON,
    "rows.mat": matlab(
        bag_ids=[1, 1, 2], labels=scipy.sparse.csc_array([[1.0, 1, 0]]), features=scipy.sparse.csc_array(FEATURES)
    ),
    "bags.mat": matlab(bag_ids=[1.0, 1, 2], labels=[1, 0], features=FEATURES),
}


def assert_is_the_sample(problem):
    assert (problem.features.tolist(), problem.sizes.tolist(), problem.labels.tolist()) == (FEATURES, [2, 1], [1, 0])


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_holds_the_same_bags(save, monkeypatch, name):
    assert_is_the_sample(read(save(SAMPLES[name], name)))
    monkeypatch.setattr(source, "_MAPPED_BYTES", 0)
    assert_is_the_sample(read(save(SAMPLES[name], name)))


@pytest.mark.parametrize("text", [ARFF, SPARSE, LENNARD_JONES, JSON], ids=["arff", "sparse", "lennard-jones", "json"])
def test_a_text_format_is_known_by_its_content_however_it_is_saved(save, text):
    assert_is_the_sample(read(save(gzip.compress(text.replace("\n", "\r\n").encode("utf-16")), "download")))


def test_one_matlab_matrix_goes_by_column_numbers(save):
    assert_is_the_sample(read(save(matlab(data=np.c_[[1, 1, 2], FEATURES, [1, 1, 0]]), "data.mat"), bag=1, label=4))


def test_a_names_file_names_the_c45_columns(save):
    save("0,1.\nmolecule: 1,2.\nshape: a,b,c.\nwidth: continuous. | in nm\nheight: continuous.\n", "data.names")
    problem = read(save(C45, "data.data"))
    assert (problem.feature_names, list(problem.instance_ids)) == (("width", "height"), ["a", "b", "c"])


def test_one_of_several_arff_labels_is_chosen_and_the_rest_are_no_features(save, refused):
    text = ARFF.replace("@data", "@attribute mass numeric\n@data").replace('",1', '",1,7.5').replace(", 0 ", ",0,8")
    path = save(text, "data.arff")
    refused(path, "several label columns: 'activity', 'mass'", "--label")
    problem = read(path, label="mass")
    assert (problem.labels.tolist(), problem.features.tolist()) == ([7.5, 8], FEATURES)


def test_clauses_may_span_lines_and_stop_at_a_percent_sign(save):
    path = save("c a formula\np cnf 3  2\n 1 -2 0 2\n3 -1 0\n%\n0\n", "formula.cnf")
    assert read_clauses(path) == (3, [[1, -2], [2, 3, -1]])
    assert list(read(path).bag_ids) == ["zero", "x1", "x2", "x3", "clause1", "clause2"]


FAULTS = {
    "short instance.arff": (ARFF.replace("0,-2", "0"), "line 10: an instance has 1 values for 2 attributes"),
    "missing value.arff": (ARFF.replace("3,4", "3,?"), "line 11, column 'x2'"),
    "open quote.arff": (ARFF.replace("4',", "4,"), "line 11: a quote is out of place"),
    "no end.arff": (ARFF.replace("@end shapes", ""), "line 9", "@end shapes"),
    "no data.arff": (ARFF.partition("@data")[0], "no @data line"),
    "bad pair.svm": (SPARSE.replace("2:-2", "2:x"), "line 3: '2:x' is not index:value"),
    "repeated index.svm": (SPARSE.replace("2:4", "1:4"), "line 4: feature 1 appears twice"),
    "two labels.svm": (SPARSE.replace("2:1:1", "2:1:5"), "line 3", "bag '1' has the label '5'"),
    "no bags.svm": ("1 1:2\n", "line 1", "instance:bag:label"),
    "cut short.lj": (LENNARD_JONES[:-4], "ends before a value of bag 1"),
    "left over.lj": (LENNARD_JONES + "9\n", "line 17: '9' follows the last of 2 bags"),
    "word.lj": (LENNARD_JONES.replace("-2", "x"), "line 10", "found 'x'"),
    "unknown variable.cnf": ("p cnf 2 1\n1 3 0\n", "line 2: '3' is no literal"),
    "wrong count.cnf": ("p cnf 2 2\n1 2 0\n", "line 1: the header declares 2 clauses, but 1 follow"),
    "syntax.json": (JSON[:-1], "line 1: not valid JSON"),
    "newer.json": (JSON.replace('_version": 1', '_version": 3'), "format version 3", "Upgrade"),
    "foreign.json": ('{"status": "optimal"}', "not a problem file"),
    "ragged.json": (JSON.replace("[3, 4]", "[3]"), "bag '2'", "lists of 2 numbers"),
    "half a character.json": (JSON.replace("x1", "\\ud800"), "surrogates not allowed"),
    "offsets.feather": (feather_with_wrong_offset(), "not a valid Feather file"),
    "indices.mat": (matlab_with_wrong_index(), "not a valid MATLAB file"),
    "nested.json": ("[" * 100_000, "not a valid JSON problem file"),
    "pickle.npz": (arrays(description=np.array([{}], dtype=object)), "is a pickle"),
    "foreign.zip": (zipped({"a.csv": "bag", "b.csv": "bag"}), "several files", "--sheet"),
    "two matrices.mat": (matlab(a=np.eye(2), b=np.eye(2)), "holds the variables 'a', 'b'"),
    "lengths.mat": (matlab(bag_ids=[1, 1, 2, 2], labels=[1, 0], features=FEATURES), "3 rows, with 4 bag_ids"),
    "v7.3.mat": (b"MATLAB 7.3 MAT-file" + bytes(200), "not a valid MATLAB file"),
    "huge index.svm": ("1:1:1 1000000000:1\n", "line 1", "The limits are 100,000 features"),
    "huge header.cnf": ("p cnf 1000000000 1\n1 0\n", "line 1", "too many"),
    "many variables.cnf": ("p cnf 20000 1\n1 0\n", "at most 5,000"),
    "huge bag.lj": (LENNARD_JONES.replace("size\n2", "size\n9000000000"), "line 6", "too many"),
    "huge matrix.mat": (matlab(a=scipy.sparse.csc_array((2_000_000_000, 2))), "too many"),
    "huge row number.xlsx": (workbook(b'<row r="2"', b'<row r="2000000000"'), "numbered beyond"),
    "wide.csv": ("bag,label" + ",x" * 100_002 + "\na,1,2\n", "100,001 features are too many"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_is_named(save, refused, name):
    content, *parts = FAULTS[name]
    refused(save(content, name), *parts)


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"rows.npy": content})], ids=["gzip", "zip"])
def test_a_small_archive_may_not_unpack_to_a_huge_size(save, refused, monkeypatch, pack):
    monkeypatch.setattr(source, "_ALWAYS_UNPACKED", 10**6)
    refused(save(pack(bytes(10**7))), "unpacked, is larger than the limit")


SLIPS = [
    '"',
    "'",
    ",",
    ";",
    "\t",
    " ",
    "\n",
    "\r\n",
    ":",
    "#",
    "?",
    "",
    "0",
    "-1",
    "1e999",
    "nan",
    "1,234",
    "1.234",
    "é",
]


def mistyped(text, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        pieces = re.findall(r"\w+|\W", text)
        for place in rng.integers(len(pieces), size=rng.integers(1, 3)):
            pieces[place] = rng.choice(SLIPS) + pieces[place] * rng.integers(2)
        yield "".join(pieces)


def outcome(path):
    try:
        problem = read(path)
    except InputError as error:
        assert str(path) in str(error)
        return None
    return list(problem.bag_ids), problem.feature_names, problem.labels.tolist(), problem.features.tolist()


@pytest.mark.parametrize("name", [name for name, content in SAMPLES.items() if isinstance(content, str)])
def test_a_mistyped_file_is_read_or_refused_by_name(save, name):
    assert None in [outcome(save(text, name)) for text in mistyped(SAMPLES[name], 40)]
