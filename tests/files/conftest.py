import numpy as np
import pytest
from click.testing import CliRunner

from mirsolve.cli import main


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def run():
    return lambda *words, **options: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False, **options)


@pytest.fixture
def refused(run):
    """Assert that reading a file exits with 2, and that the message names the file and holds each part."""

    def refused(path, *parts, options=()):
        outcome = run("info", path, *options)
        assert (outcome.exit_code, outcome.stdout) == (2, "")
        for part in (str(path), *parts):
            assert part in outcome.stderr

    return refused


@pytest.fixture
def assert_same():
    """Assert that two problems have the same bags, to the last bit and in the same order."""

    def assert_same(found, expected):
        assert found.feature_names == expected.feature_names
        for field in ("bag_ids", "instance_ids", "offsets", "labels", "features"):
            np.testing.assert_array_equal(getattr(found, field), getattr(expected, field), err_msg=field)

    return assert_same
