"""A table as people really save it gives the clean file's problem."""

import csv
import gzip
import io
import json
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest

from mirsolve import Problem, read
from mirsolve.files import csv_arrow, source

HEADER = ["bag", "instance", "label", "dose", "count", "colour"]
ROWS = [
    ["007", "a", "1.5", "0.25", "3", "red"],
    ["007", "b", "1.5", "-1200.75", "0", "blue"],
    ["7", "c", "-2.25", "4.5", "12", "red"],
    ["NA", "d", "30", "1e-05", "1", "red"],
    ["NA", "a", "30", "0.25", "3", "red"],
    ["Zoë, née B", "e", "0.1", "7.125", "5", "blue"],
    ["Zoë, née B", "f", "0.1", "2", "4", "blue"],
]


@pytest.fixture
def clean():
    bags = [
        [[0.25, 3, 0, 1], [-1200.75, 0, 1, 0]],
        [[4.5, 12, 0, 1]],
        [[1e-5, 1, 0, 1], [0.25, 3, 0, 1]],
        [[7.125, 5, 1, 0], [2, 4, 1, 0]],
    ]
    return Problem.from_bags(
        bags,
        [1.5, -2.25, 30, 0.1],
        feature_names=["dose", "count", "colour=blue", "colour=red"],
        bag_ids=["007", "7", "NA", "Zoë, née B"],
        instance_ids=["ab", "c", "da", "ef"],
    )


def text(rows=ROWS, header=HEADER, separator=",", **dialect):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator="\n", **dialect).writerows([header, *rows])
    return stream.getvalue()


def frame():
    return pd.DataFrame(ROWS, columns=HEADER).astype({"label": float, "dose": float, "count": int})


def changed(row, column, cell):
    rows = [list(cells) for cells in ROWS]
    rows[row][column] = cell
    return rows


COMMAS = [[cell.replace(".", ",") for cell in row] for row in ROWS]
NUMBERED = [[str(number), *row] for number, row in enumerate(ROWS, 1)]
FORMS = {
    "clean": text(),
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "spaces": text(separator=" "),
    "aligned": text(separator=" ").replace(" red", "    red").replace("\n", "\n  "),
    "semicolons": text(separator=";"),
    "semicolons and decimal commas": text(COMMAS, separator=";"),
    "tabs and decimal commas": text(COMMAS, separator="\t"),
    "quoted decimal commas": text(COMMAS),
    "separator hint": "sep=;\n" + text(COMMAS, separator=";"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "padded": text([[f" {cell} " for cell in row] for row in ROWS]),
    "CRLF": text().replace("\n", "\r\n"),
    "CR": text().replace("\n", "\r"),
    "no last line break": text().rstrip(),
    "header case": text(header=[" Bag ", "Instance", "LABEL", *HEADER[3:]]),
    "title": "Assay 12, second run\nExported 2024-03-01\n\n" + text(),
    "title in a full row": "Assay 12,,,,,\n" + text(),
    "comments": "# made by hand\n" + text().replace("\n7,", "\n# check this\n7,"),
    "blank rows": "\n" + text().replace("\n", "\n\n"),
    "comma-only rows": text().replace("\n7,", "\n,,,,,\n7,") + ",,,,,\n,,\n",
    "trailing separators": text().replace("\n", ",\n"),
    "trailing separators in the data": text([[*row, ""] for row in ROWS]),
    "label on one row": text(
        [[*row[:2], "" if place in (1, 3, 6) else row[2], *row[3:]] for place, row in enumerate(ROWS)]
    ),
    "pandas index": frame().to_csv(),
    "pandas index, saved twice": pd.concat([pd.Series(range(7), name="Unnamed: 0"), frame()], axis=1).to_csv(),
    "R write.csv": text(NUMBERED, ["", *HEADER], quoting=csv.QUOTE_ALL),
    "R write.table": text(NUMBERED, separator=" ", quoting=csv.QUOTE_ALL),
    "R write.table with commas": text(NUMBERED, quoting=csv.QUOTE_ALL),
    "thousands": text(changed(1, 3, "-1,200.75")),
    "minus sign": text(changed(1, 3, "\u22121200.75")),
    "decomposed accents in one row": text(changed(5, 0, unicodedata.normalize("NFD", ROWS[5][0]))),
    "no-break spaces in one row": text(changed(5, 0, ROWS[5][0].replace(" ", "\xa0"))),
    "Windows-1252": text().encode("cp1252"),
    "UTF-16": text(separator="\t").encode("utf-16"),
    "byte-order mark": text().encode("utf-8-sig"),
    "gzip": gzip.compress(text().encode()),
    "Parquet": frame().to_parquet(),
    "Parquet with an index": frame().set_axis([9, 4, 7, 1, 2, 3, 8]).to_parquet(),
}


@pytest.mark.parametrize("mapped", [False, True], ids=["small", "as if large"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_problem(save, assert_same, clean, monkeypatch, form, mapped):
    if mapped:
        monkeypatch.setattr(source, "_MAPPED_BYTES", 0)
        monkeypatch.setattr(csv_arrow, "_BLOCK_BYTES", 80)
    assert_same(read(save(FORMS[form])), clean)


def test_feather_and_frames_give_the_clean_problem(tmp_path, assert_same, clean):
    frame().to_feather(tmp_path / "data.feather")
    assert_same(read(tmp_path / "data.feather"), clean)
    assert_same(Problem.from_frame(frame()), clean)
    assert_same(Problem.from_frame(frame().astype({"colour": "category"}).set_index("bag")), clean)


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path, assert_same, clean, refused):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the assay"])
    sheet = book.create_sheet("Results")
    for row in [["Assay 12"], [], HEADER, *frame().values.tolist()]:
        sheet.append(row)
    for cell in ("A4", "A5"):
        sheet[cell].value, sheet[cell].number_format = 7, "000"
    book.save(tmp_path / "data.xlsx")
    assert_same(read(tmp_path / "data.xlsx"), clean)

    book.copy_worksheet(sheet)["D6"] = "oops"
    book.save(tmp_path / "data.xlsx")
    refused(tmp_path / "data.xlsx", "several sheets", "--sheet")
    refused(tmp_path / "data.xlsx", "row 6, column 'dose': 'oops'", options=["--sheet", "Results Copy"])
    assert_same(read(tmp_path / "data.xlsx", sheet="results"), clean)


@pytest.mark.parametrize("form", ["clean", "gzip", "UTF-16", "Parquet"])
def test_standard_input_is_read_like_a_file(run, save, form):
    piped = run("info", "-", "--json", input=FORMS[form])
    assert json.loads(piped.stdout) == json.loads(run("info", save(text()), "--json").stdout)


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_rows_give_the_same_bags(save, clean, seed):
    def contents(problem):
        bags, labels = np.repeat(problem.bag_ids, problem.sizes), np.repeat(problem.labels, problem.sizes)
        return sorted(zip(bags, problem.instance_ids, labels, problem.features.tolist(), strict=True))

    assert contents(read(save(text(np.random.default_rng(seed).permutation(ROWS).tolist())))) == contents(clean)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_ids_that_do_not_read_like_prose_keep_their_letters(save, encoding):
    rng = np.random.default_rng(0)
    words = ["é", "€", "µg", "°C", "±", "ÄÖÜ", "ß", "Šárka", "“x”", "²", "½", "Ærø", "™", "…", "£"]
    for _ in range(25):
        ids = list(rng.choice(words, 2, replace=False))
        content = "bag,label,x\n" + "".join(f"{name},1,2.5\n" for name in ids) * rng.integers(1, 9)
        assert list(read(save(content, encoding=encoding)).bag_ids) == ids


def test_a_headerless_table_goes_by_column_numbers(save, clean):
    problem = read(save(text(ROWS[1:], ROWS[0])), bag=1, instance=2, label="3", features="4-5")
    assert problem.feature_names == ("column4", "column5")
    np.testing.assert_array_equal(problem.features, clean.features[:, :2])


def test_ids_and_levels_that_look_like_decimals_stay_text(save):
    problem = read(save("bag,label,x,grade\n1.10,0.5,0.25,2.50\n\n1.1,1.5,0.75,2.5\n"), categorical="grade")
    assert list(problem.bag_ids) == ["1.10", "1.1"]
    assert problem.levels == {"grade": ("2.5", "2.50")}


@pytest.mark.parametrize(
    ("cell", "value"), [("2.5", 2.5), ("TRUE", 1), ("$3", 3), ("(4)", -4), ("1D+02", 100), ('"1,234.5"', 1234.5)]
)
def test_a_cell_far_down_may_be_spelt_unlike_the_first(save, cell, value):
    problem = read(save("bag,label,x\n" + "a,1,7\n" * 300 + f"a,1,{cell}\n"))
    assert problem.features[:, 0].tolist() == [7] * 300 + [value]


def test_other_columns_or_an_option_settle_the_decimal_mark(save, refused):
    assert read(save("bag;label;x\na;0,5;1,234\n")).features.item() == 1.234
    assert read(save('bag,label,x\na,0.5,"1,234"\n')).features.item() == 1234
    assert read(save("bag;label;x;y\n# ragged\na;1;1,234;0,5\n# rows\n")).features.tolist() == [[1.234, 0.5]]
    refused(save("bag;label;x\na;0.5;1,234\n"), "line 2, column 'x'", "--decimal")
    doubtful = save("bag;label;x\na;2;1.234\n")
    refused(doubtful, "line 2, column 'x': '1.234' may have a decimal mark", "--decimal")
    assert read(doubtful, decimal="point").features.item() == 1.234
    assert read(doubtful, decimal="comma").features.item() == 1234
    refused(save("bag;label;x\na;0,5;1.234\n"), "line 2, column 'x'", "--decimal")
    refused(
        save("bag;label;x\na;0,5;2\n"), "'0,5' is not a number with a decimal point", options=["--decimal", "point"]
    )


def test_a_table_large_enough_for_threads_keeps_its_rows(save):
    rng = np.random.default_rng(0)
    bags, values = rng.integers(5000, size=60_000), rng.normal(size=60_000)
    table = pd.DataFrame({"bag": bags, "label": bags / 8, "x": values, "n": np.arange(60_000) % 7})
    problem = read(save(table.to_csv(index=False)))
    order = np.argsort(pd.factorize(bags)[0], kind="stable")
    np.testing.assert_array_equal(problem.features, table[["x", "n"]].to_numpy()[order])
    np.testing.assert_array_equal(problem.labels, problem.bag_ids.astype(int) / 8)
