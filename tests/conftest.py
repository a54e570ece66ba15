from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference problems, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared folder")
    return folder
