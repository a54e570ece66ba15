"""The reports of a batch, built from its saved rows alone."""

from base64 import b64encode
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from mirsolve.base.saving import write_text
from mirsolve.benchmarking.report.markup import as_html, as_latex, as_markdown
from mirsolve.benchmarking.report.plots import render, report_plots
from mirsolve.benchmarking.report.summaries import ReportTable, by_method, failure_table, run_table, summary_tables
from mirsolve.benchmarking.scoring import conflicts
from mirsolve.benchmarking.store import Row


def write_reports(folder: Path, every_row: list[Row], unfinished: int) -> None:
    rows = [row for row in every_row if row["current"]]
    note = "These claims cannot be right. Trust no figure on the problems named."
    faults = ReportTable("Conflicts", note, ("conflict",), [(line,) for line in conflicts(every_row)])
    summaries = summary_tables(rows)
    tables = [faults] * bool(faults.rows) + summaries
    write_text(folder / "report.md", "\n".join(map(as_markdown, tables)))
    write_text(folder / "report.tex", "\n".join(map(as_latex, tables)))

    def distinct(column: str) -> list[str]:
        values = dict.fromkeys(row[column] for row in rows if row[column] is not None)
        return [f"{value:g}" if isinstance(value, float) else str(value) for value in values]

    template = files("mirsolve.benchmarking.report").joinpath("report.html.j2").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    page = environment.from_string(template).render(
        counts={"problem": len(distinct("problem")), "method": len(by_method(rows)), "run": len(rows)},
        as_html=as_html,
        unfinished=unfinished,
        replaced=len(every_row) - len(rows),
        faults=faults,
        summaries=summaries,
        plots={title: b64encode(render(figure, "svg")).decode() for title, figure in report_plots(rows).items()},
        listings=[table for table in (failure_table(rows), run_table(rows)) if table.rows],
        setting={
            "Time limit (s)": distinct("time_limit"),
            "Threads a run": distinct("threads"),
            "Machine": distinct("machine"),
            "Versions": distinct("versions"),
        },
    )
    write_text(folder / "report.html", page)
