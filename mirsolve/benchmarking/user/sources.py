"""A snapshot of the user's own modules, which is what a sandbox imports, here or on another machine.

Installed packages are left out. They must be installed wherever the runs are made.
"""

import dis
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, spec_from_loader
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

_STANDARD, _MIRSOLVE = (os.path.join(folder, "") for folder in (Path(os.__file__).parent, Path(__file__).parents[2]))


class ModuleSource(NamedTuple):
    path: str
    text: bytes


def is_users(path: str) -> bool:
    """Whether a file is outside Python, mirsolve and the installed packages."""
    return not (
        path.startswith((_STANDARD, _MIRSOLVE, "<frozen")) or "site-packages" in path or "dist-packages" in path
    )


def imported_by(code: CodeType) -> Iterator[str]:
    """The top-level names in every import statement, however deep in a function."""
    yield from (step.argval.partition(".")[0] for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from imported_by(inner)


def locate(name: str, folder: Path) -> ModuleSpec | None:
    """A top-level module, looked for first in `folder` as a script there would. Nothing is imported."""
    if not name.isidentifier():
        return None
    beside = PathFinder.find_spec(name, [str(folder)])
    if beside is None or beside.origin is None:  # A folder without __init__.py yields to an installed package.
        with suppress(ValueError):
            return find_spec(name) or beside
    return beside


def package_sources(spec: ModuleSpec) -> dict[str, ModuleSource]:
    """The Python files of a top-level module or package, by the names of their modules."""
    paths = {spec.name: Path(spec.origin)} if spec.origin and spec.origin.endswith(".py") else {}
    for folder in map(Path, spec.submodule_search_locations or ()):
        for path in folder.rglob("*.py"):
            parts = [spec.name, *path.relative_to(folder).with_suffix("").parts]
            if all(part.isidentifier() for part in parts):
                for depth in range(1, len(parts)):
                    paths.setdefault(".".join(parts[:depth]), Path(folder, *parts[1:depth], "__init__.py"))
                paths[".".join(parts).removesuffix(".__init__")] = path
    return {name: ModuleSource(str(path), path.read_bytes() if path.is_file() else b"") for name, path in paths.items()}


def snapshot(names: Iterable[str], folder: Path, given: Mapping[str, ModuleSource]) -> dict[str, ModuleSource]:
    """The `given` modules, those of the user's among `names`, and all of the user's that these import in turn."""
    sources, seen = dict(given), set(given)
    waiting = [*names, *_imports(given)]
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            spec = locate(name, folder)
            if spec is not None and all(map(is_users, spec.submodule_search_locations or [spec.origin or ""])):
                sources |= (found := package_sources(spec))
                waiting += _imports(found)
    return sources


def _imports(sources: Mapping[str, ModuleSource]) -> Iterator[str]:
    for source in sources.values():
        with suppress(SyntaxError, ValueError):  # The run that imports it will say so.
            yield from imported_by(compile(source.text, source.path, "exec"))


class SnapshotImporter(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    """Serves the snapshot, so neither an edit during a batch nor stale bytecode can change what runs."""

    def __init__(self, sources: Mapping[str, ModuleSource]) -> None:
        self._sources, self._texts = sources, dict(sources.values())

    def install(self, folder: Path) -> None:
        sys.path.insert(0, str(folder))  # For compiled extensions, and for imports by a computed name.
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return spec_from_loader(name, self) if name in self._sources else None

    def get_filename(self, name: str) -> str:
        return self._sources[name].path

    def get_data(self, path: str) -> bytes:
        return self._texts[path] if path in self._texts else Path(path).read_bytes()
