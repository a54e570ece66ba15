import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from learning.linkage import linked_table

import mirsolve
from mirsolve.cli import main


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def predicted(line):
    outcome = run(f"predict {line}")
    assert outcome.exit_code == 0, outcome.stderr
    return pd.read_csv(io.StringIO(outcome.stdout), dtype=str, keep_default_na=False).astype({"prediction": float})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Labels are 1 + 2 dose, plus 3 if the colour is red."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    table = pd.DataFrame({"Case": np.arange(120) // 2, "dose": random.normal(size=120)})
    table["colour"] = random.choice(["red", "blue"], 120)
    table["label"] = (1 + 2 * table["dose"] + 3 * (table["colour"] == "red")).to_numpy()[::2].repeat(2)
    table.to_csv("bags.csv", index=False)
    Path("new.csv").write_text("id;COLOUR;case;dose\n007;red;b;0,5\n=1+1;blue;NA;-1\n-3;blue;b;2\n")
    assert run("fit bags.csv --bag case -o model.json --regularisation 1").exit_code == 0


@pytest.mark.parametrize("source", ["model.json", "result.json"])
def test_predict_matches_names_and_carries_ids(source):
    run("solve bags.csv --bag case --method pir --restarts 5 -o result.json")
    rows = predicted(f"{source} new.csv")
    assert rows.columns.tolist() == ["id", "case", "prediction"]
    assert rows["id"].tolist() == ["007", "'=1+1", "-3"]
    assert rows["prediction"].tolist() == pytest.approx([5, -1, 5], abs=1e-4)
    assert len(predicted(f"{source} bags.csv")) == 120


@pytest.mark.parametrize(("how", "value"), [("mean", 3), ("median", 2), ("min", 1), ("max", 6)])
def test_aggregates(how, value):
    Path("three.csv").write_text("case,dose,colour\nz,0,blue\nNA,0,red\nz,0.5,blue\nz,1,red\n")
    rows = predicted(f"model.json three.csv --aggregate {how}")
    assert rows["case"].tolist() == ["z", "NA"]
    assert rows["prediction"].tolist() == pytest.approx([value, 4], abs=1e-4)


def test_a_table_without_a_header_is_read_by_position():
    Path("bare.csv").write_text("1,red\n2,blue\n")
    assert predicted("model.json bare.csv --no-header").to_numpy().ravel() == pytest.approx([6, 5], abs=1e-4)


@pytest.mark.parametrize(
    ("text", "option", "words"),
    [
        ("colour,x\nred,1\n", "", "'dose'"),
        ("dose,colour\n1,red\n2,green\n", "", "line 3, column 'colour': 'green'"),
        ("dose,colour\n1,red\n,red\n", "", "line 3"),
        ("dose,colour\n1,red\n", "--aggregate mean", "--bag"),
        ("dose,colour\n1,red\n", "-o model.json", "also the input"),
    ],
)
def test_faulty_tables_are_named(text, option, words):
    Path("faulty.csv").write_text(text)
    outcome = run(f"predict model.json faulty.csv {option}")
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert words in outcome.stderr


@pytest.mark.parametrize(
    "change",
    [{"format_version": 99}, {"weights": [[1.0]]}, {"weights": [[{}]]}, {"model": "mlp"}, {"levels": {"dose": ["a"]}}],
    ids=str,
)
def test_damaged_models_are_refused(change):
    Path("bad.json").write_text(json.dumps(json.loads(Path("model.json").read_text()) | change))
    outcome = run("predict bad.json new.csv")
    assert outcome.exit_code == 2
    assert "bad.json" in outcome.stderr


def test_a_target_point_predicts_bags_without_labels():
    bags = np.random.default_rng(0).normal(size=(8, 2, 2))
    result = mirsolve.target(mirsolve.Problem.from_bags(bags, np.linalg.norm(bags - [1, 2], axis=2).min(axis=1)))
    result.save("target.json")
    Path("points.csv").write_text("bag,x2,x1\nb,6,4\na,2,3\nb,9,9\n")
    rows = predicted("target.json points.csv")
    assert rows["bag"].tolist() == ["b", "a"]
    assert rows["prediction"].tolist() == pytest.approx([5, 2], abs=1e-3)


def test_fit_writes_json_probabilities_and_a_plot():
    outcome = run("fit bags.csv --bag case --model quadratic --json --probabilities p.csv --plot fit.svg --held-out 0")
    assert json.loads(outcome.stdout)["model"] == "quadratic"
    table = pd.read_csv("p.csv")
    assert table["primary"].tolist() == [True, False] * 60
    assert table["probability"].sum() == pytest.approx(60)
    assert "rival" in Path("fit.svg").read_text()


def test_solve_plots_the_primaries_on_the_diagonal():
    from mirsolve.cli.plotting import primaries_plot

    run("solve bags.csv --bag case --method pir --restarts 5 --plot solve.png -o result.json")
    assert Path("solve.png").read_bytes().startswith(b"\x89PNG")
    figure = primaries_plot(mirsolve.read("bags.csv", bag="case"), mirsolve.Result.load("result.json"))
    everyone, primaries = (points.get_offsets().data for points in figure.axes[0].collections)
    assert (len(everyone), len(primaries)) == (120, 60)
    assert primaries[:, 0] == pytest.approx(primaries[:, 1])


@pytest.mark.parametrize("options", ["--plot fit.txt", "--plot no/fit.png", "-o a.svg --plot a.svg", "-o bags.csv"])
def test_outputs_are_checked_first(options):
    outcome = run(f"fit bags.csv --bag case {options}")
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert "held-out" not in outcome.stderr


def test_impossible_injectivity_exits_with_1():
    Path("crowded.csv").write_text("bag,instance,x,label\na,i,1,1\nb,i,1,2\n")
    outcome = run("fit crowded.csv --injective")
    assert outcome.exit_code == 1
    assert "No injective assignment" in outcome.stderr


def test_the_summary_is_a_regression_table():
    linked_table(0).assign(c=lambda rows: np.where(rows["b"] > 1, "<hi>", "lo")).to_csv("links.csv", index=False)
    outcome = run("fit links.csv --score score --ignore true --injective --base c=<hi> -o links.json -q")
    model = mirsolve.Model.load("links.json")
    rows = {line.split()[0]: line.split()[1:] for line in outcome.stdout.splitlines() if line}
    assert list(map(float, rows["a"])) == pytest.approx(
        [model.coefficients["a"], model.standard_errors["a"], *model.intervals["a"]], rel=0.01
    )
    assert rows["c=<hi>"] == ["0", "(base)"]
    assert rows["unmatched"][0] == f"{model.unmatched_share:.1%}"
    assert "c=&lt;hi&gt;" in model._repr_html_()
    assert len(model.plot().axes[0].collections[0].get_offsets()) == sum(
        e["instance"] is not None for e in model.assignment
    )
    assert len(predicted("links.json links.csv")) == 3200


def test_a_cost_column_is_refused_and_solve_named():
    Path("costly.csv").write_text("bag,label,x,c\n1,1,1,0\n1,1,2,1\n2,3,5,0\n")
    outcome = run("fit costly.csv --cost c")
    assert (outcome.exit_code, "Use solve" in outcome.stderr) == (2, True)


def test_sparse_rows_that_never_use_the_last_index_are_zeros():
    rows = [f"{row}:{row}:{row + 2 * (row % 3)} 1:{row} 3:{row % 3}" for row in range(1, 13)]
    Path("train.svm").write_text("\n".join(rows) + "\n")
    Path("new.svm").write_text("1:1:0 1:5\n2:2:0 1:7\n")
    assert run("fit train.svm -o sparse.json").exit_code == 0
    assert predicted("sparse.json new.svm")["prediction"].tolist() == pytest.approx([5, 7], abs=1e-4)
