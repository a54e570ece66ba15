"""A file's bytes and text, from a path or standard input, compressed or not."""

import codecs
import io
import lzma
import mmap
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from mirsolve.base.errors import InputError, MirsolveError

MOST_BYTES = 10**10
# Real tables shrink by less, even one-hot ones; past this a small file is declaring a huge size.
_MOST_GROWTH = 900
_ALWAYS_UNPACKED = 10**8
# Larger files are mapped, not copied into memory.
_MAPPED_BYTES = 1 << 24
_CODECS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY": "bz2", rb"\x28\xb5\x2f\xfd": "zstd", rb"\xfd7zXZ": "xz"}
_UTF8_LETTER = rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}"


@dataclass(frozen=True)
class Source:
    name: str
    data: bytes | mmap.mmap

    @property
    def unpacked_name(self) -> Path:
        return Path(re.sub(r"(?i)\.(gz|bz2|xz|zst)$", "", self.name))

    @property
    def suffix(self) -> str:
        return self.unpacked_name.suffix.lower()

    def starts_with(self, signature: bytes, start: int = 0) -> bool:
        return self.data[start : start + len(signature)] == signature

    def lines(self) -> Iterator[str]:
        """The lines of a source from `as_utf8`, each with its own line ending."""
        return io.TextIOWrapper(pa.BufferReader(self.data), encoding="utf-8", newline="")

    def start_of(self, line: int) -> int:
        return sum(len(text.encode()) for text in islice(self.lines(), line - 1))

    def line_at(self, offset: int) -> int:
        return len(self.data[: offset + 1].splitlines())

    def error(self, line: int, fault: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {fault}")


def load(path: str | Path) -> Source:
    name = "standard input" if str(path) == "-" else str(path)
    data: bytes | mmap.mmap
    try:
        if str(path) == "-":
            data = _read_at_most(sys.stdin.buffer, MOST_BYTES, name)
        else:
            size = Path(path).stat().st_size
            _check_bytes(size, MOST_BYTES, name)
            with open(path, "rb") as stream:
                if size > _MAPPED_BYTES:
                    data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
                else:
                    data = _read_at_most(stream, MOST_BYTES, name)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the file's name.") from error
    return _unpacked(Source(name, data))


def empty_error(name: str) -> InputError:
    return InputError(f"{name} is empty. Give a header, then one row for each instance.")


def as_utf8(source: Source, encoding: str | None = None) -> Source:
    """The source in UTF-8 without a byte-order mark."""
    if encoding is None and np.frombuffer(source.data, np.int8).min() > 0:
        # ASCII needs no converting, which for a large file takes longer than parsing it.
        return source
    if encoding is None:
        encoding = _encoding(source)
        if encoding == "utf_8" and not source.starts_with(codecs.BOM_UTF8):
            return source
    try:
        return Source(source.name, str(source.data, encoding).removeprefix("\ufeff").encode())
    except UnicodeError as error:
        line = source.line_at(getattr(error, "start", 0))
        raise source.error(line, f"this is not text in {encoding}. Name the right one with --encoding.") from error


def _encoding(source: Source) -> str:
    from charset_normalizer import from_bytes

    # Ids and symbols do not read like prose, so the library's scoring of prose is turned off.
    match = from_bytes(
        bytes(source.data),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=np.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(
            f"{source.name} is neither text in UTF-8, UTF-16 or Windows-1252, nor a format that mirsolve reads. "
            "Name its encoding with --encoding, or save it as UTF-8 CSV."
        )
    if match.encoding == "cp1252" and (letter := re.search(_UTF8_LETTER, source.data)):
        # Read either way, one name would become two.
        stray = re.search("[\udc80-\udcff]", text := str(source.data, "utf-8", "surrogateescape"))
        raise source.error(
            text.count("\n", 0, stray.start() if stray else 0) + 1,
            f"the text is not UTF-8 here, although it is on line {source.line_at(letter.start())}. Save all of the "
            "file in one encoding, or name that with --encoding.",
        )
    return match.encoding


def archive_members(source: Source) -> list[str]:
    """The names in a zip archive, which must unpack to a size that can be read."""
    with parsing(source, "zip"), zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        _check_bytes(size, _most_unpacked(len(source.data)), f"{source.name}, unpacked,")
        return archive.namelist()


def archive_member(source: Source, member: str) -> Source:
    with parsing(source, "zip"), zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        return _unpacked(Source(f"{source.name}/{member}", archive.read(member)))


@contextmanager
def parsing(source: Source, kind: str) -> Iterator[None]:
    """Report a library's failure on a damaged file as bad input. Such failures come as exceptions of any type."""
    try:
        yield
    except MirsolveError:
        raise
    except Exception as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".") or type(error).__name__
        raise InputError(f"{source.name} is not a valid {kind} file: {detail[:200]}. Save or copy it again.") from error


def _unpacked(source: Source) -> Source:
    if codec := next((codec for start, codec in _CODECS.items() if re.match(start, source.data)), None):
        packed = pa.BufferReader(source.data)
        try:
            with lzma.open(packed) if codec == "xz" else pa.CompressedInputStream(packed, codec) as stream:
                data = _read_at_most(stream, _most_unpacked(len(source.data)), f"{source.name}, unpacked,")
        except (OSError, EOFError, lzma.LZMAError) as error:
            raise InputError(
                f"{source.name} is a damaged {codec} file ({error}). Copy or compress it again."
            ) from error
        source = Source(source.name, data)
    if not source.data:
        raise empty_error(source.name)
    return source


def _most_unpacked(packed: int) -> int:
    return min(MOST_BYTES, max(_ALWAYS_UNPACKED, _MOST_GROWTH * packed))


def _read_at_most(stream: IO[bytes], most: int, name: str) -> bytes:
    buffer = io.BytesIO()
    while block := stream.read(1 << 20):
        buffer.write(block)
        _check_bytes(buffer.tell(), most, name)
    return buffer.getvalue()


def _check_bytes(count: int, most: int, name: str) -> None:
    if count > most:
        raise InputError(f"{name} is larger than the limit of {most:,} bytes. Use fewer rows or columns.")
