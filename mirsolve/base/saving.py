"""Writing files whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mirsolve.base.errors import InputError


def check_output(path: str | Path, *inputs: str | Path) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace an input."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{path!r} is not the name of a file. Name a file to write.")
    if os.path.isdir(path) or str(path).endswith(os.sep):
        raise InputError(f"{path} is a folder. Name a file to write.")
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path} is not a regular file. Name a file to write.")
    target = Path(os.path.realpath(path))
    if not os.path.isdir(target.parent) or not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: the folder {target.parent} is missing or read-only. Choose another.")
    try:
        target.stat()
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another name.") from error
    sources = ("/dev/stdin" if str(source) == "-" else source for source in inputs)
    if any(os.path.exists(source) and target.samefile(source) for source in sources):
        raise InputError(f"{path} is also the input. Choose another name for the output.")
    if not os.access(target, os.W_OK):
        raise InputError(f"{path} is read-only. Choose another name for the output.")


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` only if the block succeeds."""
    check_output(path)
    path = Path(path).resolve()
    scratch = path.with_name(f".{secrets.token_hex(4)}-{path.name[-50:]}")
    try:
        yield scratch
        # Otherwise the rename can reach the disk before the data, and a power cut leaves an empty file.
        with open(scratch, "rb+") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
