"""Writing files whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mirsolve.errors import InputError


def check_output(path: str | Path, *inputs: str | Path) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace an input."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: the folder {path.parent} is missing or read-only. Choose another.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Name a file to write.")
    if path.exists() and any(os.path.exists(source) and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is also the input. Choose another name for the output.")


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` only if the block succeeds."""
    check_output(path)
    path = Path(path).resolve()
    scratch = path.with_name(f".{secrets.token_hex(4)}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)
