"""The cache never serves stale code, and never stops a run."""

import numba
import numpy as np
import pytest

from mirsolve.base.jit import inner, kernel

SOURCE = """
from typing import NamedTuple
Pair = NamedTuple("Pair", [(name, float) for name in FIELDS])

@inner
def scaled(value):
    return value * FACTOR {edit}

@kernel
def top(pair):
    return scaled(pair.a)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def call(edit="", factor=2.0, fields="ab"):
    """The value of a freshly defined kernel, and whether it came from the cache."""
    names = {"__name__": "sample", "inner": inner, "kernel": kernel, "FACTOR": factor, "FIELDS": fields}
    exec(SOURCE.format(edit=edit), names)
    return names["top"](names["Pair"](3.0, 5.0)), bool(names["top"].stats.cache_hits)


def test_an_edit_to_a_callee_a_constant_or_a_layout_compiles_again(folder):
    assert [call(), call()] == [(6.0, False), (6.0, True)]
    assert call(edit="+ 1") == (7.0, False)
    assert call(factor=np.float64(4.0)) == (12.0, False)
    assert call(fields="ba") == (10.0, False)


def test_another_processor_compiles_its_own(folder, monkeypatch):
    call()
    monkeypatch.setattr(numba.core.codegen.CPUCodegen, "magic_tuple", lambda _: ("another", "processor", ""))
    assert call() == (6.0, False)


@pytest.mark.parametrize("kept", [0, 100, -1])
def test_a_damaged_file_heals(folder, kept):
    call()
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[:kept])
    assert [call(), call()] == [(6.0, False), (6.0, True)]


def test_a_folder_that_cannot_be_made_leaves_kernels_uncached(folder):
    folder.write_text("a file in the way")
    assert [call(), call(edit="+ 1"), call()] == [(6.0, False), (7.0, False), (6.0, False)]


def test_a_full_disk_leaves_kernels_uncached(folder, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", full)
    assert [call(), call()] == [(6.0, False), (6.0, False)]
