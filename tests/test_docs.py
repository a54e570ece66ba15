"""The examples of every page run as written, and its links lead somewhere."""

import re
import shlex
import shutil
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from mirsolve.cli import main

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = (".", "docs", "docs/benchmarks", "formulations", "instances")
PAGES = sorted(page for folder in FOLDERS for page in (ROOT / folder).glob("*.md"))
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def commands(block, language):
    """The words of each `mirsolve` command. In a console block, lines without a prompt are output."""
    prompt = r"\$ " if language == "console" else r"(?:\$ )?"
    for line in re.findall(rf"^{prompt}(.*)$", block.replace("\\\n", " "), re.MULTILINE):
        for step in line.split("&&"):
            if step.split()[:1] == ["mirsolve"]:
                yield shlex.split(step, comments=True)[1:]


def run_command(words):
    end = next((place for place, word in enumerate(words) if word in ("|", ">")), len(words))
    outcome = CliRunner().invoke(main, words[:end], catch_exceptions=False)
    assert outcome.exit_code == 0, f"mirsolve {shlex.join(words)}\n{outcome.output}"
    if words[end : end + 1] == [">"]:
        Path(words[end + 1]).write_bytes(outcome.stdout_bytes)


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "instances", tmp_path / "instances")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for match in FENCE.finditer(text):
        language, block = match[1], textwrap.dedent(match[2])
        if language == "python":
            lines_above = "\n" * text.count("\n", 0, match.start(2))  # A traceback then names the page's own line.
            exec(compile(lines_above + block, page, "exec"), names)
        elif language in ("sh", "bash", "console"):
            for words in commands(block, language):
                run_command(words)


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
