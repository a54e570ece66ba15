"""Saved JSON documents: results, models, problem descriptions and the index of a batch.

A document has the lowest format version at which an earlier release would read it rightly.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Self, TypeVar

import msgspec

from mirsolve.base.errors import InputError
from mirsolve.base.resources import without_collecting
from mirsolve.base.saving import write_text

LATEST_VERSION = 2
# For the fields of documents, so that an ill-typed file is refused when it is loaded.
Levels = Mapping[str, Annotated[Sequence[str], msgspec.Meta(min_length=1)]]
_Keyword = Annotated[str, msgspec.Meta(pattern="^(?!path$)")]  # `read` checks any other itself.
ReadOptions = Mapping[_Keyword, str | bool | int | list[str | int] | dict[str, str] | None]
Shape = TypeVar("Shape")
_COMMANDS = {"result": "solve", "target": "target", "model": "fit"}


class Document:
    """The base of a dataclass whose fields are those of its JSON form."""

    KIND: ClassVar[str] = "result"

    @property
    def format_version(self) -> int:
        return 1

    def to_dict(self) -> dict[str, Any]:
        saved = {entry.name: getattr(self, entry.name) for entry in fields(self)}  # type: ignore[arg-type]
        return {"format_version": self.format_version} | saved

    def to_json(self) -> str:
        # A line a field: `indent` would bypass the fast encoder, and spread each bag over nine lines.
        lines = (f'  "{name}": {json.dumps(value, allow_nan=False)}' for name, value in self.to_dict().items())
        return "{\n" + ",\n".join(lines) + "\n}"

    def save(self, path: str | Path) -> None:
        write_text(path, self.to_json() + "\n")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return load_document(path, **{cls.KIND: cls})


@without_collecting()
def load_document(path: str | Path, **kinds: type | str) -> Any:
    """Open a file of any of these kinds. Each has its class, or "module:Class" to import only when it is met."""
    what = f"a {next(iter(kinds))}"
    remedy = f"Give a file written by {' or '.join(f'`mirsolve {_COMMANDS[kind]} -o`' for kind in kinds)}."
    saved = read_json(path, what, remedy)
    kind = str(saved.get("kind", "result")) if isinstance(saved, dict) else "result"
    if kind not in kinds and kind in _COMMANDS and "format_version" in _as_dict(saved):
        raise InputError(f"{path} holds a {kind}, not {what}. {remedy}")
    shape = kinds.get(kind) or next(iter(kinds.values()))
    return convert(saved, resolve_name(shape) if isinstance(shape, str) else shape, path, what, remedy)


def read_json(path: str | Path, what: str, remedy: str) -> Any:
    with _refusing(path, what, remedy):
        # Unlike msgspec's parser, this takes the UTF-16 that PowerShell's redirection writes, and `Infinity`.
        return json.loads(Path(path).read_bytes())


def convert(
    saved: Any, shape: type[Shape], source: str | Path, what: str, remedy: str, latest: int = LATEST_VERSION
) -> Shape:
    """Check the format version of parsed JSON, and the type of each field of `shape`: a dataclass or a Struct."""
    version = _as_dict(saved).get("format_version")
    if not isinstance(version, int):
        raise InputError(f"{source} is not {what}: it has no format_version. {remedy}")
    if version > latest:
        raise InputError(f"{source} has format version {version}. Upgrade mirsolve to open it.")
    with _refusing(source, what, remedy):
        return msgspec.convert(saved, shape)


def _as_dict(saved: Any) -> dict[str, Any]:
    return saved if isinstance(saved, dict) else {}


@contextmanager
def _refusing(source: str | Path, what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}. {remedy}") from error
    except (ValueError, RecursionError, OverflowError) as error:
        raise InputError(f"{source} is not {what}: {error}. {remedy}") from error
