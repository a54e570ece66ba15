import csv
import re
from base64 import b64decode
from xml.etree import ElementTree

import pytest

from mirsolve.benchmarking.report.page import write_reports
from mirsolve.benchmarking.report.summaries import summary_tables
from mirsolve.benchmarking.scoring import COLUMNS, conflicts, save_rows, score


def run(method, objective, bound=0.0, status="feasible", **more):
    row = {"instance": "p", "problem": "p", "family": "f", "model": "linear", "goal": "", "seed": 0, "current": True}
    row |= {"kind": "exact", "time_limit": 10.0, "seconds": 4.0, "exact_fit": 1e-12, "planted_objective": None}
    return row | {"method": method, "objective": objective, "lower_bound": bound, "status": status, "trace": []} | more


def test_the_three_gaps_are_kept_apart():
    _, worse = score([run("a", 2.0, 1.0), run("b", 4.0)])
    assert [worse[name] for name in ("gap", "gap_to_optimum", "gap_to_best", "gap_to_bound")] == [1, None, 0.5, 0.75]
    assert score([run("a", 2.0, 2.0, "optimal"), run("b", 4.0)])[1]["gap_to_optimum"] == 0.5
    assert score([run("a", 2.0, 1.9, "optimal")])[0]["optimum"] is None
    assert score([run("a", 2.0, 0.0, "optimal_in_box")])[0]["optimum"] is None


def test_an_optimum_of_zero_gives_finite_gaps():
    exact, noise, miss = score([run("a", 0.0, status="optimal"), run("b", 1e-20), run("c", 0.3)])
    assert [row["gap_to_optimum"] for row in (exact, noise, miss)] == [0, 0, 1]
    (alone,) = score([run("c", 0.3, planted_objective=0.0)])
    assert (alone["gap_to_best"], alone["gap_to_optimum"], alone["absolute_gap"]) == (0, 1, 0.3)
    assert summary_tables([exact, noise, miss])[-1].rows == [("a", "0"), ("b", "0"), ("c", "0.3")]


def test_the_primal_integral_is_the_area_under_the_gap():
    rows = score([run("a", 1.0), run("b", 2.0, trace=[[1.0, 4.0, 0.0], [3.0, 2.0, 0.0]])])
    assert rows[1]["primal_integral"] == 1 * 1 + 2 * 0.75 + 7 * 0.5


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        (run("a", 3.0, 2.5), "has the bound 2.5, but b found 2"),
        (run("a", 3.0, 3.0, "optimal"), "calls 3 optimal"),
        (run("a", None, status="infeasible"), "says infeasible"),
        (run("a", 3.0, stop_reason="bound contradicted", message="Bug."), "contradicted its own bound"),
        (run("a", None, None, "invalid", message="Wrong."), "failed verification"),
    ],
)
def test_a_false_claim_is_a_conflict_and_proves_nothing(claim, words):
    rows = score([claim, run("b", 2.0)])
    (line,) = conflicts(rows)
    assert words in line
    assert rows[1]["optimum"] is None


def test_only_a_real_excess_on_the_same_problem_is_a_conflict():
    assert not conflicts(score([run("a", 2.0 + 1e-9, 2.0 + 1e-9), run("b", 2.0), run("c", 1.0, problem="q")]))
    assert "planted" in conflicts(score([run("a", 2.0, 2.0, planted_objective=1.0)]))[0]


def test_opposite_verdicts_on_consistency_conflict():
    assert (
        "a (seed 0) says inc" in conflicts(score([run("a", 1.0, consistent=False), run("b", 0.0, consistent=True)]))[0]
    )


def test_an_unsolved_run_counts_at_its_time_limit():
    rows = [run("a", 1.0, 1.0, "optimal", seconds=1.0), run("a", None, None, "crashed", problem="q", time_limit=7.0)]
    proofs, solutions, _ = summary_tables(score([*rows, run("b", 2.0, kind="heuristic"), run("b", 5.0, problem="q")]))
    assert proofs.rows[0][:6] == ("a", "2", "1", "0", "1", "3")
    assert [row[1:4] for row in solutions.rows] == [("1 of 1", "1 of 2", "50.00%"), ("0 of 1", "1 of 2", "25.00%")]


def test_names_stay_text_and_conflicts_come_first(tmp_path):
    name = "=<script>a</script>|$\\x_1$"
    rows = score([run(name, 3.0, 2.5, instance=name, family=name), run("b", 2.0, 2.0, "optimal")])
    write_reports(tmp_path, rows, 0)
    page, markdown, latex = ((tmp_path / f"report.{kind}").read_text() for kind in ("html", "md", "tex"))
    assert all(
        "<script>" not in text and text.index("Conflicts") < text.index("Proofs") for text in (page, markdown, latex)
    )
    assert r"=\<script\>a\</script\>\|\$\\x\_1\$" in markdown
    assert r"\textbar{}\$\textbackslash{}x\_1\$" in latex
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 4
    for source in sources:
        picture = ElementTree.fromstring(b64decode(source.removeprefix("data:image/svg+xml;base64,")))
        assert name in "".join(picture.itertext())
    save_rows(rows, COLUMNS, tmp_path / "runs.csv")
    assert next(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))["instance"] == f"'{name}"
