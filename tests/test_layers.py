"""Imports run one way, down the layers that docs/architecture.md lists. Imports inside functions count."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import mirsolve
from mirsolve.methods import METHODS

ROOT = Path(__file__).resolve().parents[1]
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "mirsolve").rglob("*.py")
}
TABLE = re.findall(r"^\| (\d+) \| (.*?) \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.MULTILINE)
LAYERS = {name: int(layer) for layer, names in TABLE for name in re.findall(r"`(\w+)", names)}
# The tables of names that load on first use.
LOADED_BY_NAME = {
    "mirsolve": {f"mirsolve.{home}" for home in mirsolve._HOMES.values()},
    "mirsolve.methods": {f"mirsolve.{place.partition(':')[0]}" for place in METHODS.values()},
}


def named_in(node, package, annotations):
    """The dotted names that a syntax tree imports, or reaches as `mirsolve.name`."""
    match node:
        case ast.If(test=ast.Name("TYPE_CHECKING")) if not annotations:
            return
        case ast.Import(names):
            yield from (alias.name for alias in names if alias.name != "mirsolve")
        case ast.ImportFrom(module, names, level):
            yield from (f"{resolve_name('.' * level + (module or ''), package)}.{alias.name}" for alias in names)
        case ast.Attribute(ast.Name("mirsolve"), name):
            yield f"mirsolve.{name}"
    for child in ast.iter_child_nodes(node):
        yield from named_in(child, package, annotations)


def home(name):
    if name in SOURCES:
        return name
    module, _, member = name.rpartition(".")
    return f"mirsolve.{mirsolve._HOMES[member]}" if module == "mirsolve" else module


def imports(module, annotations):
    path = SOURCES[module]
    names = named_in(ast.parse(path.read_bytes()), ".".join(path.parent.relative_to(ROOT).parts), annotations)
    return {home(name) for name in names if name.startswith("mirsolve.")} | LOADED_BY_NAME.get(module, set())


def part(module):
    return [*module.split("."), "__init__"][1]


def test_the_table_lists_each_part():
    assert set(LAYERS) == set(map(part, SOURCES))


def test_imports_run_down_the_layers():
    upward = [
        f"{module} imports {other}"
        for module in SOURCES
        for other in imports(module, annotations=True)
        if part(other) != part(module) and LAYERS[part(other)] >= LAYERS[part(module)]
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_cycle():
    sorter = TopologicalSorter({module: imports(module, annotations=False) for module in SOURCES})
    assert set(sorter.static_order()) == set(SOURCES)


@pytest.mark.parametrize(
    "source",
    ["import mirsolve.solving", "def f():\n from . import solving", "from mirsolve import solve", "mirsolve.solve()"],
)
def test_each_way_to_import_is_seen(source):
    assert [home(name) for name in named_in(ast.parse(source), "mirsolve", False)] == ["mirsolve.solving"]
