"""Reading a certificate: a zip file of one JSON header and of arrays as plain bytes."""

import json
import math
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

VERSION = 2
MOST_BYTES, MOST_HEADER_BYTES = 2**29, 2**22
ARRAYS = {
    "rows": "<i4",
    "columns": "<i4",
    "transform": "<f8",
    "nodes": "<i4",
    "hints": "<f4",
    "multipliers": "<f8",
}


class DamagedError(Exception):
    """The file is not a certificate in this format."""


class UnprovedError(Exception):
    """A step of the proof does not hold for this problem."""


def require(condition: Any, failure: str) -> None:
    if not np.all(condition):
        raise UnprovedError(failure)


class Claim(NamedTuple):
    """That the problem on `rows` alone has no solution with a sum below `bound`, and the hints for a proof."""

    bound: float
    search: str
    unit: float
    bounded: int
    rows: np.ndarray
    columns: np.ndarray
    transform: np.ndarray  # (2, axes, axes)
    nodes: np.ndarray  # (nodes, 3): an action, a link and an extra.
    hints: np.ndarray  # A row for each node.
    multipliers: np.ndarray


class Certificate(NamedTuple):
    digest: str
    parts: list[Claim]
    groups: list[int]  # The parts whose bounds add up.


def read(path: str | Path) -> Certificate:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it would unpack to more than {MOST_BYTES:,} bytes")
            header = json.loads(_member(archive, "certificate.json", MOST_HEADER_BYTES))
            if header["format_version"] != VERSION:
                raise ValueError(f"its format version {header['format_version']!r:.20} may need a later mirsolve")
            parts = [_claim(archive, number, fields) for number, fields in enumerate(header["parts"])]
            if not all(type(group) is int and 0 <= group < len(parts) for group in header["groups"]):
                raise ValueError("a group names no part")
            return Certificate(str(header["digest"]), parts, header["groups"])
    except KeyError as error:
        raise DamagedError(f"something is missing ({error.args[0]})") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, TypeError, RuntimeError, OverflowError) as error:
        raise DamagedError(str(error) or "it ends early") from error


def _member(archive: zipfile.ZipFile, name: str, most: int = MOST_BYTES) -> bytes:
    member = archive.getinfo(name)
    # Other methods of compression unpack with no limit.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.file_size > most:
        raise ValueError(f"{name} is too large, or is not deflated")
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)


def _claim(archive: zipfile.ZipFile, number: int, fields: dict[str, Any]) -> Claim:
    arrays = {name: np.frombuffer(_member(archive, f"{number}/{name}"), kind) for name, kind in ARRAYS.items()}
    bound, unit, search, bounded = float(fields["bound"]), float(fields["unit"]), fields["search"], fields["bounded"]
    if not (0 < unit < math.inf and 0 <= bound < math.inf and all(np.isfinite(one).all() for one in arrays.values())):
        raise ValueError(f"part {number} holds a number that is out of range")
    axes = len(arrays["columns"]) + 1
    if search not in ("boxes", "primaries") or type(bounded) is not int or not 0 <= bounded < axes:
        raise ValueError(f"the header of part {number} is wrong")
    arrays["transform"] = arrays["transform"].reshape(2, axes, axes)
    arrays["nodes"] = arrays["nodes"].reshape(-1, 3)
    arrays["hints"] = arrays["hints"].reshape(len(arrays["nodes"]), axes + 1 if search == "boxes" else 1)
    return Claim(bound, search, unit, bounded, **arrays)
