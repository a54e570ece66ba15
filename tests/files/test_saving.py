"""Outputs are checked first, written whole, and never replace an input."""

import os

import pytest

from mirsolve import InputError
from mirsolve.base.saving import check_output, whole_file

TABLE = "bag,label,x\na,1,2\n"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("data.csv", "also the input"),
        ("link.csv", "also the input"),
        ("absent/out.csv", "missing or read-only"),
        ("dangling.csv", "missing or read-only"),
        ("out.docx", "Cannot tell which format"),
        ("x" * 300 + ".csv", "too long"),
    ],
    ids=lambda text: text[:20],
)
def test_convert_refuses_a_bad_output(run, save, tmp_path, name, message):
    source = save(TABLE)
    (tmp_path / "link.csv").symlink_to(source)
    (tmp_path / "dangling.csv").symlink_to(tmp_path / "absent" / "out.csv")
    outcome = run("convert", source, tmp_path / name)
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert source.read_text() == TABLE


def test_a_folder_is_no_output(tmp_path):
    for path in (tmp_path, f"{tmp_path}/new/"):
        with pytest.raises(InputError, match="is a folder"):
            check_output(path)


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs permissions that are enforced")
def test_a_read_only_file_is_not_replaced(save):
    path = save(TABLE)
    path.chmod(0o444)
    with pytest.raises(InputError, match="is read-only"):
        check_output(path)


def test_an_interrupted_write_keeps_the_previous_file(save, tmp_path):
    path = save(TABLE)
    with pytest.raises(KeyboardInterrupt), whole_file(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == TABLE
    assert list(tmp_path.iterdir()) == [path]


def test_a_replaced_file_stays_private_whatever_its_name(save):
    path = save(TABLE, "x" * 250 + ".csv")
    path.chmod(0o600)
    with whole_file(path) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
