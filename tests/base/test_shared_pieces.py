import gzip
import io
import json
import os
import threading
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from mirsolve.base import resources
from mirsolve.base.checks import require_choice, require_integer, require_known, require_number, require_positive
from mirsolve.base.csv_writer import csv_blocks, save_csv
from mirsolve.base.documents import Document, Levels, ReadOptions, load_document
from mirsolve.base.errors import InputError
from mirsolve.base.saving import write_text
from mirsolve.base.text import text_table


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda: require_number(time_limit=float("nan")), r"--time-limit\) is nan. It must be a number, 0 or more"),
        (lambda: require_number(0, 1, gap=None), "from 0 to 1"),
        (lambda: require_integer(1, 1024, optional=True, jobs=None, threads=1.5), "threads .* from 1 to 1,024"),
        (lambda: require_number(within=True), "is True. It must be a number"),
        (lambda: require_known("Method auto", "setting", ["cost"], []), "Give it to read"),
        (lambda: require_known("Method auto", "setting", ["bound"], []), "bounds="),
        (lambda: write_text(True, ""), "not the name of a file"),
        (lambda: require_positive(scale=0), "a positive number"),
        (lambda: require_choice("loss", ["l1"], {"l1": 1, "l2": 2}), "Choose from: l1, l2"),
        (lambda: require_known("Method pir", "setting", {"a": 1}, ["b"]), "pir has no setting 'a'. Choose from: b"),
    ],
)
def test_a_bad_option_is_named(check, message):
    with pytest.raises(InputError, match=message):
        check()


@dataclass(frozen=True)
class Saved(Document):
    value: float
    levels: Levels = field(default_factory=dict)
    read_options: ReadOptions = field(default_factory=dict)


def test_a_document_comes_back(tmp_path):
    saved = Saved(1.5, {"colour": ["red"]}, {"bag": 1, "ignore": ["a", 2], "header": False})
    saved.save(tmp_path / "a.json")
    assert Saved.load(tmp_path / "a.json") == saved
    (tmp_path / "b.json").write_text(saved.to_json(), encoding="utf-16")
    assert load_document(tmp_path / "b.json", model="no.such:Class", result=Saved) == saved


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"levels": {"colour": 3}}, "levels"),
        ({"read_options": {"bag": [[]]}}, "read_options"),
        ({"levels": {"colour": []}}, "levels"),
        ({"read_options": {"path": "a"}}, "read_options"),
        ({"format_version": 3}, "Upgrade"),
        ({"format_version": "1"}, "no format_version"),
        ({"kind": "model"}, "holds a model, not a result"),
    ],
)
def test_a_bad_document_is_refused(tmp_path, change, message):
    (tmp_path / "a.json").write_text(json.dumps(Saved(1.5).to_dict() | change))
    with pytest.raises(InputError, match=message):
        Saved.load(tmp_path / "a.json")


def test_csv_keeps_numbers_and_disarms_formulas(tmp_path):
    table = {"=a": ["=1+1", "-1", 'x,"y"', None], "ΔG": np.array([0.1, np.nan, -3, 1e-300]), "b": [True, None, 2, "@"]}
    save_csv(table, tmp_path / "OUT.CSV.GZ")
    written = gzip.decompress((tmp_path / "OUT.CSV.GZ").read_bytes())
    assert written == b"\xef\xbb\xbf" + b"".join(csv_blocks(pd.DataFrame(table)))
    back = pd.read_csv(io.BytesIO(written)).fillna({"'=a": "", "ΔG": 0, "b": ""}).to_dict("list")
    assert back == {"'=a": ["'=1+1", "-1", 'x,"y"', ""], "ΔG": [0.1, 0, -3, 1e-300], "b": ["True", "", "2", "'@"]}
    assert b"".join(csv_blocks({"a": [], "b": []})) == b"a,b\n"
    assert b"".join(csv_blocks({"a": ["x|y"], "b": [1]}, "|")) == b'a|b\n"x|y"|1\n'


def test_text_tables_line_up_and_leave_text_alone():
    lines = text_table([("名前", "007"), ("abcde", 1 / 3), ("\x1b[0m", None)]).splitlines()
    assert lines == ["名前            007", "abcde      0.333333", "'\\x1b[0m'         -"]


def test_data_reaches_the_disk_before_the_rename(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_size, (tmp_path / "a").exists())))
    write_text(tmp_path / "a", "abc")
    assert synced == [(3, False)]


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step", {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000", "memory.max": "1000"}),
        (
            "2:cpu,cpuacct:/docker/a\n1:memory:/job",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/job/memory.limit_in_bytes": "1000",
            },
        ),
    ],
)
def test_the_limits_of_a_container_hold(tmp_path, monkeypatch, own, files):
    monkeypatch.setattr(resources, "_core_quotas", resources._core_quotas.__wrapped__)
    monkeypatch.setattr(resources, "_GROUPS", tmp_path)
    monkeypatch.setattr(resources, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert resources.usable_cores() == 64
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (resources.usable_cores(), resources.usable_memory()) == (1, 1000)


def test_overlapping_calls_restore_blas():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    entered, release = threading.Event(), threading.Event()

    def second():
        with resources.blas_threads():
            entered.set()
            release.wait()

    with threadpool_limits(2, "blas"):
        with resources.blas_threads():
            (thread := threading.Thread(target=second)).start()
            entered.wait()
        during = threads()
        release.set()
        thread.join()
        assert (during, threads()) == ({1}, {2})
